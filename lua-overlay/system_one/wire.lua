-- The bytes of APISIX's plugin runner protocol: a type, a 24-bit length, and a FlatBuffer.
--
-- A call is made for every request, and the FlatBuffers library is slow. So the library builds
-- a call once, with its one argument last, and only the id and that argument are filled in.
local bit = require("bit")
local flatbuffers = require("flatbuffers")
local call_req = require("A6.HTTPReqCall.Req")
local method = require("A6.Method")
local prepare_req = require("A6.PrepareConf.Req")
local text_entry = require("A6.TextEntry")

local band = bit.band
local byte = string.byte
local char = string.char
local pcall = pcall
local rshift = bit.rshift
local sub = string.sub

local ERROR, PREPARE_CONF, HTTP_REQ_CALL = 0, 1, 2
local BAD_REQUEST, CONF_TOKEN_NOT_FOUND = 0, 2
local STOP = 1
local MAX_SIZE = 2^24 - 1
local MALFORMED = "the reply is not the one that was waited for"

local _M = {
    HEADER_SIZE = 4,
    UNKNOWN_CONF = "the runner does not know the conf token",
    REFUSED = "the runner refuses the route's configuration; its log says why",
}


local function header(kind, size)
    return char(kind, rshift(size, 16), band(rshift(size, 8), 255), band(size, 255))
end


local function uint32_bytes(n)
    return char(band(n, 255), band(rshift(n, 8), 255), band(rshift(n, 16), 255), rshift(n, 24))
end


-- Offsets count from 0. Reading past the end raises an error.
local function uint32(data, at)
    local a, b, c, d = byte(data, at + 1, at + 4)
    return a + b * 0x100 + c * 0x10000 + d * 0x1000000
end


local function uint16(data, at)
    local a, b = byte(data, at + 1, at + 2)
    return a + b * 0x100
end


-- Where a table's field is; nil if it has its default value.
local function field(data, table_at, index)
    local vtable = table_at - bit.tobit(uint32(data, table_at))
    local slot = 4 + 2 * index
    local offset = slot < uint16(data, vtable) and uint16(data, vtable + slot) or 0
    return offset > 0 and table_at + offset or nil
end


local function follow(data, at)
    return at + uint32(data, at)
end


local function first_number(data)
    local at = field(data, follow(data, 0), 0)
    return at and uint32(data, at) or 0
end


local function error_code(data)
    local at = field(data, follow(data, 0), 0)
    return at and byte(data, at + 1) or BAD_REQUEST
end


local function stop_body(data, id)
    local root = follow(data, 0)
    if first_number(data) ~= id or byte(data, field(data, root, 1) + 1) ~= STOP then
        return nil
    end
    local at = follow(data, field(data, follow(data, field(data, root, 2)), 2))
    return sub(data, at + 5, at + 4 + uint32(data, at))
end


local function read(wanted, reader, kind, data, id)
    if kind == ERROR then
        local _, code = pcall(error_code, data)
        return nil, code == CONF_TOKEN_NOT_FOUND and _M.UNKNOWN_CONF
                    or code == BAD_REQUEST and _M.REFUSED or "the runner failed"
    end
    local ok, value = pcall(reader, data, id)
    if kind == wanted and ok and value then
        return value
    end
    return nil, MALFORMED
end


-- A vector of one entry. The builder works backwards, so the value ends the buffer.
local function one_entry(builder, start_vector, name, value)
    value = builder:CreateString(value)
    name = builder:CreateString(name)
    text_entry.Start(builder)
    text_entry.AddName(builder, name)
    text_entry.AddValue(builder, value)
    local entry = text_entry.End(builder)
    start_vector(builder, 1)
    builder:PrependUOffsetTRelative(entry)
    return builder:EndVector(1)
end


-- The type and the size of what follows.
function _M.header(bytes)
    local kind, a, b, c = byte(bytes, 1, 4)
    return kind, a * 0x10000 + b * 0x100 + c
end


function _M.prepare_conf(key, json)
    local builder = flatbuffers.Builder(0)
    local conf = json and #json < MAX_SIZE - 1024
                 and one_entry(builder, prepare_req.StartConfVector, "system-one", json)
    key = builder:CreateString(key)
    prepare_req.Start(builder)
    prepare_req.AddKey(builder, key)
    if conf then
        prepare_req.AddConf(builder, conf)
    end
    builder:Finish(prepare_req.End(builder))
    local data = builder:Output()
    return {header(PREPARE_CONF, #data), data}
end


function _M.conf_token(kind, data)
    local token, err = read(PREPARE_CONF, first_number, kind, data)
    if token == 0 then  -- the answer to a conf that was too large to send
        return nil, _M.REFUSED
    end
    return token, err
end


function _M.template(token)
    local builder = flatbuffers.Builder(0)
    local args = one_entry(builder, call_req.StartArgsVector, "call", "")
    -- Apache's runner needs an address, a method and a path.
    local address, path = builder:CreateByteVector("\0\0\0\0"), builder:CreateString("/")
    call_req.Start(builder)
    call_req.AddId(builder, 1)
    call_req.AddConfToken(builder, token)
    call_req.AddSrcIp(builder, address)
    call_req.AddMethod(builder, method.POST)
    call_req.AddPath(builder, path)
    call_req.AddArgs(builder, args)
    builder:Finish(call_req.End(builder))
    local data = builder:Output()
    local id_at = field(data, follow(data, 0), 0)
    -- The empty argument is its length, its NUL and three bytes of padding.
    return {before_id = sub(data, 1, id_at), after_id = sub(data, id_at + 5, -9)}
end


function _M.call(template, id, head, body)
    local length = #head + #body
    local size = #template.before_id + 4 + #template.after_id + 4 + length + 1
    return {
        header(HTTP_REQ_CALL, size), template.before_id, uint32_bytes(id), template.after_id,
        uint32_bytes(length), head, body, "\0",
    }
end


-- The body of the reply to call `id`, or nil and an error.
function _M.answer(kind, data, id)
    local body, err = read(HTTP_REQ_CALL, stop_body, kind, data, id)
    if body == "unknown conf" then  -- a plugin of Apache's runner cannot send an error frame
        return nil, _M.UNKNOWN_CONF
    end
    return body, err
end


return _M

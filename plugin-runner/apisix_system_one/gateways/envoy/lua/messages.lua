-- What every filter does to HTTP messages.

local _M = {}


function _M.respond(handle, reply, added)
    local headers = {
        [":status"] = reply.status,
        ["content-type"] = "application/json",
        ["allow"] = reply.allow,
    }
    for name, value in pairs(added or {}) do
        headers[name] = value
    end
    handle:respond(headers, reply.body)
end


-- Pseudo-headers stay.
function _M.keep_only(headers, kept)
    local others = {}
    for name in pairs(headers) do
        if not kept[name] and name:sub(1, 1) ~= ":" then
            others[#others + 1] = name
        end
    end
    for _, name in ipairs(others) do
        headers:remove(name)
    end
end


-- Percent-encodes, since a client's text may hold any bytes and metadata must be UTF-8.
function _M.encoded(text)
    return (text:gsub("[^%w._~-]", function(found) return ("%%%02X"):format(found:byte()) end))
end


function _M.decoded(text)
    return (text:gsub("%%(%x%x)", function(digits) return string.char(tonumber(digits, 16)) end))
end


return _M

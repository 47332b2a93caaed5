-- Makes a body small enough to send to the runner, without reading it as a conversation.
-- Base64 goes first, then the middles of long strings, then the middles of long lists.
local json = require("apisix.core").json

local byte = string.byte
local getmetatable = getmetatable
local ipairs = ipairs
local pairs = pairs
local setmetatable = setmetatable
local type = type

-- The bytes kept at each end of a string, and the items at each end of a list.
local STEPS = {
    {bytes = 65536, items = 1e9},
    {bytes = 8192, items = 1e9},
    {bytes = 1024, items = 1e9},
    {bytes = 1024, items = 200},
    {bytes = 512, items = 20},
    {bytes = 512, items = 3},
}
local VALUE_BYTES = 6  -- about what JSON puts around a value
local SAMPLE = 256
local BINARY_FIELDS = {data = true, file_data = true, result = true, bytes = true}
local IMAGE_TYPES = {image = true, image_url = true, input_image = true, computer_screenshot = true}


local function is_base64(key, text)
    return #text > 2 * SAMPLE
           and not text:sub(-SAMPLE):find("[^%w+/=\r\n_-]")
           and (BINARY_FIELDS[key] or text:sub(1, SAMPLE):find("^data:[^,]*;base64,"))
end


local function is_continuation(text, at)
    local code = byte(text, at)
    return code and code >= 0x80 and code < 0xc0
end


local function cut(text, keep)
    local last, first = keep, #text - keep + 1
    for _ = 1, 3 do  -- to the edges of UTF-8 characters
        last = is_continuation(text, last + 1) and last - 1 or last
        first = is_continuation(text, first) and first + 1 or first
    end
    return text:sub(1, last) .. "\n" .. text:sub(first)
end


-- The bytes of text in a value, and whether it holds an image.
local function weigh(key, value)
    if type(value) == "string" then
        return VALUE_BYTES + (is_base64(key, value) and 0 or #value), false
    end
    local size, has_image = VALUE_BYTES, false
    if type(value) == "table" then
        has_image = IMAGE_TYPES[value.type or ""]
        for name, member in pairs(value) do
            local member_size, member_has_image = weigh(name, member)
            size, has_image = size + member_size, has_image or member_has_image
        end
    end
    return size, has_image
end


-- It gives up, with a part of the copy, once `pass.room` is spent.
local function copy(key, value, pass)
    pass.room = pass.room - VALUE_BYTES - (type(key) == "string" and #key or 0)
    if type(value) == "string" then
        if is_base64(key, value) then
            value = cut(value, SAMPLE / 4):gsub("\n", "")
        elseif #value > 2 * pass.bytes then
            pass.omitted = pass.omitted + #value - 2 * pass.bytes
            value = cut(value, pass.bytes)
        end
        pass.room = pass.room - #value
    end
    if type(value) ~= "table" then
        return value
    end

    local kept = setmetatable({}, getmetatable(value))
    local length, has_kept_image = #value, false
    for name, member in (length > 0 and ipairs or pairs)(value) do
        local size, has_image
        if length > 0 and name > pass.items and name <= length - pass.items then
            size, has_image = weigh(name, member)
        end
        if size and (has_kept_image or not has_image) then
            pass.omitted = pass.omitted + size
        else
            has_kept_image = has_kept_image or has_image
            kept[length > 0 and #kept + 1 or name] = copy(name, member, pass)
        end
        if pass.room < 0 then
            break
        end
    end
    return kept
end


-- Returns JSON of at most `limit` bytes, and the bytes of text that it lacks.
return function(body, limit)
    for _, step in ipairs(STEPS) do
        local pass = {bytes = step.bytes, items = step.items, room = limit, omitted = 0}
        local small = copy(nil, body, pass)
        local text = pass.room >= 0 and json.encode(small)
        if text and #text <= limit then
            return text, pass.omitted
        end
    end
    return "{}", (weigh(nil, body))
end

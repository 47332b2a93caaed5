-- Makes a body small enough to send to the runner, without reading it as a conversation.
-- The base64 of binary attachments goes first, then the middles of long strings, then those of
-- long lists. All else that goes is counted, since an instance would bill it as text.
local json = require("apisix.core").json

local byte = string.byte
local getmetatable = getmetatable
local ipairs = ipairs
local ngx = ngx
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
local URL_SAFE = {["-"] = "+", _ = "/"}
local IMAGE_TYPES = {image = true, image_url = true, input_image = true, computer_screenshot = true}

-- Attachments are only ever reached through these fields. Elsewhere, as in a tool's input, the
-- same shapes are text.
local CONVERSATIONS = {messages = true, input = true}
local HOLDERS = {
    content = true, output = true, source = true, image_url = true, file = true,
    input_audio = true, audio_url = true, video_url = true,
}
-- For each field that can hold base64: the `type` of its object, or else the field that holds it.
local BINARY_FIELDS = {
    data = {base64 = true, input_audio = true},
    url = {image_url = true, audio_url = true, video_url = true},
    image_url = {image_url = true, input_image = true, computer_screenshot = true},
    file_data = {file = true, input_file = true},
    result = {image_generation_call = true},
}

-- If nothing else fits, these are kept first: they decide who may serve, and at what cost.
local DECISIVE_FIELDS = {
    "model", "max_tokens", "max_completion_tokens", "max_output_tokens", "n", "stream",
    "previous_response_id", "conversation", "container", "prompt_cache_key",
}
local MAX_FIELD_BYTES = 1200

-- A place is nil where no attachment can be, BODY at the top, or else the field that led there.
local BODY = {}

local _M = {}


local function place_of(place, name)
    if place == BODY then
        return CONVERSATIONS[name] and name or nil
    end
    return place and (type(name) == "number" and place or HOLDERS[name] and name) or nil
end


-- A text file in base64 is billed as text. Its first bytes tell, as they do for the router.
local function is_binary(encoded)
    local from = encoded:sub(1, SAMPLE):match("^data:[^,]*;base64,()") or 1
    local head = encoded:sub(from, from + 4 * SAMPLE - 1):gsub("[\r\n]", ""):gsub("[-_]", URL_SAFE)
    head = ngx.decode_base64(head:sub(1, #head - #head % 4)) or ""
    local is_utf16 = head:find("^\255\254") or head:find("^\254\255")
    return not is_utf16 and (head:find("^%%PDF") or head:find("[%z\1-\8\14-\26]"))
end


local function is_attachment(holder, place, name, value)
    local kinds = place and BINARY_FIELDS[name]
    return kinds and kinds[holder.type or place] and type(value) == "string"
           and #value > 2 * SAMPLE and not value:sub(-SAMPLE):find("[^%w+/=\r\n_-]")
           and is_binary(value)
end


local function is_continuation(text, at)
    local code = byte(text, at)
    return code and code >= 0x80 and code < 0xc0
end


local function cut(text, keep, joint)
    local last, first = keep, #text - keep + 1
    for _ = 1, 3 do  -- to the edges of UTF-8 characters
        last = is_continuation(text, last + 1) and last - 1 or last
        first = is_continuation(text, first) and first + 1 or first
    end
    return text:sub(1, last) .. joint .. text:sub(first)
end


local function name_bytes(name)
    return type(name) == "string" and #name or 0
end


-- The bytes of text in a value, and whether it holds an image.
local function weigh(value, place)
    if type(value) ~= "table" then
        return VALUE_BYTES + (type(value) == "string" and #value or 0), false
    end
    local size, has_image = VALUE_BYTES, IMAGE_TYPES[value.type or ""]
    for name, member in pairs(value) do
        if not is_attachment(value, place, name, member) then
            local member_size, member_has_image = weigh(member, place_of(place, name))
            size, has_image = size + name_bytes(name) + member_size, has_image or member_has_image
        end
    end
    return size, has_image
end


-- It gives up, with a part of the copy, once `pass.room` is spent.
local function copy(value, place, pass)
    pass.room = pass.room - VALUE_BYTES
    if type(value) == "string" then
        if #value > 2 * pass.bytes then
            local whole = #value
            value = cut(value, pass.bytes, "\n")
            pass.omitted = pass.omitted + whole - #value + 1
        end
        pass.room = pass.room - #value
    end
    if type(value) ~= "table" then
        return value
    end

    local kept = setmetatable({}, getmetatable(value))
    local length, has_kept_image = #value, false
    for name, member in (length > 0 and ipairs or pairs)(value) do
        local inner, size, has_image = place_of(place, name), nil, nil
        if length > 0 and name > pass.items and name <= length - pass.items then
            size, has_image = weigh(member, inner)
        end
        if size and (has_kept_image or not has_image) then
            pass.omitted = pass.omitted + size
        else
            if is_attachment(value, place, name, member) then
                member = cut(member, SAMPLE / 4, "")
            end
            has_kept_image, pass.room = has_kept_image or has_image, pass.room - name_bytes(name)
            kept[length > 0 and #kept + 1 or name] = copy(member, inner, pass)
        end
        if pass.room < 0 then
            break
        end
    end
    return kept
end


-- The small top-level fields alone.
local function skeleton(body, limit)
    local kept, room = {}, limit - 2

    local function keep(name)
        local value = body[name]
        if value ~= nil and kept[name] == nil and weigh(value) <= MAX_FIELD_BYTES then
            local size = #json.encode({[name] = value})
            if size <= room then
                kept[name], room = value, room - size
            end
        end
    end

    for _, name in ipairs(DECISIVE_FIELDS) do
        keep(name)
    end
    for name in pairs(body) do
        if room < MAX_FIELD_BYTES then
            break
        end
        keep(name)
    end
    return json.encode(kept), weigh(body, BODY) - weigh(kept, BODY)
end


-- Returns JSON of at most `limit` bytes, and the bytes of text that it lacks.
function _M.fit(body, limit)
    for _, step in ipairs(STEPS) do
        local pass = {bytes = step.bytes, items = step.items, room = limit, omitted = 0}
        local small = copy(body, BODY, pass)
        local text = pass.room >= 0 and json.encode(small)
        if text and #text <= limit then
            return text, pass.omitted
        end
    end
    return skeleton(body, limit)
end


-- About how many bytes of text a body holds.
function _M.text_bytes(body)
    return (weigh(body, BODY))
end


return _M

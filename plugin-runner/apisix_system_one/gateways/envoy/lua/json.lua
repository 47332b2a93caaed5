-- Takes JSON apart one level at a time, and leaves each value as the text that the client wrote.
-- It finds where values end, and leaves judging them to the instance.

local byte, char, find, sub = string.byte, string.char, string.find, string.sub
local floor = math.floor

local QUOTE, BACKSLASH, COLON, COMMA = byte('"\\:,', 1, 4)
local OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET = byte("{}[", 1, 3)
local ESCAPES = {b = "\b", f = "\f", n = "\n", r = "\r", t = "\t"}
local UNLIMITED = {depth = math.huge, values = math.huge}

local _M = {}


local function skip_space(text, at)
    return find(text, "[^ \t\r\n]", at) or #text + 1
end


-- These two take a value's first position, and return its last, or nil if it has none.
local function string_end(text, at)
    while true do
        at = find(text, '"', at + 1, true)
        if not at then
            return nil
        end
        local before = at - 1
        while byte(text, before) == BACKSLASH do
            before = before - 1
        end
        if (at - before) % 2 == 1 then
            return at
        end
    end
end


-- Past one of the `limits`, it returns nil and that limit's name.
local function value_end(text, at, limits)
    local first = byte(text, at)
    if first == QUOTE then
        return string_end(text, at)
    end
    if first ~= OPEN_BRACE and first ~= OPEN_BRACKET then
        return (select(2, find(text, "^[%w.+-]+", at)))
    end
    local depth, values = 0, 0
    while at do
        local found = byte(text, at)
        if found == QUOTE then
            at = string_end(text, at)
        elseif found == COMMA then
            values = values + 1
        elseif found == OPEN_BRACE or found == OPEN_BRACKET then
            depth, values = depth + 1, values + 1
        elseif depth == 1 then
            return at
        else
            depth = depth - 1
        end
        if depth > limits.depth or values > limits.values then
            return nil, depth > limits.depth and "depth" or "values"
        end
        at = at and find(text, '[%[%]{}",]', at + 1)
    end
end


-- "depth" or "values", if the text is past that one of the `limits`.
function _M.excess(text, limits)
    return (select(2, value_end(text, skip_space(text, 1), limits)))
end


local function utf8(code)
    local tail, room = "", 0x80  -- `room` is how many values the first byte can hold
    while code >= room do
        tail, code = char(0x80 + code % 0x40) .. tail, floor(code / 0x40)
        room = 0x40 / 2 ^ #tail
    end
    return char(tail == "" and code or 0x100 - 2 * room + code) .. tail
end


-- What a string's JSON says, so that "mod\u0065l" is `model` too. Nil for any other value.
function _M.string(value)
    if not value or byte(value) ~= QUOTE then
        return nil
    end
    local text, high = sub(value, 2, -2), 0
    if not find(text, "\\", 1, true) then
        return text
    end
    return (text:gsub("\\(.)(%x?%x?%x?%x?)", function(kind, digits)
        if kind ~= "u" then
            return (ESCAPES[kind] or kind) .. digits
        end
        local code = tonumber(digits, 16) or 0xFFFD
        if code >= 0xD800 and code < 0xDC00 then  -- the first half of a pair
            high = code - 0xD800
            return ""
        end
        local is_low = code >= 0xDC00 and code < 0xE000
        return utf8(is_low and 0x10000 + high * 0x400 + code - 0xDC00 or code)
    end))
end


-- Takes an object apart. It returns the runs of members whose names are not in `wanted`, and the
-- last value of each name that is; or nil if the text is no object.
function _M.split(text, wanted)
    local at = skip_space(text, 1)
    if byte(text, at) ~= OPEN_BRACE then
        return nil
    end
    local runs, values, run_first, run_last = {}, {}, nil, nil
    at = skip_space(text, at + 1)
    local more = byte(text, at) ~= CLOSE_BRACE
    while more do
        local key_last = byte(text, at) == QUOTE and string_end(text, at)
        local colon = key_last and skip_space(text, key_last + 1)
        local first = colon and byte(text, colon) == COLON and skip_space(text, colon + 1)
        local last = first and value_end(text, first, UNLIMITED)
        if not last then
            return nil
        end
        local name = _M.string(sub(text, at, key_last))
        if wanted[name] then
            values[name] = sub(text, first, last)
            runs[#runs + 1] = run_first and sub(text, run_first, run_last)
            run_first = nil
        else
            run_first, run_last = run_first or at, last
        end
        at = skip_space(text, last + 1)
        more = byte(text, at) == COMMA
        at = more and skip_space(text, at + 1) or at
    end
    if byte(text, at) ~= CLOSE_BRACE or skip_space(text, at + 1) <= #text then
        return nil
    end
    runs[#runs + 1] = run_first and sub(text, run_first, run_last)
    return runs, values
end


-- The reverse of `split`. `wanted` gives each name as JSON, in its `key`.
function _M.joined(runs, values, wanted)
    -- The values come last, and so win in a parser that takes "Model" for "model".
    for name, value in pairs(values) do
        runs[#runs + 1] = wanted[name].key .. ":" .. value
    end
    return "{" .. table.concat(runs, ",") .. "}"
end


-- The elements of an array. Any other value has none.
function _M.elements(value)
    local elements = {}
    local at = value and byte(value) == OPEN_BRACKET and 1
    while at do
        local first = skip_space(value, at + 1)
        local last = value_end(value, first, UNLIMITED)
        elements[#elements + 1] = last and sub(value, first, last)
        at = last and skip_space(value, last + 1)
        at = at and byte(value, at) == COMMA and at
    end
    return elements
end


return _M

-- Changes fields of a JSON object. All else goes on as the bytes that the client wrote, so no
-- number is rounded. It finds where values end, and leaves judging them to the instance.

local byte, find, sub = string.byte, string.find, string.sub

local QUOTE, BACKSLASH, COLON, COMMA = byte('"\\:,', 1, 4)
local OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET = byte("{}[", 1, 3)
local ESCAPES = {b = "\b", f = "\f", n = "\n", r = "\r", t = "\t"}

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


local function value_end(text, at)
    local first = byte(text, at)
    if first == QUOTE then
        return string_end(text, at)
    end
    if first ~= OPEN_BRACE and first ~= OPEN_BRACKET then
        return select(2, find(text, "^[%w.+-]+", at))
    end
    local depth = 0
    while at do
        local found = byte(text, at)
        if found == QUOTE then
            at = string_end(text, at)
        else
            depth = depth + ((found == OPEN_BRACE or found == OPEN_BRACKET) and 1 or -1)
            if depth == 0 then
                return at
            end
        end
        at = at and find(text, '[%[%]{}"]', at + 1)
    end
end


-- "mod\u0065l" is `model` too. The names that a route changes are ASCII.
local function unescaped(key)
    return (key:gsub("\\(.)(%x?%x?%x?%x?)", function(kind, digits)
        if kind ~= "u" then
            return (ESCAPES[kind] or kind) .. digits
        end
        return string.char(math.min(tonumber(digits, 16) or 255, 255))
    end))
end


-- Returns the runs of members that no change names, and the last value of each that one does.
local function split(text, changes)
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
        local last = first and value_end(text, first)
        if not last then
            return nil
        end
        local name = sub(text, at + 1, key_last - 1)
        name = find(name, "\\", 1, true) and unescaped(name) or name
        if changes[name] then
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


-- Returns the changed text and the values that it had, or nil if `text` is no object.
-- `changes` holds, by name and as JSON text: the `key`, and any of
--   assign   the value, whatever was there
--   merge    the value if there is none, or always with `force`
--   inner    changes to make in place of that, if an object is there
--   remove   true, or the one value that is removed
function _M.changed(text, changes)
    local members, values = split(text, changes)
    if not members then
        return nil
    end
    for name, change in pairs(changes) do
        local value = change.assign or values[name]
        if change.inner and value and byte(value) == OPEN_BRACE then
            value = _M.changed(value, change.inner)
            if not value then
                return nil
            end
        elseif change.merge and (change.force or not value) then
            value = change.merge
        end
        -- They come last, and so win in a parser that takes "Model" for "model".
        if value and change.remove ~= true and change.remove ~= value then
            members[#members + 1] = change.key .. ":" .. value
        end
    end
    return "{" .. table.concat(members, ",") .. "}", values
end


return _M

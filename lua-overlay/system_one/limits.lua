-- Refuses a body that would be too costly to parse, by looking only at its punctuation.
-- It is the twin of limits.py; t/cases/bodies.json tests both.
local limits = require("system_one.generated").limits

local byte = string.byte
local find = string.find

local QUOTE, BACKSLASH, COMMA = byte('"\\,', 1, 3)
local OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = byte("[]{}", 1, 4)

local _M = {}


-- The message for a body that is past a limit, or nil. The body need not be valid JSON.
--
-- This is one loop with no inner one, since LuaJIT compiles that best. In a string it jumps
-- from quote to quote, so ordinary text costs next to nothing.
function _M.excess(body)
    local at, size, depth, values = 1, #body, 0, 0
    local is_in_string, quote, slashes = false, 0, 0
    while at <= size do
        if not is_in_string then
            local code = byte(body, at)
            if code == QUOTE then
                is_in_string = true
            elseif code == COMMA then
                values = values + 1
            elseif code == OPEN_LIST or code == OPEN_OBJECT then
                values, depth = values + 1, depth + 1
                if depth > limits.max_depth then
                    return limits.too_deep
                end
            elseif code == CLOSE_LIST or code == CLOSE_OBJECT then
                depth = depth - 1
            end
            if values > limits.max_values then
                return limits.too_many
            end
            at = at + 1
        else
            if quote < at then
                quote, slashes = find(body, '"', at, true), 0
                if not quote then
                    return nil
                end
            end
            if byte(body, quote - slashes - 1) == BACKSLASH then
                slashes = slashes + 1
            else  -- an odd number of backslashes escapes the quote
                at, is_in_string = quote + 1, slashes % 2 == 1
            end
        end
    end
end


return _M

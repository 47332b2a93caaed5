-- Refuses a body that would be too costly to parse, by looking only at its punctuation.
-- It is the twin of limits.py; t/cases/bodies.json tests both.
local limits = require("system_one.generated").limits

local byte = string.byte
local find = string.find
local re_find = ngx.re.find

local QUOTE, BACKSLASH, COMMA = byte('"\\,', 1, 3)
local OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = byte("[]{}", 1, 4)
local REST_OF_STRING = [[(?:[^"\\]*+\\.)*+[^"\\]*+"]]
local UNESCAPED_QUOTE = [[(?<!\\)(?:\\\\)*+"]]

local search = {}

local _M = {}


-- Where the string that opens at `at` closes; nil if it does not. Ordinary text costs next to
-- nothing, and a pattern is needed only for a string that holds quotes.
local function string_end(body, at)
    local quote = find(body, '"', at + 1, true)
    if not quote or byte(body, quote - 1) ~= BACKSLASH then
        return quote
    end
    search.pos = at + 1
    local _, last, err = re_find(body, REST_OF_STRING, "ajos", search)
    if err then  -- very many escapes pass PCRE's match limit, which the slower pattern does not
        search.pos = at + 1
        _, last, err = re_find(body, UNESCAPED_QUOTE, "jo", search)
    end
    return last, err
end


-- The message for a body that is past a limit, or nil. A body that is seen not to be JSON passes,
-- since the parser gives up at the same place or before it.
function _M.excess(body)
    local at, depth, values, strings = 1, 0, 0, 0
    while at <= #body do
        local code = byte(body, at)
        if code == QUOTE then
            local last, err = string_end(body, at)
            at, strings = last, strings + 1
            if not last or strings > 2 * values + 1 then  -- each value has one key at most
                return err and limits.too_many
            end
        elseif code == COMMA or code == OPEN_LIST or code == OPEN_OBJECT then
            values, depth = values + 1, code == COMMA and depth or depth + 1
            if depth > limits.max_depth then
                return limits.too_deep
            elseif values > limits.max_values then
                return limits.too_many
            end
        elseif code == CLOSE_LIST or code == CLOSE_OBJECT then
            depth = depth - 1
        end
        at = at + 1
    end
end


return _M

-- The most that a request may cost, for a plan that is made without the runner.
-- It is the twin of policy/unread.py; t/cases/offline.json tests both.
local tables = require("system_one.generated").unread
local value = require("system_one.value")

local huge = math.huge
local ipairs = ipairs
local max = math.max
local min = math.min
local type = type

local _M = {}


local function largest(fields, names, least)
    for _, name in ipairs(names) do
        local count = fields[name]
        if not value.is_absent(count) then
            least = max(least, type(count) == "number" and count or tables.most)
        end
    end
    return least
end


-- A token has at least one byte. `fields` is the parsed body.
function _M.size_of(raw, fields)
    local input = #raw
    for _, mark in ipairs(tables.media_marks) do
        local at = raw:find(mark, 1, true)
        while at do
            input, at = input + tables.media_tokens, raw:find(mark, at + #mark, true)
        end
    end
    return {
        input = input,
        output = largest(fields, tables.allowances, tables.assumed_output),
        answers = largest(fields, tables.answer_counts, 1),
    }
end


function _M.most_cost(instance, size)
    local price, ceiling = instance.price, (instance.capabilities or {}).max_output_tokens
    local output = min(instance.max_tokens or size.output, ceiling or huge) * size.answers
    return price and (price.input * size.input + price.output * output) / 1e6 or 0
end


return _M

-- Fits a request's top-level fields to an instance: their names, and the output allowance.
-- It is the twin of parameters.py; t/cases/bodies.json tests both.
local core = require("apisix.core")
local tables = require("system_one.generated").parameters
local value = require("system_one.value")

local floor = math.floor
local ipairs = ipairs
local max = math.max
local min = math.min
local pairs = pairs
local type = type

local FORCING_OPTIONS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}

local _M = {}


local function whole(number)
    return type(number) == "number" and number % 1 == 0 and number or nil
end


-- The output allowance that replaces the client's, if there is one.
function _M.forced_max_tokens(instance)
    local limit = core.table.try_read_attr(instance, "override", "llm_options", "max_tokens")
    for _, name in ipairs(FORCING_OPTIONS) do
        limit = limit or instance.options and whole(instance.options[name])
    end
    return limit
end


-- The largest output allowance that the instance gets, if there is a limit.
function _M.ceiling(instance)
    local declared = instance.capabilities and instance.capabilities.max_output_tokens
    local forced = _M.forced_max_tokens(instance)
    forced = forced and forced > 0 and forced or nil
    return declared and forced and min(declared, forced) or declared or forced
end


function _M.drop(body, names)
    for _, name in ipairs(names) do
        body[name] = nil
    end
end


-- A value that the body already has under the new name stays.
function _M.rename(body, names)
    local moved = {}
    for old, new in pairs(names) do
        if body[old] ~= nil then
            moved[new], body[old] = body[old], nil
        end
    end
    for new, member in pairs(moved) do
        if value.is_absent(body[new]) then
            body[new] = member
        end
    end
end


-- Anthropic refuses a thinking budget that is not below `max_tokens`.
local function fit_thinking(body, limit)
    local budget = value.is_object(body.thinking) and body.thinking.budget_tokens
    if type(budget) ~= "number" or budget < limit then
        return
    end
    if limit <= tables.min_thinking_budget then
        body.thinking = nil
    else
        body.thinking = core.table.clone(body.thinking)
        body.thinking.budget_tokens = max(tables.min_thinking_budget,
                                          floor(limit * tables.thinking_share))
    end
end


-- Some servers read -1 as no limit, and "9000" as a number, so those are lowered too.
function _M.lower(body, limit)
    for _, name in ipairs(tables.allowances) do
        local asked = body[name]
        if not (value.is_absent(asked) or type(asked) == "number" and 0 <= asked
                                          and asked <= limit) then
            body[name] = limit
        end
    end
    if body.max_tokens == limit then
        fit_thinking(body, limit)
    end
end


return _M

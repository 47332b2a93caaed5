-- Changes fields of a request's body for one instance. All else goes on as the bytes that the
-- client wrote, so no number is rounded. It is the twin of BodyChanges.apply and parameters.py;
-- t/cases/bodies.json tests both.

local json = ...

local BUDGET = {budget_tokens = {key = '"budget_tokens"'}}

local _M = {}


local function is_absent(value)
    return value == nil or value == "null"
end


local function number(value)
    return value and value:find("^%-?%d") and tonumber(value)
end


-- A value that the body already has under the new name stays.
local function rename(values, changes)
    local moved = {}
    for name, change in pairs(changes) do
        for _, old in ipairs(change.replaces or {}) do
            moved[name], values[old] = values[old] or moved[name], nil
        end
    end
    for name, value in pairs(moved) do
        if is_absent(values[name]) then
            values[name] = value
        end
    end
end


-- Some servers read -1 as no limit, and "9000" as a number, so those are lowered too.
local function lower(values, changes)
    for name, change in pairs(changes) do
        if change.ceiling and not is_absent(values[name]) then
            local asked = number(values[name])
            if not asked or asked < 0 or asked > tonumber(change.ceiling) then
                values[name] = change.ceiling
            end
        end
    end
end


-- Anthropic refuses a thinking budget that is not below `max_tokens`.
local function fit_thinking(values, fit)
    if not (fit and values.thinking and number(values.max_tokens) == fit.ceiling) then
        return
    end
    local others, found = json.split(values.thinking, BUDGET)
    if others and (number(found.budget_tokens) or 0) >= fit.ceiling then
        values.thinking = fit.budget and json.joined(others, {budget_tokens = fit.budget}, BUDGET)
    end
end


-- Returns the changed text and the values that it had, or nil if `text` is no object.
-- `changes` holds, by name and as JSON text, the `key` and any of these, applied in this order:
--   drop       the client's value is left out
--   assign     the value, whatever was there
--   merge      the value if there is none, or always with `force`
--   inner      changes to make in place of that, if an object is there
--   remove     true, or the one value that is removed
--   replaces   the names that are renamed to this one
--   ceiling    the largest number allowed
--   fit        for `thinking`: the `budget` that fits under the `ceiling`, if one does
function _M.changed(text, changes)
    local others, had = json.split(text, changes)
    if not others then
        return nil
    end
    local values = {}
    for name, change in pairs(changes) do
        local value = change.assign or not change.drop and had[name] or nil
        if change.inner and value and value:find("^{") then
            value = _M.changed(value, change.inner)
            if not value then
                return nil
            end
        elseif change.merge and (change.force or not value) then
            value = change.merge
        end
        values[name] = change.remove ~= true and change.remove ~= value and value or nil
    end
    rename(values, changes)
    lower(values, changes)
    fit_thinking(values, changes.thinking and changes.thinking.fit)
    return json.joined(others, values, changes), had
end


return _M

-- What an instance's answer amounts to: "output", "preamble" or "error", or an input that is too
-- long. It is the twin of verdict.py; t/cases/answers.json tests both.
local json = require("apisix.core").json
local tables = require("system_one.generated").verdict
local value = require("system_one.value")

local ipairs = ipairs
local is_object = value.is_object
local is_something = value.is_something
local next = next
local pairs = pairs

local _M = {}


local function set_of(list)
    local set = {}
    for _, member in ipairs(list) do
        set[member] = true
    end
    return set
end

local CLIENT_FAULTS = set_of(tables.client_faults)
local ERROR_TYPES = set_of(tables.error_types)
local HEAD_FIELDS = set_of(tables.head_fields)
local LABELS = set_of(tables.labels)
local OVERFLOW_STATUSES = set_of(tables.overflow_statuses)
local PREAMBLE_TYPES = set_of(tables.preamble_types)
local REGULAR_STATUSES = set_of(tables.regular_statuses)


local function is_error(answer)
    return is_something(answer.error) or ERROR_TYPES[answer.type] or answer.object == "error"
end


local function holds_something(field)
    if not is_object(field) then
        return is_something(field)
    end
    for name, member in pairs(field) do
        if not LABELS[name] and is_something(member) then
            return true
        end
    end
    return false
end


local function of_choices(choices)
    local found = "preamble"
    for _, choice in ipairs(choices) do
        if not is_object(choice) then
            found = "output"
        elseif choice.finish_reason == "error" then
            return "error"
        elseif is_something(choice.finish_reason) or is_something(choice.text)
               or holds_something(choice.delta) then
            found = "output"
        end
    end
    return found
end


-- Whether an error's body says that the input is too long for the model.
function _M.is_overflow(status, body)
    local text = OVERFLOW_STATUSES[status] and body:sub(1, tables.overflow_bytes):lower()
    for _, wording in ipairs(text and tables.overflow_wordings or {}) do
        if text:find(wording, 1, true) then
            return true
        end
    end
    return false
end


-- For the parsed data of one event. What is not known counts as output, and is not held.
function _M.of_event(event)
    if not is_object(event) then
        return "output"
    end
    if is_error(event) then
        return "error"
    end
    if value.is_list(event.choices) then
        return of_choices(event.choices)
    end
    local carrier = tables.carriers[event.type]
    if carrier then
        return holds_something(event[carrier]) and "output" or "preamble"
    end
    return (PREAMBLE_TYPES[event.type] or next(event) == nil) and "preamble" or "output"
end


-- For the parsed body of a 200 that is no stream; nil stands for one that is not JSON.
function _M.of_whole(answer)
    if not is_object(answer) then
        return "error"
    end
    if value.is_list(answer.choices) and answer.choices[1] then
        for _, choice in ipairs(answer.choices) do
            if not is_object(choice) or holds_something(choice.message) then
                return "output"
            end
        end
        return _M.of_event(answer)
    end
    local is_known = false
    for _, field in ipairs(tables.output_fields) do
        if is_something(answer[field]) then
            return "output"
        end
        is_known = is_known or answer[field] ~= nil
    end
    if is_error(answer) or answer.status == "failed" then
        return "error"
    elseif is_something(answer.stop_reason) or REGULAR_STATUSES[answer.status] then
        return "output"
    end
    for name, member in pairs(is_known and {} or answer) do
        if not (LABELS[name] or HEAD_FIELDS[name]) and is_something(member) then
            return "output"
        end
    end
    return "preamble"
end


-- The part of an event or a body that describes its error.
function _M.error_of(answer)
    if not is_object(answer) then
        return answer
    end
    local found = (is_object(answer.response) and answer.response or answer).error
    return is_something(found) and found or answer
end


-- What an error inside a 200 is reported as, and "overflow" if that is its cause.
function _M.status_of(err)
    if _M.is_overflow(400, err and json.encode(err) or "") then
        return 400, "overflow"
    end
    local is_clients = is_object(err) and (CLIENT_FAULTS[err.code] or CLIENT_FAULTS[err.status]
                                           or CLIENT_FAULTS[err.type])
    return is_clients and 400 or 502
end


return _M

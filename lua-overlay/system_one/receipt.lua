-- What an answer tells its outcome: its id, its token counts, and the ids of the state it made.
local generated = require("system_one.generated")
local value = require("system_one.value")

local ipairs = ipairs
local is_object = value.is_object
local max = math.max
local type = type

local NONE = {}

local _M = {}


local function count(number)
    return type(number) == "number" and number >= 0 and number < 2^31 and number % 1 == 0
           and number or nil
end


local function id_of(holder)
    local id = is_object(holder) and holder.id
    return type(id) == "string" and #id <= 1024 and not id:find("[^!-~]") and id or nil
end


-- A stream repeats its counts as they grow, and may leave some out.
local function raise(receipt, name, number)
    receipt[name] = number and max(number, receipt[name] or 0) or receipt[name]
end


local function note_usage(receipt, usage)
    local details = is_object(usage.prompt_tokens_details) and usage.prompt_tokens_details
                    or is_object(usage.input_tokens_details) and usage.input_tokens_details or NONE
    local read, written = count(usage.cache_read_input_tokens),
                          count(usage.cache_creation_input_tokens)
    raise(receipt, "cached_tokens",
          count(details.cached_tokens) or count(usage.prompt_cache_hit_tokens) or read)
    raise(receipt, "cache_write_tokens",
          count(details.cache_write_tokens) or count(details.cache_creation_input_tokens)
          or written)
    raise(receipt, "output_tokens", count(usage.completion_tokens) or count(usage.output_tokens))

    local input = count(usage.prompt_tokens) or count(usage.input_tokens)
    if not usage.prompt_tokens and details == NONE and input then
        -- Anthropic counts the tokens of its cache apart from the others.
        input = input + (receipt.cached_tokens or 0) + (receipt.cache_write_tokens or 0)
    end
    raise(receipt, "input_tokens", input)
end


local function note_state(receipt, holder)
    local id, ids = id_of(holder), receipt.state_ids or {}
    for _, known in ipairs(ids) do
        id = id ~= known and id or nil
    end
    if id and #ids < generated.max_state_ids then
        ids[#ids + 1], receipt.state_ids = id, ids
    end
end


-- Adds to `receipt` what a whole answer or one event of a stream says. The receipt's fields have
-- the names that they have in an outcome.
function _M.note(receipt, event)
    local answer = is_object(event.response) and event.response
                   or is_object(event.message) and event.message or event
    receipt.response_id = receipt.response_id or id_of(answer)
    if is_object(answer.usage) then
        note_usage(receipt, answer.usage)
    end

    note_state(receipt, answer.conversation)
    note_state(receipt, answer.container or is_object(event.delta) and event.delta.container)
    note_state(receipt, answer.type == "message" and answer)  -- a thread goes on from its id
    for _, item in ipairs(value.is_list(answer.output) and answer.output or NONE) do
        note_state(receipt, item)
    end
end


return _M

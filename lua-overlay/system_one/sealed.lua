-- Leaves out the blocks of a conversation that another instance has signed or encrypted.
-- It is the twin of sealed.py; t/cases/bodies.json tests both. It copies what it changes.
local core = require("apisix.core")
local tables = require("system_one.generated").sealed
local value = require("system_one.value")

local clone = core.table.clone
local ipairs = ipairs
local is_list = value.is_list
local is_object = value.is_object
local setmetatable = setmetatable
local type = type

local _M = {}


local function new_list()
    return setmetatable({}, core.json.array_mt)
end


local function seal_of(block)
    local field = is_object(block) and tables.fields[block.type]
    local seal = field and block[field]
    return type(seal) == "string" and seal ~= "" and seal or nil
end


local function list_in(item, field)
    return is_object(item) and is_list(item[field]) and item[field] or {}
end


local function signature_in(field, paths)
    for _, path in ipairs(paths) do
        local found = field
        for _, key in ipairs(path) do
            found = is_object(found) and found[key]
            found = is_list(found) and found[#found] or found
        end
        if type(found) == "string" and found ~= "" and found ~= tables.unsigned then
            return found
        end
    end
end


-- The set of the sealed blocks up to the last whose seal ends with `up_to`; nil if it is empty.
local function blocks_in(items, up_to)
    local blocks, seals = {}, {}

    local function add(block, seal)
        if seal then
            blocks[#blocks + 1], seals[block] = block, seal
        end
    end

    -- Gemini's and LiteLLM's fields of a message or a tool call count as blocks.
    local function add_signed(holder)
        for _, row in ipairs(is_object(holder) and tables.signed or {}) do
            local field = holder[row[1]]
            add(field, field and signature_in(field, row[2]))
        end
    end

    for _, item in ipairs(items) do
        if seal_of(item) then
            add(item, seal_of(item))
        else
            for _, field in ipairs(tables.lists) do
                for _, block in ipairs(list_in(item, field)) do
                    add(block, seal_of(block))
                end
            end
            add_signed(item)
            for _, call in ipairs(list_in(item, "tool_calls")) do
                add_signed(call)
            end
        end
    end

    local gone
    for i = #blocks, 1, -1 do
        if gone or up_to == "" or seals[blocks[i]]:sub(-#up_to) == up_to then
            gone = gone or {}
            gone[blocks[i]] = true
        end
    end
    return gone
end


-- A copy without the fields that are gone; nil if none is.
local function unsigned(holder, gone, stand_ins)
    local changed
    for _, row in ipairs(is_object(holder) and tables.signed or {}) do
        if gone[holder[row[1]]] then
            changed = changed or clone(holder)
            changed[row[1]] = stand_ins[row[1]]
        end
    end
    return changed
end


-- The message without those blocks; nil if that leaves it empty.
local function message_without(message, gone)
    local changed, calls = unsigned(message, gone, {}), new_list()
    for i, call in ipairs(list_in(message, "tool_calls")) do
        calls[i] = unsigned(call, gone, tables.call_stand_ins) or call
        if calls[i] ~= call then
            changed = changed or clone(message)
            changed.tool_calls = calls
        end
    end
    for _, field in ipairs(tables.lists) do
        local blocks, kept = list_in(message, field), new_list()
        for _, block in ipairs(blocks) do
            if not gone[block] then
                kept[#kept + 1] = block
            end
        end
        if #kept < #blocks then
            changed = changed or clone(message)
            changed[field] = #kept > 0 and kept or nil
        end
    end
    if not changed then
        return message
    end
    for _, field in ipairs(tables.substance) do
        if value.is_something(changed[field]) then
            return changed
        end
    end
end


-- OpenAI refuses an item whose `id` it remembers together with reasoning that is now missing, so
-- the items after such reasoning lose their ids. One with neither type nor role is a reference.
local function items_without(items, gone)
    local kept, is_orphaned = new_list(), false
    for _, item in ipairs(items) do
        if gone[item] then
            item, is_orphaned = nil, true
        else
            item = message_without(item, gone)
        end
        if is_orphaned and is_object(item) then
            if item.role == "user" or item.type == "reasoning" then
                is_orphaned = false
            elseif (type(item.type) == "string" or type(item.role) == "string")
                   and not core.table.array_find(tables.needs_id, item.type) then
                item = clone(item)
                item.id = nil
            end
        end
        kept[#kept + 1] = item
    end
    return kept
end


-- Leaves in `body` only the sealed blocks that `instance` can read. Returns whether any went.
function _M.fit(body, plan, instance)
    local up_to = ""
    if not plan.is_sealed then
        return false
    elseif plan.holders and core.table.array_find(plan.holders, instance) then
        up_to = plan.foreign
        if not up_to or up_to == "" then
            return false
        end
    end

    local is_changed = false
    for _, field in ipairs(tables.histories) do
        local gone = blocks_in(list_in(body, field), up_to)
        if gone then
            body[field], is_changed = items_without(body[field], gone), true
        end
    end
    return is_changed
end


return _M

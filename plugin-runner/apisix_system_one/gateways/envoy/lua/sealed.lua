-- Leaves out the blocks of a conversation that another instance has signed or encrypted.
-- It is the twin of sealed.py; t/cases/bodies.json tests both.

local json = ...

local _M = {}


-- A node is a message, an item or a block. Only a node that `is_changed` is written anew.
local function nodes_of(list, shapes)
    local nodes = {}
    for place, text in ipairs(json.elements(list)) do
        local others, fields = json.split(text, shapes.fields)
        fields = fields or {}
        local kind = json.string(fields.type)
        local seal = json.string(fields[shapes.sealed[kind]])
        nodes[place] = {
            text = text, others = others, fields = fields, kind = kind, lists = {},
            seal = seal ~= "" and seal or nil,
        }
    end
    return nodes
end


local function signature_in(field, paths, shapes)
    for _, path in ipairs(paths) do
        local found = field
        for _, key in ipairs(path) do
            local _, members = json.split(found or "", {[key] = true})
            found = members and members[key]
            local elements = json.elements(found)
            found = elements[#elements] or found
        end
        found = json.string(found)
        if found and found ~= "" and found ~= shapes.unsigned then
            return found
        end
    end
end


-- Gemini's and LiteLLM's fields of a message or a tool call count as blocks.
local function add_signed(blocks, holder, stand_ins, shapes)
    for _, row in ipairs(shapes.signed) do
        local field = holder.fields[row.name]
        local seal = field and signature_in(field, row.paths, shapes)
        blocks[#blocks + 1] = seal and {
            seal = seal, holder = holder, name = row.name, stand_in = stand_ins[row.name],
        }
    end
end


local function sealed_blocks(items, shapes)
    local blocks = {}
    for _, item in ipairs(items) do
        blocks[#blocks + 1] = item.seal and item
        for _, name in ipairs(item.seal and {} or shapes.lists) do
            item.lists[name] = nodes_of(item.fields[name], shapes)
            for _, block in ipairs(item.lists[name]) do
                blocks[#blocks + 1] = block.seal and block
            end
        end
        add_signed(blocks, item, {}, shapes)
        item.lists.tool_calls = nodes_of(item.fields.tool_calls, shapes)
        for _, call in ipairs(item.lists.tool_calls) do
            add_signed(blocks, call, shapes.call_stand_ins, shapes)
        end
    end
    return blocks
end


local function written(nodes, shapes)
    local texts, is_changed = {}, false
    for _, node in ipairs(nodes) do
        is_changed = is_changed or node.is_gone or node.is_changed
        if not node.is_gone then
            texts[#texts + 1] = node.is_changed
                                and json.joined(node.others, node.fields, shapes.fields)
                                or node.text
        end
    end
    return "[" .. table.concat(texts, ",") .. "]", #texts, is_changed
end


local function holds_something(value)
    return value and (value:find('^"[^"]') or value:find("^[%[{]%s*[^%]}%s]"))
end


-- A message that loses a block is left out too, unless it still says something.
local function shorten(message, shapes)
    for name, blocks in pairs(message.lists) do
        local text, count, is_changed = written(blocks, shapes)
        if is_changed then
            message.fields[name], message.is_changed = count > 0 and text or nil, true
        end
    end
    if message.is_changed then
        message.is_gone = true
        for _, name in ipairs(shapes.substance) do
            message.is_gone = message.is_gone and not holds_something(message.fields[name])
        end
    end
end


local function history_without(history, up_to, shapes)
    local items = nodes_of(history, shapes)
    local blocks, has_lost = sealed_blocks(items, shapes), false
    for place = #blocks, 1, -1 do
        has_lost = has_lost or up_to == "" or blocks[place].seal:sub(-#up_to) == up_to
        local block = blocks[place]
        block.is_gone = has_lost
        if has_lost and block.holder then
            block.holder.fields[block.name], block.holder.is_changed = block.stand_in, true
        end
    end
    if not has_lost then
        return history
    end

    -- OpenAI refuses an item whose `id` it remembers together with reasoning that is now missing.
    local is_orphaned = false
    for _, item in ipairs(items) do
        is_orphaned = is_orphaned or item.is_gone
        shorten(item, shapes)
        if is_orphaned and not item.is_gone then
            local role = json.string(item.fields.role)
            if role == "user" or item.kind == "reasoning" then
                is_orphaned = false
            elseif (item.kind or role) and not shapes.needs_id[item.kind] then
                item.fields.id, item.is_changed = nil, true
            end
        end
    end
    return (written(items, shapes))
end


-- The body without the last block whose sealed value ends in `up_to`, and those before it.
-- An empty `up_to` leaves out them all.
function _M.without(text, up_to, shapes)
    local others, histories = json.split(text, shapes.histories)
    if not others then
        return text
    end
    local is_changed = false
    for name, history in pairs(histories) do
        histories[name] = history_without(history, up_to, shapes)
        is_changed = is_changed or histories[name] ~= history
    end
    return is_changed and json.joined(others, histories, shapes.histories) or text
end


return _M

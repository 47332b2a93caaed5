-- The plan for a request that the service has not read. Routing fails open and restrictions fail
-- closed. It combines tables that restrictions.py works out with the router's own functions, and
-- t/cases/offline.json tests the result.

local _M = {}


-- A header that is sent twice arrives as one list, and must not escape the rule that way.
function _M.variable_holds(rule, value)
    if not rule.header or value == rule.equals then
        return true
    end
    for part in (value or ""):gmatch("[^, \t][^,]*") do
        if part:match("^.*[^ \t]") == rule.equals then
            return true
        end
    end
    return false
end


local function kept(names, allowed)
    local found = {}
    for _, name in ipairs(names) do
        found[#found + 1] = allowed[name] and name or nil
    end
    return found
end


local function refusal_by(rules, refusals)
    local names = {}
    for _, rule in ipairs(rules) do
        names[#names + 1] = rule.only and rule.quoted
    end
    local form = names[2] and refusals.by_rules or refusals.by_rule
    return {status = form.status, body = form.before .. table.concat(names, ", ") .. form.after}
end


-- The twin of `size_of` in unread.py. `fields` has the JSON of the body's top-level values.
function _M.size_of(tables, text, fields)
    local function largest(names, least)
        for _, name in ipairs(names) do
            local count = fields[name] or "null"
            least = math.max(least, count == "null" and 0 or tonumber(count) or tables.most)
        end
        return least
    end

    local input = #text
    for _, mark in ipairs(tables.media_marks) do
        local at = text:find(mark, 1, true)
        while at do
            input, at = input + tables.media_tokens, text:find(mark, at + #mark, true)
        end
    end
    return {
        input = input,
        output = largest(tables.allowances, tables.assumed_output),
        answers = largest(tables.answer_counts, 1),
    }
end


local function affordable(rates, size, max_cost)
    local found = {}
    for name, rate in pairs(rates) do
        local output = math.min(rate.forced or size.output, rate.ceiling or math.huge)
        local cost = rate.input * size.input + rate.output * output * size.answers
        found[name] = cost / 1e6 <= max_cost
    end
    return found
end


-- Returns a plan with the set of its instances as `allowed`, or nil and the refusal.
-- `rules` are those that count as matched. `model` is given only if it must be honoured, and
-- `size` only if the tier's `max_cost` must.
function _M.plan(tables, tier, protocol, rules, model, size)
    local usable, first = tables.tiers[tier], {}
    for _, rule in ipairs(rules) do
        first[#first + 1] = rule.prefer
    end
    first[#first + 1] = tables.fallback

    local pin = tables.pins[model]
    if pin or model and not tables.routed_models[model] then
        first, usable = pin and pin.order, kept(usable, pin and pin.allowed or {})
        if #usable == 0 then
            return nil, tables.refusals.unknown_model
        end
    end
    for _, rule in ipairs(rules) do
        usable = rule.only and kept(usable, rule.only) or usable
    end
    if #usable == 0 then
        return nil, refusal_by(rules, tables.refusals)
    end
    usable = kept(usable, tables.speakers[protocol])
    if #usable == 0 then
        return nil, tables.refusals.unspoken[protocol]
    end
    usable = size and kept(usable, affordable(tables.rates, size, tables.max_costs[tier])) or usable
    if #usable == 0 then
        return nil, tables.refusals.too_dear
    end

    local allowed, unplaced, instances = {}, {}, {}
    for _, name in ipairs(usable) do
        allowed[name], unplaced[name] = true, true
    end
    for _, name in ipairs(first) do
        instances[#instances + 1], unplaced[name] = unplaced[name] and name, nil
    end
    return {
        instances = instances, reserves = kept(usable, unplaced), spill = true,
        is_sealed = tables.is_sealed, allowed = allowed,
    }
end


return _M

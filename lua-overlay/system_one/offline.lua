-- The plan for a request that the runner cannot read, because it is down or late. Routing fails
-- open and restrictions fail closed. It is the twin of policy/offline.py; t/cases/offline.json
-- tests both.
local core = require("apisix.core")
local generated = require("system_one.generated")
local reply = require("system_one.reply")
local unread = require("system_one.unread")

local concat = table.concat
local has = core.table.array_find
local ipairs = ipairs
local ngx = ngx
local pairs = pairs

local AUTO = "auto"
local NONE = {}

local _M = {}


local function trimmed(text, spaces)
    local first = text:find("[^" .. spaces .. "]")
    return first and text:match("^.*[^" .. spaces .. "]", first) or ""
end


-- A header that is sent twice arrives as one list, and must not escape the rule that way.
local function variable_holds(when, variables)
    local value = variables[when.variable] or ""
    for part in value:gmatch("[^,]+") do
        if trimmed(part, " \t") == when.equals then
            return true
        end
    end
    return not when.variable or value == when.equals
end


local function asks_only_a_variable(when)
    for field in pairs(when) do
        if field ~= "variable" and field ~= "equals" then
            return false
        end
    end
    return true
end


-- Nobody has read the body, so only its variables can clear a request of a restriction.
local function matched_rules(opts, variables)
    local matched = {}
    for _, rule in ipairs(opts.rules or NONE) do
        if variable_holds(rule.when, variables)
           and (rule.only or rule.private or asks_only_a_variable(rule.when)) then
            matched[#matched + 1] = rule
        end
    end
    return matched
end


local function are_replicas(opts, one, other)
    for _, group in pairs(opts.groups or NONE) do
        local has_one, has_other = has(group.instances, one.name), has(group.instances, other.name)
        if (has_one == nil) ~= (has_other == nil) then
            return false
        end
    end
    return trimmed(one.description, "%s") == trimmed(other.description, "%s")
end


-- The instance called `model` and then its replicas, or else all that have that alias.
local function pinned_names(conf, model)
    local names, named = {}, nil
    for _, instance in ipairs(conf.instances) do
        named = instance.name == model and instance or named
    end
    names[1] = named and named.name
    for _, instance in ipairs(conf.instances) do
        if named and instance ~= named and are_replicas(conf.system_one_opts, named, instance)
           or not named and has(instance.aliases or NONE, model) then
            names[#names + 1] = instance.name
        end
    end
    return names
end


local function kept(instances, names)
    local found = {}
    for _, instance in ipairs(instances) do
        found[#found + 1] = (not names or has(names, instance.name)) and instance or nil
    end
    return found
end


local function terms_of(opts, tier)
    return opts.tiers and (opts.tiers[tier] or opts.tiers[opts.default_tier]) or NONE
end


local function permitted(conf, tier)
    return kept(conf.instances, terms_of(conf.system_one_opts, tier).instances)
end


local function allowed(instances, rules)
    for _, rule in ipairs(rules) do
        instances = kept(instances, rule.only)
    end
    return instances
end


local function refuse(plan, kind, message)
    local status, body = reply.make_error(kind, message)
    plan.reply = {status = status, body = body}
    return plan
end


local function refuse_by(plan, rules)
    local names = {}
    for _, rule in ipairs(rules) do
        names[#names + 1] = rule.only and "'" .. rule.name .. "'" or nil
    end
    local subject = names[2] and "Rules " .. concat(names, ", ") .. " leave"
                    or "Rule " .. names[1] .. " leaves"
    return refuse(plan, "no_allowed_instance", subject .. " no instance that this request may use.")
end


local function empty_plan(conf, rules)
    local plan = {
        reason = "runner_unavailable",
        instances = {},
        reserves = {},
        spill = true,
        is_sealed = #conf.instances > 1,  -- nobody is known to hold the sealed blocks
        headers = {},
    }
    local names = {}
    for i, rule in ipairs(rules) do
        names[i], plan.is_private = ngx.escape_uri(rule.name), plan.is_private or rule.private
    end
    if conf.system_one_opts.debugging then
        plan.headers[generated.headers.reason] = plan.reason
        plan.headers[generated.headers.rules] = names[1] and concat(names, ",")
    end
    return plan
end


-- The fallback, then the rest in the file's order, as far as the request may use them.
-- `conf` is what the runner would get, and `head` has the tier, the protocol and the variables.
-- `raw` is the client's body, and `fields` is that body parsed.
function _M.plan(conf, head, raw, fields)
    local opts, model = conf.system_one_opts, fields.model
    local rules = matched_rules(opts, head.variables or NONE)
    local plan = empty_plan(conf, rules)
    local usable, first = permitted(conf, head.tier), {}
    for _, rule in ipairs(rules) do
        first[#first + 1] = rule.prefer
    end
    first[#first + 1] = opts.fallback or conf.instances[1].name

    local pinned = opts.pinning == "strict" and model ~= nil and pinned_names(conf, model)
    if pinned and (pinned[1] or model ~= "" and model ~= AUTO) then
        first, usable = pinned, kept(usable, pinned)
        if not usable[1] then
            return refuse(plan, "model_not_found", generated.unknown_model)
        end
    end
    usable = allowed(usable, rules)
    if not usable[1] then
        return refuse_by(plan, rules)
    end

    local max_cost = terms_of(opts, head.tier).max_cost or opts.max_cost
    local size = max_cost and unread.size_of(raw, fields)
    local takes, is_spoken = {}, false
    for _, instance in ipairs(usable) do
        local speaks = not instance.protocols or has(instance.protocols, head.protocol)
        is_spoken = is_spoken or speaks
        takes[instance.name] = speaks and (not size or unread.most_cost(instance, size) <= max_cost)
        if takes[instance.name] and not has(first, instance.name) then
            plan.reserves[#plan.reserves + 1] = instance.name
        end
    end
    for _, name in ipairs(first) do
        if takes[name] and not has(plan.instances, name) then
            plan.instances[#plan.instances + 1] = name
        end
    end
    if not is_spoken then
        return refuse(plan, "no_capable_instance", "No instance speaks " .. head.protocol .. ".")
    elseif not (plan.instances[1] or plan.reserves[1]) then
        return refuse(plan, "runner_unavailable", generated.unread.refusal)
    end
    return plan
end


-- The body of /v1/models. Without the runner, only strict pinning honours a name.
function _M.models(conf, head)
    local data, seen = {}, {}

    local function add(name)
        if not seen[name] then
            data[#data + 1] = {id = name, object = "model", created = 0, owned_by = "system_one"}
            seen[name] = true
        end
    end

    add(AUTO)
    local opts = conf.system_one_opts
    local usable = allowed(permitted(conf, head.tier), matched_rules(opts, head.variables or NONE))
    for _, instance in ipairs(opts.pinning == "strict" and usable or NONE) do
        add(instance.name)
        for _, alias in ipairs(instance.aliases or NONE) do
            add(alias)
        end
    end
    return {object = "list", data = data}
end


return _M

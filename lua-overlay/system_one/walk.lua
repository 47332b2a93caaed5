-- The two rules that a gateway runs itself: the walk, and the plan without a runner.
-- They are twins of walk.py; t/cases/walk.json tests both.
local ipairs = ipairs
local type = type

local _M = {}


local function has(list, wanted)
    if type(list) ~= "table" then
        return list == wanted
    end
    for i = 1, #list do
        if list[i] == wanted then
            return true
        end
    end
    return false
end


local function first(names, skipped, state, wanted, arg)
    for i = 1, #names do
        local name = names[i]
        if not (skipped and skipped[name]) and state(name, arg) == wanted then
            return name
        end
    end
end


-- The instance to try now, or nil when the walk is over. `tried` is a set, and
-- `state(name, arg)` says "up", "unhealthy" or "limited".
function _M.next_instance(plan, tried, state, arg)
    local may_spill = true
    if not plan.spill then
        for i = 1, #plan.instances do
            may_spill = may_spill and not tried[plan.instances[i]]
        end
    end

    local name = first(plan.instances, tried, state, "up", arg)
                 or may_spill and first(plan.reserves, tried, state, "up", arg)
    -- As in stock APISIX, checks that fail every instance are not believed.
    if name or first(plan.instances, nil, state, "up", arg)
            or first(plan.reserves, nil, state, "up", arg) then
        return name or nil
    end
    return first(plan.instances, tried, state, "unhealthy", arg)
           or may_spill and first(plan.reserves, tried, state, "unhealthy", arg) or nil
end


-- Whether the walk goes on after an attempt that took `elapsed_ms`, and `retries` retries.
function _M.may_retry(conf, status, retries, elapsed_ms)
    local is_listed = status == 429 and has(conf.fallback_strategy, "http_429")
                      or status >= 500 and status < 600 and has(conf.fallback_strategy, "http_5xx")
                      or has(conf.fallback_http_statuses, status)
    return is_listed
           and (not conf.max_retries or retries < conf.max_retries)
           and elapsed_ms <= (conf.retry_on_failure_within_ms or elapsed_ms)
end


-- The fallback, then the rest in the file's order, as far as the caller may use them.
function _M.offline_plan(conf, tier, protocol)
    local opts = conf.system_one_opts
    local terms = opts.tiers and (opts.tiers[tier] or opts.tiers[opts.default_tier])
    local fallback = opts.fallback or conf.instances[1].name
    local plan = {reason = "runner_unavailable", instances = {}, reserves = {}, spill = true}
    for _, instance in ipairs(conf.instances) do
        if has(instance.protocols, protocol)
           and (not terms or has(terms.instances, instance.name)) then
            local list = instance.name == fallback and plan.instances or plan.reserves
            list[#list + 1] = instance.name
        end
    end
    return plan
end


return _M

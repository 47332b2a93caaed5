-- The twin of walk.py, for a walk whose states are read before it begins. Rate-limited instances
-- are not in a plan: the router leaves them out.

local _M = {}

local LISTS = {"instances", "reserves", "holders"}


-- The plan's lists, with only the instances that pass the test; nil if none does.
function _M.where(plan, test)
    local found = {spill = plan.spill}
    for _, list in ipairs(LISTS) do
        found[list] = {}
        for _, name in ipairs(plan[list] or {}) do
            found[list][#found[list] + 1] = test(name) and name or nil
        end
    end
    return _M.first(found) and found
end


-- As in stock APISIX, checks that fail every instance are not believed.
function _M.usable(plan, is_up)
    return _M.where(plan, is_up) or _M.where(plan, function() return true end)
end


function _M.first(plan)
    return plan.instances[1] or plan.reserves[1]
end


function _M.may_retry(rules, status, retries, elapsed_ms)
    return rules.statuses[status] == true
           and retries < (rules.max_retries or math.huge)
           and elapsed_ms <= (rules.within_ms or math.huge)
end


-- The instance to try after the failed `attempts`, or nil if the last one's answer stands.
-- An attempt has its `instance` and `cause`; `windows` are the declared context windows.
function _M.after(plan, rules, windows, attempts, status)
    local last, retries = attempts[#attempts], #attempts - 1
    if retries >= (rules.max_retries or math.huge) then
        return nil
    end
    local tried, too_small = {}, nil
    for _, attempt in ipairs(attempts) do
        tried[attempt.instance] = true
        if attempt.cause == "overflow" then
            too_small = math.max(too_small or 0, windows[attempt.instance] or 0)
        end
    end
    local left = _M.where(plan, function(name)
        return not tried[name] and (windows[name] or math.huge) > (too_small or 0)
    end)
    if not left then
        return nil
    end
    if rules.holder_statuses[status] and left.holders[1] then
        return left.holders[1]
    end
    if not (last.cause or _M.may_retry(rules, status, retries, last.ms)) then
        return nil
    end
    local may_spill = plan.spill or too_small or #plan.instances == 0
    return left.instances[1] or may_spill and left.reserves[1] or nil
end


return _M

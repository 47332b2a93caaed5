-- The twin of walk.py, for a walk whose states are read before it begins. Rate-limited instances
-- are not in a plan: the service leaves them out.

local _M = {}


local function append_where(order, names, test)
    for _, name in ipairs(names) do
        if test(name) then
            order[#order + 1] = name
        end
    end
end


local function order_where(plan, test)
    local order = {}
    append_where(order, plan.instances, test)
    if plan.spill or #order == 0 then
        append_where(order, plan.reserves, test)
    end
    return order
end


-- The instances to try, if every attempt fails.
function _M.order(plan, is_up)
    local order = order_where(plan, is_up)
    if #order > 0 then
        return order
    end
    -- As in stock APISIX, checks that fail every instance are not believed.
    return order_where(plan, function() return true end)
end


function _M.may_retry(rules, status, retries, elapsed_ms)
    return rules.statuses[status] == true
           and retries < (rules.max_retries or math.huge)
           and elapsed_ms <= (rules.within_ms or math.huge)
end


return _M

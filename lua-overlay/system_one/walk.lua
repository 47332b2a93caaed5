-- The walk: which instance of a plan is tried first, and which after a failure.
-- It is the twin of walk.py; t/cases/walk.json tests both.
local pairs = pairs
local setmetatable = setmetatable
local type = type

local HOLDER_STATUSES = require("system_one.generated").verdict.holder_statuses
local NONE = {}

local _M = {}
local mt = {__index = _M}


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


-- The first usable instance of `names`, or else of `more`.
local function first_usable(plan, passed, state, arg, names, more)
    local name = first(names, passed, state, "up", arg) or first(more, passed, state, "up", arg)
    -- As in stock APISIX, checks that fail every instance are not believed.
    if name or first(plan.instances, nil, state, "up", arg)
            or first(plan.reserves, nil, state, "up", arg) then
        return name
    end
    return first(names, passed, state, "unhealthy", arg)
           or first(more, passed, state, "unhealthy", arg)
end


-- Whether the route's strategy lets the walk go on after an attempt that took `elapsed_ms`.
function _M.may_retry(conf, status, retries, elapsed_ms)
    local is_listed = status == 429 and has(conf.fallback_strategy, "http_429")
                      or status >= 500 and status < 600 and has(conf.fallback_strategy, "http_5xx")
                      or has(conf.fallback_http_statuses, status)
    return is_listed
           and (not conf.max_retries or retries < conf.max_retries)
           and elapsed_ms <= (conf.retry_on_failure_within_ms or elapsed_ms)
end


-- `windows` has the declared context windows, by instance.
function _M.new(plan, conf, windows)
    return setmetatable({
        plan = plan,
        conf = conf,
        windows = windows,
        passed = {},  -- the instances that have failed, or are known to be too small
        retries = 0,
        may_go_on = true,
    }, mt)
end


-- Notes a failed attempt, whose `cause` may be "overflow" or "late". Returns false if its answer
-- is certain to be the last.
function _M.fail(self, name, status, elapsed_ms, cause)
    local retries, conf = self.retries, self.conf
    self.passed[name], self.retries = true, retries + 1
    if cause == "overflow" then
        self.has_overflowed = true
        for other, window in pairs(self.windows) do
            self.passed[other] = self.passed[other] or window <= (self.windows[name] or 0)
        end
    end
    local has_retries = not conf.max_retries or retries < conf.max_retries
    self.holders = has_retries and has(HOLDER_STATUSES, status) and self.plan.holders or nil
    self.may_go_on = has_retries
                     and (cause ~= nil or _M.may_retry(conf, status, retries, elapsed_ms))
    return self.may_go_on or self.holders ~= nil
end


-- The instance to try now, or nil when the walk is over. `state(name, arg)` says "up",
-- "unhealthy" or "limited".
function _M.next(self, state, arg)
    local plan, passed = self.plan, self.passed
    local holder = self.holders and first_usable(plan, passed, state, arg, self.holders, NONE)
    if holder or not self.may_go_on then
        return holder
    end

    local may_spill = true
    if not (plan.spill or self.has_overflowed) then
        for i = 1, #plan.instances do
            may_spill = may_spill and not passed[plan.instances[i]]
        end
    end
    return first_usable(plan, passed, state, arg, plan.instances,
                        may_spill and plan.reserves or NONE)
end


return _M

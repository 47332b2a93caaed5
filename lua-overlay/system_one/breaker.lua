-- A circuit breaker. It opens after failures in a row; then one probe at a time goes out.
-- The caller passes the time in, in seconds.
local setmetatable = setmetatable

local FAILURES_TO_OPEN = 5
local COOLDOWN_SECONDS = 1

local _M = {}
local mt = {__index = _M}


function _M.new()
    return setmetatable({failures = 0, succeeded_at = 0}, mt)
end


-- Whether a call may go out. A probe holds the breaker until its deadline and no longer, so
-- one that never reports back, because its client left, cannot hold it for good.
function _M.admit(self, now, deadline)
    if not self.open_until then
        return true
    end
    if now < self.open_until then
        return false
    end
    self.open_until = deadline + COOLDOWN_SECONDS
    return true
end


-- Returns whether this closed it.
function _M.succeeded(self, now)
    local was_open = self.open_until ~= nil
    self.failures, self.succeeded_at, self.open_until = 0, now, nil
    return was_open
end


-- The call said nothing about the runner's health. If it was the probe, another may go out.
function _M.withdraw(self, now)
    self.open_until = self.open_until and now
end


function _M.failed(self, started, now)
    if self.succeeded_at > started then
        return  -- others have been answered meanwhile
    end
    self.failures = self.failures + 1
    if self.failures >= FAILURES_TO_OPEN then
        self.open_until = now + COOLDOWN_SECONDS
    end
end


return _M

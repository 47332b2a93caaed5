-- The picker that ai-proxy-multi loads for `algorithm: system_one`.
-- Pickers are cached across requests, so the plan is on ctx and only health is here.
local attempts = require("system_one.attempts")

local _M = {}


-- `up_nodes` has the instances that pass their health checks.
function _M.new(up_nodes)
    return {
        get = function(ctx)
            return attempts.choose(ctx, up_nodes)
        end,
        after_balance = function() end,
    }
end


return _M

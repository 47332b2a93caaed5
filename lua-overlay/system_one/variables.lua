-- $system_one_*: for logger plugins, and for the access log where config.yaml declares them.
local core = require("apisix.core")

local floor = math.floor
local ngx = ngx
local pairs = pairs

local GETTERS = {
    system_one_instance = function(this) return this.attempt and this.attempt.name end,
    system_one_reason = function(this) return this.plan.reason end,
    system_one_decision_id = function(this) return this.plan.id end,
    system_one_decision_ms = function(this) return floor(this.decision_ms + 0.5) end,
    system_one_retries = function(this) return this.failed and #this.failed or 0 end,
}

local declared

local _M = {}


function _M.register()
    for name, get in pairs(GETTERS) do
        core.ctx.register_var(name, function(ctx)
            return ctx.system_one and ctx.system_one.plan and get(ctx.system_one)
        end, {no_cacheable = true})
    end
end


function _M.export(this)
    if not declared then
        declared = {}
        for name, get in pairs(GETTERS) do
            declared[name] = ngx.var[name] and get
        end
    end
    for name, get in pairs(declared) do
        ngx.var[name] = get(this) or ""
    end
end


return _M

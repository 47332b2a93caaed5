-- Extends the stock plugin. A route with another algorithm goes straight to the stock code.
local core = require("apisix.core")
local attempts = require("system_one.attempts")
local attr = require("system_one.attr")
local decision = require("system_one.decision")
local endpoints = require("system_one.endpoints")
local outcomes = require("system_one.outcomes")
local privacy = require("system_one.privacy")
local routes = require("system_one.route")
local runner = require("system_one.runner")
local schema = require("system_one.schema")
local seams = require("system_one.seams")
local variables = require("system_one.variables")

local is_ours = routes.is_ours

local _M = {}


-- For `apisixctl doctor`: the runner as a worker sees it, and the versions of APISIX.
local function status()
    local socket, err = attr.socket()
    if socket then
        err = runner.ping()
    end
    return err and 503 or 200, {
        socket = socket,
        error = err,
        apisix_version = seams.VERSION,
        tested_versions = seams.TESTED_VERSIONS,
    }
end


-- `plugin` is a fresh copy of the stock module.
function _M.extend(plugin)
    local stock = core.table.clone(plugin)

    attr.load()
    schema.extend(plugin.schema)
    variables.register()

    function plugin.check_schema(conf, schema_type)
        if not is_ours(conf) then
            return stock.check_schema(conf, schema_type)
        end
        return schema.check(stock, conf, schema_type)
    end

    function plugin.access(conf, ctx)
        if not is_ours(conf) then
            return stock.access(conf, ctx)
        end
        local route = routes.get(conf, ctx)
        local endpoint, id = endpoints.match(ctx.var.uri)
        ctx.system_one = {route = route}
        if endpoints.is_served_here(endpoint) then
            return endpoints.access(ctx, endpoint, id)
        end
        local code, body = decision.make(conf, ctx, endpoint)
        if code then
            return code, body
        end
        return attempts.first(stock, ctx)
    end

    function plugin.before_proxy(conf, ctx)
        if not is_ours(conf) then
            return stock.before_proxy(conf, ctx)
        end
        return (ctx.system_one.serve or attempts.run)(ctx)
    end

    function plugin.log(conf, ctx)
        stock.log(conf, ctx)
        if not is_ours(conf) then
            return
        end
        -- A request that an earlier plugin has stopped was never checked against the rules.
        local this = ctx.system_one
        if this and this.is_private or not this and routes.get(conf, ctx).has_private_rule then
            privacy.forget(ctx)
        end
        if this and this.plan then
            variables.export(this)
            outcomes.add(ctx)
        end
    end

    function plugin.control_api()
        local api = stock.control_api and stock.control_api() or {}
        core.table.insert(api, {methods = {"GET"}, uris = {"/v1/system_one"}, handler = status})
        return api
    end
end


return _M

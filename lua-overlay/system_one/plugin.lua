-- Extends the stock plugin. A route with another algorithm goes straight to the stock code.
local core = require("apisix.core")
local attempts = require("system_one.attempts")
local attr = require("system_one.attr")
local decision = require("system_one.decision")
local outcomes = require("system_one.outcomes")
local runner = require("system_one.runner")
local schema = require("system_one.schema")
local variables = require("system_one.variables")

local type = type

local _M = {}


local function is_ours(conf)
    return type(conf.balancer) == "table" and conf.balancer.algorithm == "system_one"
end


-- For `apisixctl doctor`: the runner, as a worker sees it.
local function status()
    local socket, err = attr.socket()
    if socket then
        err = runner.ping()
    end
    return err and 503 or 200, {socket = socket, error = err}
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
        local code, body = decision.make(conf, ctx)
        if code then
            return code, body
        end
        return attempts.first(stock, ctx)
    end

    function plugin.before_proxy(conf, ctx)
        if not is_ours(conf) then
            return stock.before_proxy(conf, ctx)
        end
        outcomes.watch(ctx)
        return attempts.run(ctx)
    end

    function plugin.log(conf, ctx)
        stock.log(conf, ctx)
        if ctx.system_one then
            variables.export(ctx.system_one)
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

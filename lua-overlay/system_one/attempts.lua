-- Walks a plan: picks each instance with the stock health checks and rate limits, and tries it.
--
-- The stock retry loop is not used. It hides the last 429 behind a 502, takes any 200 for an
-- answer, retries a stream that has sent bytes, and logs error bodies, which can quote the prompt.
local core = require("apisix.core")
local plugins = require("apisix.plugin")
local resource = require("apisix.resource")
local expr = require("resty.expr.v1")
local attempt = require("system_one.attempt")
local generated = require("system_one.generated")
local outbox = require("system_one.outbox")
local reply = require("system_one.reply")
local trouble = require("system_one.trouble")
local walk = require("system_one.walk")

local ngx = ngx
local pcall = pcall

local LIMITER = "ai-rate-limiting"

local filters = core.lrucache.new({ttl = 300, count = 512})

local _M = {}


-- Whether a plugin's `_meta.filter` lets it run. As in APISIX, a broken one does.
local function applies(conf, ctx)
    local filter = conf._meta and conf._meta.filter
    local compiled = filter and filters(filter, nil, expr.new, filter)
    if not compiled then
        return true
    end
    local matches, err = compiled:eval(ctx.var)
    return matches or err
end


local function limiter_conf(ctx)
    local list = ctx.plugins
    for i = 1, list and #list or 0, 2 do
        if list[i].name == LIMITER then
            return applies(list[i + 1], ctx) and list[i + 1] or nil
        end
    end
end


local function state(name, ctx)
    local this = ctx.system_one
    if this.limits and not plugins.get(LIMITER).check_instance_status(this.limits, ctx, name) then
        return "limited"
    end
    return this.healthy[name] and "up" or "unhealthy"
end


-- The next instance, given the set of healthy ones; or nil and an error.
function _M.choose(ctx, healthy)
    local this = ctx.system_one
    this.healthy, this.route.last_healthy = healthy, healthy
    local name = this.walk:next(state, ctx)
    this.is_over = not name
    return name, not name and "the plan has no instance left" or nil
end


-- The stock picker writes its instances' addresses into the latest configuration, by position.
-- From a request that began before a change, those would replace the new ones for good.
local function is_latest(conf)
    local parent = conf._meta and conf._meta.parent
    local latest = parent and resource.fetch_latest_conf(parent.resource_key)
    return latest and parent.resource_version == core.table.try_read_attr(
        latest, "value", "plugins", "ai-proxy-multi", "_meta", "parent", "resource_version")
end


-- The next instance by the stock health checks. False if there is none; nil if they cannot say.
local function pick_healthy(ctx, this)
    if not is_latest(this.route.conf) then
        return nil
    end
    local protocol = ctx.ai_client_protocol
    ctx.server_picker = nil  -- health may have changed since the last attempt
    local ok, code = pcall(this.stock.access, this.route.conf, ctx)
    ctx.ai_client_protocol = protocol  -- stock code does not know every path
    if this.is_over then
        return false
    end
    if not ok or code then
        trouble.warn(this.route.id, "picking without health checks: ", code)
        return nil
    end
    return ctx.picked_ai_instance_name
end


-- Makes the next instance the picked one, and returns its name if there is one.
local function pick(ctx)
    local this = ctx.system_one
    local route, name = this.route, nil
    if route.has_checks and route.conf.instances[2] then
        name = pick_healthy(ctx, this)
    end
    if name == nil then
        name = _M.choose(ctx, route.last_healthy or route.instances)
    end
    if name then
        ctx.picked_ai_instance = route.instances[name]
        ctx.picked_ai_instance_name, ctx.balancer_ip = name, name
        ctx.bypass_nginx_upstream = true
    end
    return name
end


-- The access phase. Returns a status and a body if no instance can be tried.
function _M.first(stock, ctx)
    local this = ctx.system_one
    this.stock, this.limits = stock, limiter_conf(ctx)
    this.walk = walk.new(this.plan, this.route.retry, this.route.windows)
    if not pick(ctx) then
        local limits = this.limits or {}
        return reply.error("all_limited", limits.rejected_msg
                           or "Every instance that could take this request is rate limited.",
                           limits.rejected_code)
    end
end


local function try(ctx, this)
    local route = this.route
    if route.opts.debugging then
        ngx.header[generated.headers.picked] = ngx.escape_uri(ctx.picked_ai_instance_name)
    end
    local current = attempt.start(ctx, route, ctx.picked_ai_instance)
    this.attempt = current
    if current.status < 400 and not current.why then
        current:send()
    end
    local seconds = current:rest_seconds()
    if seconds then
        outbox.add_rest(route, current.name, seconds)
    end
    return current
end


-- The before_proxy phase.
function _M.run(ctx)
    local this = ctx.system_one
    local current = try(ctx, this)
    while not ngx.headers_sent do
        local elapsed_ms = (ngx.now() - current.began) * 1000
        local failure = "instance " .. current.name .. " failed with " .. current.status
        local why = current.why and " (" .. current.why .. ")" or ""
        current:abandon()
        local status = current.error and 502 or current.status  -- a 200 that was no answer
        if not (this.walk:fail(current.name, status, elapsed_ms, current.cause) and pick(ctx)) then
            if current.why then
                trouble.warn(this.route.id, failure, why)
            end
            return current:last_words()
        end
        trouble.warn(this.route.id, failure, why .. "; trying " .. ctx.picked_ai_instance_name)
        this.failed = this.failed or {}
        this.failed[#this.failed + 1] = {current.name, current.status}
        core.response.set_response_source(ctx, "apisix")
        current = try(ctx, this)
    end

    if current.is_broken then
        -- Close in mid-body, so that a broken stream does not look complete.
        ngx.flush(true)
        return ngx.exit(ngx.ERROR)
    end
end


return _M

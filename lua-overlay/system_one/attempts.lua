-- Walks a plan with the stock code: its picker for health, and its proxy for each attempt.
--
-- The stock retry is replaced. It hides the last 429 behind a 502, retries a stream that has
-- sent bytes, and logs error bodies, which can quote the prompt.
local core = require("apisix.core")
local plugins = require("apisix.plugin")
local base = require("apisix.plugins.ai-proxy.base")
local exporter = require("apisix.plugins.prometheus.exporter")
local resource = require("apisix.resource")
local expr = require("resty.expr.v1")
local attr = require("system_one.attr")
local reply = require("system_one.reply")
local trouble = require("system_one.trouble")
local walk = require("system_one.walk")

local ngx = ngx
local pcall = pcall
local rawget = rawget
local setmetatable = setmetatable
local tonumber = tonumber
local tostring = tostring

local LIMITER = "ai-rate-limiting"
local PICKED_HEADER = "X-AI-System-One-Picked-Instance"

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
    local name = walk.next_instance(this.plan, this.tried, state, ctx)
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
    ctx.server_picker = nil  -- health may have changed since the last attempt
    local ok, code = pcall(this.stock.access, this.route.conf, ctx)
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
        name = _M.choose(ctx, route.last_healthy or route.conf_of)
        if name and this.stock.access(route.conf_of[name], ctx) then
            return false
        end
    end
    if name then
        this.tried[name] = true
    end
    return name
end


-- Stock code forwards what `pairs` finds in ctx.headers, credentials and cookies included.
-- Other plugins can still look any header up.
local function hide_client_headers(ctx, this)
    local all = core.request.headers(ctx)
    if all == this.shown_headers then
        return
    end
    local shown, names = {}, attr.forward_headers
    for i = 1, #names do
        shown[names[i]] = rawget(all, names[i])
    end
    this.all_headers, this.shown_headers = all, shown
    ctx.headers = setmetatable(shown, {__index = all})
end


local function begin_attempt(ctx, this)
    this.instance, this.failure = ctx.picked_ai_instance_name, nil
    hide_client_headers(ctx, this)
    if this.route.opts.debugging then
        ngx.header[PICKED_HEADER] = ngx.escape_uri(this.instance)
    end
end


-- Stock code gives 500 for a refused connection and for a body that breaks off, too.
local function is_instances_own(ctx, code)
    return ctx._resp_source == "upstream"
           and tonumber((ngx.var.upstream_status or ""):match("(%d+)%D*$")) == code
end


-- Returns a status to stop the walk, or nothing after picking another instance.
local function on_error(ctx, _, code, body)
    local this = ctx.system_one
    local is_own = is_instances_own(ctx, code)
    local status = code
    if not is_own and code >= 500 then
        status = (code == 504 or body == "timeout") and 504 or 502
    end
    this.failure = {status = status, has_body = is_own or code < 500}

    local elapsed_ms = (ngx.now() - ctx.llm_request_start_time) * 1000
    local retries = this.failed and #this.failed or 0
    if ngx.headers_sent or not walk.may_retry(this.route.retry, status, retries, elapsed_ms) then
        return status
    end

    -- The gauge is labelled by instance, and stock code lowers it for the last one only.
    exporter.dec_llm_active_connections(ctx)
    ctx.llm_active_connections_tracked = false
    if not pick(ctx) then
        return status
    end
    trouble.warn(this.route.id, "instance " .. this.instance .. " failed with " .. status,
                 "; trying " .. ctx.picked_ai_instance_name)
    this.failed = this.failed or {}
    this.failed[retries + 1] = {this.instance, status}
    core.response.set_response_source(ctx, "apisix")
    begin_attempt(ctx, this)
end


-- The access phase. Returns a status and a body if no instance can be tried.
function _M.first(stock, ctx)
    local this = ctx.system_one
    this.stock, this.limits = stock, limiter_conf(ctx)
    if not pick(ctx) then
        local limits = this.limits or {}
        return reply.error(limits.rejected_code or 503, "rate_limited", limits.rejected_msg
                           or "Every instance that could take this request is rate limited.")
    end
end


-- The before_proxy phase.
function _M.run(ctx)
    local this = ctx.system_one
    if ctx.ai_client_protocol == "passthrough" then
        core.request.set_uri_args(ctx, {})  -- it would be forwarded, and may hold an `apikey`
    end
    begin_attempt(ctx, this)
    local code, body = base.before_proxy(this.route.conf, ctx, on_error)
    if ctx.headers == this.shown_headers then
        ctx.headers = this.all_headers
    end
    if not code then
        return
    end

    if ngx.headers_sent then
        -- Close in mid-body, so that a broken stream does not look complete.
        this.broken_status = this.failure and code or 502
        ngx.flush(true)
        return ngx.exit(ngx.ERROR)
    end
    if code < 500 or this.failure and this.failure.has_body then
        return code, body
    end
    if not this.failure and ctx.ai_converter and ctx._resp_source ~= "upstream" then
        return reply.error(400, "invalid_request", "The request could not be converted to "
                           .. tostring(ctx.ai_target_protocol) .. ".")
    end
    if code == 504 then
        return reply.error(504, "instance_timeout", "The instance did not answer in time.")
    end
    return reply.error(502, "instance_unreachable", "The instance gave no usable answer.")
end


return _M

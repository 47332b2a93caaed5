-- The access phase: carry the request to the runner, and put its plan on ctx.
local core = require("apisix.core")
local base = require("apisix.plugins.ai-proxy.base")
local attr = require("system_one.attr")
local reply = require("system_one.reply")
local routes = require("system_one.route")
local runner = require("system_one.runner")
local shrink = require("system_one.shrink")
local trouble = require("system_one.trouble")
local walk = require("system_one.walk")

local ngx = ngx
local pairs = pairs
local pcall = pcall
local tostring = tostring
local type = type

local MAX_FEEDBACK_BYTES = 4096
local REASON_HEADER = "X-AI-System-One-Reason"

local _M = {}


-- Any other value means the default tier, and need not be valid text.
local function tier_of(route, ctx)
    local variable = route.opts.tier_variable
    local value = variable and ctx.var[variable]
    value = value and tostring(value)
    return value and route.opts.tiers[value] and value or nil
end


local function list_models(route, ctx)
    local answer = runner.ask(route, {kind = "models", tier = tier_of(route, ctx)}, "")
    if answer then
        return reply.json(answer.reply.status, answer.reply.body)
    end
    -- Without the runner nothing can be pinned.
    local auto = {id = "auto", object = "model", created = 0, owned_by = "system_one"}
    return reply.json(200, {object = "list", data = {auto}})
end


local function take_feedback(route, ctx)
    local body, err = core.request.get_body(MAX_FEEDBACK_BYTES, ctx)
    if err then
        return reply.error(413, "too_large", "Feedback has at most 4096 bytes.")
    end
    local answer = runner.ask(route, {kind = "feedback", consumer = ctx.consumer_name}, body or "")
    if answer then
        return reply.json(answer.reply.status, answer.reply.body)
    end
    return reply.error(503, "runner_unavailable", "The feedback was not stored; send it again.")
end


local function refuse_body(conf, ctx)
    -- Stock code raises an error on a body such as `3`, or a `model` that is a list.
    local ok, err, code = pcall(base.detect_request_type, ctx, conf.max_req_body_size)
    if not ok then
        err, code = "The request body must be a JSON object, and its model a string.", nil
    end
    if err then
        return reply.error(code or 400, code == 413 and "request_too_large" or "invalid_json",
                           type(err) == "table" and err.message or err)
    end
end


local function ask_for_plan(route, ctx, tier, deadline)
    local body, omitted = core.request.get_body() or "", nil
    if #body > attr.max_body_size then
        body, omitted = shrink(core.request.get_json_request_body_table(), attr.max_body_size)
    end
    return runner.ask(route, {
        kind = "plan",
        protocol = ctx.ai_client_protocol,
        consumer = ctx.consumer_name,
        tier = tier,
        omitted = omitted,
    }, body, deadline)
end


local function offline_plan(route, tier, protocol)
    trouble.count_fail_open(route.id)
    local plan = walk.offline_plan(route.router_conf, tier, protocol)
    plan.headers = {[REASON_HEADER] = route.opts.debugging and plan.reason or nil}
    return plan
end


-- Returns a status and a body if the request ends here.
function _M.make(conf, ctx)
    local route = routes.get(conf, ctx)
    local uri = ctx.var.uri
    if core.string.has_suffix(uri, "/v1/models") then
        if ngx.req.get_method() ~= "GET" then
            core.response.set_header("Allow", "GET")
            return reply.error(405, "method_not_allowed", "This path takes GET.")
        end
        return list_models(route, ctx)
    elseif core.string.has_suffix(uri, "/v1/feedback") then
        return take_feedback(route, ctx)
    end

    local code, body = refuse_body(conf, ctx)
    if code then
        return code, body
    end

    ngx.update_time()
    local started, tier, protocol = ngx.now(), tier_of(route, ctx), ctx.ai_client_protocol
    local plan = ask_for_plan(route, ctx, tier, started + route.timeout / 1000)
                 or offline_plan(route, tier, protocol)
    ctx.system_one = {
        route = route,
        plan = plan,
        decision_ms = (ngx.now() - started) * 1000,
        tried = {},
    }
    for name, value in pairs(plan.headers) do
        ngx.header[name] = value
    end
    if plan.reply then
        return reply.json(plan.reply.status, plan.reply.body)
    end
    if not (plan.instances[1] or plan.reserves[1]) then
        return reply.error(400, "no_capable_instance", "No instance speaks " .. protocol .. ".")
    end
end


return _M

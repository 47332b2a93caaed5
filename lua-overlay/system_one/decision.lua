-- The access phase: carry the request to the runner, and put its plan on ctx.
local core = require("apisix.core")
local attr = require("system_one.attr")
local heads = require("system_one.head")
local offline = require("system_one.offline")
local privacy = require("system_one.privacy")
local reply = require("system_one.reply")
local request = require("system_one.request")
local runner = require("system_one.runner")
local shrink = require("system_one.shrink")
local trouble = require("system_one.trouble")

local ngx = ngx
local pairs = pairs

local RESPONSES = "openai-responses"

local _M = {}


-- Asks the runner about a request that has been parsed. Returns its answer, or nil.
function _M.ask(head, route, ctx, deadline)
    local body = ctx.system_one_body or ""
    if #body > attr.max_body_size then
        head.is_cut = true
        body, head.omitted = shrink.fit(core.request.get_json_request_body_table(),
                                        attr.max_body_size)
    end
    return runner.ask(route, heads.add_conversation(head, ctx), body, deadline)
end


local function offline_plan(route, head, ctx)
    trouble.count_fail_open(route.id)
    return offline.plan(route.router_conf, head, ctx.system_one_body or "",
                        core.request.get_json_request_body_table())
end


-- Returns a status and a body if the request ends here. `endpoint` is its path's row, if any.
function _M.make(conf, ctx, endpoint)
    local this = ctx.system_one
    local route = this.route
    local code, body = request.parse(conf, ctx)
    if code then
        if route.has_private_rule then
            privacy.protect(ctx)  -- what cannot be checked counts as matched
        end
        return code, body
    end
    -- Stock code knows a Responses request only by `input`, and only on the plain path.
    if endpoint and endpoint.kind == RESPONSES
       and (endpoint.tail ~= "" or ctx.ai_client_protocol == "passthrough") then
        ctx.ai_client_protocol, this.tail = RESPONSES, endpoint.tail ~= "" and endpoint.tail or nil
    end

    ngx.update_time()
    local started, head = ngx.now(), heads.new("plan", route, ctx)
    local plan = _M.ask(head, route, ctx, started + route.timeout / 1000)
                 or offline_plan(route, head, ctx)
    this.plan, this.decision_ms = plan, (ngx.now() - started) * 1000
    if plan.is_private then
        privacy.protect(ctx)
    end
    for name, value in pairs(plan.headers) do
        ngx.header[name] = value
    end
    if plan.reply then
        return reply.json(plan.reply.status, plan.reply.body)
    end
end


return _M

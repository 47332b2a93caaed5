-- The paths that ask for no completion: the models, feedback, counting tokens, and calls about a
-- stored response. As in APISIX, the end of a path tells what it is for.
local core = require("apisix.core")
local plugins = require("apisix.plugin")
local connections = require("system_one.connection")
local decision = require("system_one.decision")
local generated = require("system_one.generated")
local heads = require("system_one.head")
local offline = require("system_one.offline")
local outgoing = require("system_one.outgoing")
local privacy = require("system_one.privacy")
local reply = require("system_one.reply")
local request = require("system_one.request")
local runner = require("system_one.runner")
local shrink = require("system_one.shrink")

local ceil = math.ceil
local concat = table.concat
local ipairs = ipairs
local ngx = ngx
local pairs = pairs

local MAX_FEEDBACK_BYTES = 4096
local MAX_NAME_CHARS = 1024
local BYTES_PER_TOKEN = 3  -- it errs high, as the runner's estimate does

-- These expect a prompt and a picked instance, and would refuse or miscount any other request.
local COMPLETION_PLUGINS = {
    "ai-cache", "ai-rate-limiting", "ai-aliyun-content-moderation", "ai-aws-content-moderation",
    "ai-lakera-guard",
}

local UNKNOWN = {kind = "stored"}

local _M = {}


local function pass_on(answer)
    for name, value in pairs(answer.headers or {}) do
        ngx.header[name] = value
    end
    return reply.json(answer.reply.status, answer.reply.body)
end


local function models(ctx, _, name)
    local route = ctx.system_one.route
    local head = heads.new("models", route, ctx)
    head.name = name and heads.text(name, MAX_NAME_CHARS)
    local answer = runner.ask(route, head, "")
                   or {reply = {status = 200, body = offline.models(route.router_conf, head)}}
    local listed = name and answer.reply.body.data  -- also from a runner that does not know `name`
    if not listed then
        return pass_on(answer)
    end
    for _, model in ipairs(listed) do
        if model.id == name then
            return reply.json(200, model)
        end
    end
    return reply.error("model_not_found", generated.unknown_model)
end


local function feedback(ctx)
    local body, err = core.request.get_body(MAX_FEEDBACK_BYTES, ctx)
    if err then
        return reply.error("feedback_too_large", "Feedback has at most 4096 bytes.")
    end
    local head = {kind = "feedback", consumer = ctx.consumer_name}
    local answer = runner.ask(ctx.system_one.route, head, body or "")
    if answer then
        return pass_on(answer)
    end
    return reply.error("runner_unavailable", "The feedback was not stored; send it again.")
end


local function count_tokens(ctx)
    local route = ctx.system_one.route
    local code, body = request.parse(route.conf, ctx)
    if code then
        return code, body
    end
    ctx.ai_client_protocol = "anthropic-messages"
    local answer = decision.ask(heads.new("count_tokens", route, ctx), route, ctx)
    if answer then
        return pass_on(answer)
    end
    local bytes = shrink.text_bytes(core.request.get_json_request_body_table())
    return reply.json(200, {input_tokens = ceil(bytes / BYTES_PER_TOKEN)})
end


local function relay(connection)
    ngx.status = connection.res.status
    ngx.header["Content-Type"] = connection.res.headers["Content-Type"]
    ngx.header["Retry-After"] = connection.res.headers["Retry-After"]
    local chunk, status
    repeat
        chunk, status = connection:read()
    until not (chunk and ngx.print(chunk) and ngx.flush(true))
    connection:close()
    return status
end


-- Only the runner knows which instance has a response, and whose it is.
local function stored(ctx, endpoint, id)
    local route = ctx.system_one.route
    local head = heads.new("locate", route, ctx)
    head.protocol, head.name = "openai-responses", id
    local plan = runner.ask(route, head, "")
    if not plan then
        return reply.error("runner_unavailable", "The response cannot be looked up; try again.")
    elseif plan.reply then
        return pass_on(plan)
    end

    local instance = route.instances[plan.instances[1]]
    if route.opts.debugging then
        ngx.header[generated.headers.picked] = ngx.escape_uri(instance.name)
    end
    local target = outgoing.target(instance, head.protocol)
    local params = target and outgoing.for_stored(ctx, instance, target, "/" .. id .. endpoint.tail)
    local connection, status = nil, 502
    if params then
        connection, status = connections.open(ctx, route.conf, params)
    end
    status = not connection and status or connection and relay(connection)
    if ngx.headers_sent then
        return status and ngx.exit(ngx.ERROR) or nil
    elseif status == 504 then
        return reply.error("instance_timeout", "The instance did not answer in time.")
    elseif status then
        return reply.error("instance_failed", "The instance gave no usable answer.")
    end
    return ngx.status
end


local HANDLERS = {
    models = models, feedback = feedback, count_tokens = count_tokens, stored = stored,
}


-- The row of the table of paths that `uri` ends with, if any, and the id in it.
function _M.match(uri)
    for _, endpoint in ipairs(generated.paths.endpoints) do
        if endpoint.pattern then
            local found = ngx.re.match(uri, endpoint.pattern, "jos")
            -- A POST to a model, as in Gemini's own API, is passed through.
            if found and not (endpoint.kind == "models" and ngx.req.get_method() == "POST") then
                return endpoint, found[1]
            end
        elseif core.string.has_suffix(uri, endpoint.suffix) then
            return endpoint
        end
    end
    -- Passed through, such a path could reach another consumer's response.
    return core.string.find(uri, "/v1/responses/") and UNKNOWN or nil
end


function _M.is_served_here(endpoint)
    return endpoint and HANDLERS[endpoint.kind]
end


-- The access phase. All but the models wait for before_proxy, so that limit-count and its kin,
-- whose `access` runs after this plugin's, can stop them.
function _M.access(ctx, endpoint, id)
    if endpoint == UNKNOWN then
        return reply.error("not_found", "There is nothing at this path.")
    elseif not core.table.array_find(endpoint.methods, ngx.req.get_method()) then
        local allowed = concat(endpoint.methods, ", ")
        core.response.set_header("Allow", allowed)
        return reply.error("method_not_allowed", "This path takes " .. allowed .. ".")
    end
    if endpoint.kind == "models" then
        return models(ctx, endpoint, id)
    end

    for _, name in ipairs(COMPLETION_PLUGINS) do
        plugins.skip_plugin(ctx, name)
    end
    if ctx.system_one.route.has_private_rule and endpoint.kind ~= "feedback" then
        privacy.protect(ctx)  -- no rule is evaluated here, so it counts as matched
    end
    ctx.bypass_nginx_upstream = true
    function ctx.system_one.serve()
        return HANDLERS[endpoint.kind](ctx, endpoint, id)
    end
end


return _M

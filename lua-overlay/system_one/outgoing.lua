-- Builds the HTTP request of one attempt with the instance's stock provider. Each attempt starts
-- from the client's body, and copies only what it changes.
local core = require("apisix.core")
local protocols = require("apisix.plugins.ai-protocols")
local attr = require("system_one.attr")
local generated = require("system_one.generated")
local parameters = require("system_one.parameters")
local sealed = require("system_one.sealed")
local seams = require("system_one.seams")
local value = require("system_one.value")

local clone = core.table.clone
local ipairs = ipairs
local ngx = ngx
local pairs = pairs
local pcall = pcall
local rawget = rawget
local require = require
local type = type

local NONE = {}

local _M = {}


-- How an instance is spoken to for a client of this protocol, if it can be.
function _M.target(instance, protocol)
    local provider = require("apisix.plugins.ai-providers." .. instance.provider)
    local capabilities, converter = provider.capabilities or NONE, nil
    if not (capabilities[protocol] or protocol == "passthrough") then
        converter, protocol = protocols.find_converter(protocol, capabilities)
    end
    return protocol and {
        provider = provider,
        protocol = protocol,
        adapter = protocols.get(protocol) or NONE,  -- Vertex's embeddings have none
        converter = converter,
        place = capabilities[protocol] or NONE,
    }
end


-- A list of what to hold back could not know every name under which a credential travels.
local function forwarded_headers(ctx)
    local all, forwarded = core.request.headers(ctx), {}
    for _, name in ipairs(attr.forward_headers) do
        forwarded[name] = rawget(all, name)
    end
    return forwarded
end


local function resolved(setting, instance, ctx)
    if type(setting) == "function" then
        return setting(instance.provider_conf or NONE, ctx)
    end
    return setting
end


local function provider_options(ctx, instance, target)
    local override, is_passthrough = instance.override or NONE, target.protocol == "passthrough"
    return {
        name = instance.name,
        conf = instance.provider_conf or NONE,
        auth = instance.auth,
        endpoint = instance._resolved_endpoint or override.endpoint,
        host_header = instance._resolved_host_header,
        ssl_server_name = instance._resolved_ssl_server_name,
        target_protocol = target.protocol,
        target_host = resolved(target.place.host, instance, ctx),
        target_path = is_passthrough and ctx.var.uri or resolved(target.place.path, instance, ctx),
        model_options = instance.options,
        override_llm_options = override.llm_options,
        request_body_override_map = override.request_body,
        request_body_force_override = override.request_body_force_override,
        header_transform = target.converter and target.converter.convert_headers,
        client_headers = forwarded_headers(ctx),
        client_method = is_passthrough and ngx.req.get_method() or nil,
    }
end


-- The stock code merges `override.request_body` in place, so what it reaches into is copied.
local function detach(body, patch)
    for name, inner in pairs(patch) do
        if type(inner) == "table" and value.is_object(body[name]) then
            body[name] = clone(body[name])
            detach(body[name], inner)
        end
    end
end


-- A provider may write `llm_options` into an object of the body, as Bedrock's does.
local function detach_objects(body)
    for name, member in pairs(body) do
        if value.is_object(member) then
            body[name] = clone(member)
        end
    end
end


-- Returns the body as the instance gets it, and whether that differs from the client's.
local function fitted(ctx, instance, target, body, opts)
    local edits = instance.parameters or NONE
    local is_changed = sealed.fit(body, ctx.system_one.plan, instance.name)
    parameters.drop(body, edits.drop or NONE)
    if target.converter then
        local ok, converted = pcall(target.converter.convert_request, body, ctx)
        if not (ok and converted) then
            return nil
        end
        body = converted
        parameters.drop(body, edits.drop or NONE)
    end

    if ctx.system_one.tail then  -- compacting takes a model, but none of a completion's settings
        body.model = (instance.options or NONE).model or body.model
        parameters.rename(body, edits.rename or NONE)
        return body, true
    end
    detach(body, (opts.request_body_override_map or NONE)[target.protocol] or NONE)
    if opts.override_llm_options then
        detach_objects(body)
    end
    local ok, is_shaped
    ok, body, is_shaped = pcall(target.provider.build_body, target.provider, body, opts)
    if not ok then  -- a field has the wrong type, which must not count against the instance
        return nil
    end
    if edits.drop and core.table.array_find(edits.drop, "stream_options") then
        body.stream_options = (instance.options or NONE).stream_options  -- stock code adds its own
    end
    if edits.rename then
        parameters.rename(body, edits.rename)
    end
    if instance._ceiling then
        parameters.lower(body, instance._ceiling)
    end
    return body, is_changed or is_shaped or target.converter or edits ~= NONE or instance._ceiling
end


local function describe(ctx, target, body)
    local var, adapter = ctx.var, target.adapter
    var.llm_stream = var.request_type == "ai_stream" and "true" or "false"
    var.llm_tool_count = type(body.tools) == "table" and #body.tools or 0
    local user = adapter.extract_end_user_id and adapter.extract_end_user_id(body)
    if user and not ctx.system_one.is_private then
        var.llm_end_user_id = user
    end
end


local function build(ctx, target, body, opts, tail)
    if not seams.hides_credentials(target.provider, ctx) then
        return nil, "this APISIX would forward the client's credentials to it"
    end
    local params, err, code = target.provider:build_request(ctx.system_one.route.conf, body, opts)
    if params and tail then
        params.path = params.path:gsub("/$", "") .. tail
    end
    return params, err, code
end


-- The parameters for the transport. Else nil, why, and 400 if that is the request's fault.
function _M.for_attempt(ctx, instance, target)
    local body = core.request.get_json_request_body_table()
    if not value.is_object(body) then
        return nil, "The request body must be a JSON object.", 400
    end
    ctx.ai_converter, ctx.ai_target_protocol = target.converter, target.protocol
    ctx.var.llm_request_body = body
    ctx.var.llm_model = instance.options and instance.options.model or body.model or ""

    local opts = provider_options(ctx, instance, target)
    local sent, is_changed = fitted(ctx, instance, target, clone(body), opts)
    if not sent then
        return nil, "The request could not be converted to " .. target.protocol .. ".", 400
    end
    describe(ctx, target, sent)
    sent = not is_changed and core.request.get_body() or sent
    return build(ctx, target, sent, opts, ctx.system_one.tail)
end


-- Likewise, for a call about a response that the instance has stored.
function _M.for_stored(ctx, instance, target, tail)
    local opts, args = provider_options(ctx, instance, target), core.request.get_uri_args(ctx)
    opts.client_method, opts.client_args = ngx.req.get_method(), {}
    for _, name in ipairs(generated.paths.stored_query) do
        opts.client_args[name] = args[name]
    end
    return build(ctx, target, "", opts, tail)
end


return _M

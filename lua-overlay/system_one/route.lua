-- All that can be worked out once for a route's configuration.
local core = require("apisix.core")
local protocols = require("apisix.plugins.ai-protocols")
local generated = require("system_one.generated")

local ipairs = ipairs
local ngx = ngx
local pairs = pairs
local require = require
local setmetatable = setmetatable
local tostring = tostring
local type = type

-- An endpoint with a path serves one protocol, which the path's end tells.
local PATH_ENDS = {
    completions = "openai-chat",
    responses = "openai-responses",
    messages = "anthropic-messages",
}

-- By configuration, then by route id, since a plugin config can serve many routes.
local compiled = setmetatable({}, {__mode = "k"})

local _M = {}


-- A copy whose empty lists encode as lists. In YAML they cannot be told from empty maps.
local function typed(value, schema)
    if type(value) ~= "table" or type(schema) ~= "table" then
        return value
    end
    local copy = {}
    for key, member in pairs(value) do
        copy[key] = typed(member, schema.items or (schema.properties or {})[key]
                                  or schema.additionalProperties)
    end
    return setmetatable(copy, schema.type == "array" and core.json.array_mt or nil)
end


-- The client protocols that APISIX can send to the instance, converted or not.
local function spoken(instance)
    local can = require("apisix.plugins.ai-providers." .. instance.provider).capabilities or {}
    local endpoint = instance.override and instance.override.endpoint or ""
    local only = PATH_ENDS[endpoint:match("^[^?]*"):match("//.*/([^/]+)/*$")]
    local list = setmetatable({"passthrough"}, core.json.array_mt)
    for _, protocol in ipairs(protocols.names()) do
        local _, target = protocols.find_converter(protocol, can)
        target = can[protocol] and protocol or target
        if target and target == (only or target) then
            core.table.insert(list, protocol)
        end
    end
    return list
end


local function forced_max_tokens(instance)
    local options = instance.options or {}
    local limit = core.table.try_read_attr(instance, "override", "llm_options", "max_tokens")
                  or options.max_tokens or options.max_completion_tokens
                  or options.max_output_tokens
    return type(limit) == "number" and limit % 1 == 0 and limit or nil
end


-- An allow-list: no instance's address or key goes to the runner.
local function router_conf(conf, id)
    local instances = setmetatable({}, core.json.array_mt)
    for i, instance in ipairs(conf.instances) do
        instances[i] = {
            name = instance.name,
            weight = instance.weight,
            protocols = spoken(instance),
            max_tokens = forced_max_tokens(instance),
        }
        for field, schema in pairs(generated.instance.properties) do
            instances[i][field] = typed(instance[field], schema)
        end
    end
    return {
        route = id,
        system_one_opts = typed(conf.system_one_opts, generated.options),
        instances = instances,
    }
end


-- What the stock code gets. It would split instances of different priorities between pickers,
-- and check rate limits a second time.
local function stock_conf(conf, version)
    local copy = core.table.clone(conf)
    copy.fallback_strategy = nil
    copy._version = version  -- else it is computed from a dump of the keys, which is logged
    copy.instances = {}
    for i, instance in ipairs(conf.instances) do
        instance = core.table.clone(instance)
        instance.priority = 0
        if instance.override and instance.override.endpoint then
            -- "https://host/" names no path, as on the other gateways.
            instance.override = core.table.clone(instance.override)
            instance.override.endpoint = instance.override.endpoint:gsub("^(%a+://[^/]+)/$", "%1")
        end
        copy.instances[i] = instance
    end
    return copy
end


local function compile(conf, id)
    local for_router = router_conf(conf, id)
    local json = core.json.canonical_encode(for_router)
    local digest = ngx.md5(json)
    local parent = conf._meta and conf._meta.parent or {}
    local route = {
        id = id,
        opts = conf.system_one_opts,
        timeout = conf.system_one_opts.timeout or generated.default_timeout,
        router_conf = for_router,
        json = json,
        digest = digest,
        conf = stock_conf(conf, digest .. tostring(parent.resource_key)
                                .. tostring(parent.resource_version)),
        retry = {
            fallback_strategy = conf.fallback_strategy,
            fallback_http_statuses = conf.fallback_http_statuses,
            max_retries = conf.max_retries,
            retry_on_failure_within_ms = conf.retry_on_failure_within_ms,
        },
        conf_of = {},  -- by name: the conf with that one instance, for which no picker is asked
    }
    for _, instance in ipairs(route.conf.instances) do
        local alone = core.table.clone(route.conf)
        alone.instances = {instance}
        route.conf_of[instance.name] = alone
        route.has_checks = route.has_checks or instance.checks ~= nil
    end
    return route
end


function _M.get(conf, ctx)
    local by_id = compiled[conf]
    if not by_id then
        by_id = {}
        compiled[conf] = by_id
    end
    local id = ctx.route_id or ""
    if not by_id[id] then
        by_id[id] = compile(conf, tostring(id))
    end
    return by_id[id]
end


return _M

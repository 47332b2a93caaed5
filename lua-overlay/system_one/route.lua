-- All that can be worked out once for a route's configuration.
local core = require("apisix.core")
local protocols = require("apisix.plugins.ai-protocols")
local generated = require("system_one.generated")
local outgoing = require("system_one.outgoing")
local parameters = require("system_one.parameters")
local retirement = require("system_one.retirement")

local ipairs = ipairs
local ngx = ngx
local pairs = pairs
local setmetatable = setmetatable
local tostring = tostring
local type = type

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


-- The client protocols that APISIX can send to the instance, converted or not. An endpoint that
-- has a path serves one protocol, and the path's last part tells which.
local function spoken(instance)
    local endpoint = instance.override and instance.override.endpoint or ""
    local only = generated.paths.ends[endpoint:match("^[^?]*"):match("//.*/([^/]+)/*$")]
    local list = setmetatable({"passthrough"}, core.json.array_mt)
    for _, protocol in ipairs(protocols.names()) do
        local target = protocol ~= "passthrough" and outgoing.target(instance, protocol)
        if target and target.protocol == (only or target.protocol) then
            core.table.insert(list, protocol)
        end
    end
    return list
end


-- An allow-list: no instance's address or key goes to the runner.
local function router_conf(conf, id)
    local instances = setmetatable({}, core.json.array_mt)
    for i, instance in ipairs(conf.instances) do
        instances[i] = {
            name = instance.name,
            weight = instance.weight,
            protocols = spoken(instance),
            max_tokens = parameters.forced_max_tokens(instance),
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


local function digest_of(conf, id)
    local for_router = router_conf(conf, id)
    local json = core.json.canonical_encode(for_router)
    return ngx.md5(json), json, for_router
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
        instance.priority, instance._ceiling = 0, parameters.ceiling(instance)
        if instance.override and instance.override.endpoint then
            -- "https://host/" names no path, as on the other gateways.
            instance.override = core.table.clone(instance.override)
            instance.override.endpoint = instance.override.endpoint:gsub("^(%a+://[^/]+)/$", "%1")
        end
        copy.instances[i] = instance
    end
    return copy
end


-- A variable that stands for a header also gets that header's name.
local function variable(route, name)
    local header = name:lower():match("^http_(.+)")
    route.reads_headers = route.reads_headers or header ~= nil
    return {name = name, header = header and header:gsub("_", "-")}
end


local function compile(conf, id)
    local digest, json, for_router = digest_of(conf, id)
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
        instances = {},  -- by name, like the next two
        windows = {},
        rule_variables = {},
    }
    for _, instance in ipairs(route.conf.instances) do
        route.instances[instance.name] = instance
        route.windows[instance.name] = (instance.capabilities or {}).context_window
        route.has_checks = route.has_checks or instance.checks ~= nil
    end

    route.tier_variable = route.opts.tier_variable and variable(route, route.opts.tier_variable)
    for _, rule in ipairs(route.opts.rules or {}) do
        if rule.when.variable then
            route.rule_variables[rule.when.variable] = variable(route, rule.when.variable)
        end
        route.has_private_rule = route.has_private_rule or rule.private
    end
    return route
end


function _M.is_ours(conf)
    return type(conf.balancer) == "table" and conf.balancer.algorithm == "system_one"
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
        retirement.watch(by_id[id], digest_of)
    end
    return by_id[id]
end


return _M

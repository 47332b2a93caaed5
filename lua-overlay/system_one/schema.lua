-- Adds system_one to the stock schema, and checks a system_one route.
local core = require("apisix.core")
local consistency = require("system_one.consistency")
local generated = require("system_one.generated")
local seams = require("system_one.seams")

local ipairs = ipairs
local pairs = pairs
local pcall = pcall
local tostring = tostring
local type = type

local _M = {}


local function add_once(list, value)
    if not core.table.array_find(list, value) then
        core.table.insert(list, value)
    end
end


-- The schema outlives a plugin reload, and a field listed twice would be encrypted twice.
function _M.extend(schema)
    add_once(schema.properties.balancer.properties.algorithm.enum, "system_one")
    schema.properties.system_one_opts = generated.options
    for _, path in ipairs(generated.secrets) do
        add_once(schema.encrypt_fields, "system_one_opts." .. path)
        add_once(schema.encrypt_fields, "system_one_opts.variants." .. path)
    end
end


-- Stock APISIX ignores what it does not know. Its own additions begin with an underscore.
local function unknown_field(path, value, schema, added)
    for key in pairs(value or {}) do
        key = tostring(key)
        if not (schema.properties[key] or added and added[key] or key:sub(1, 1) == "_") then
            return path .. key .. ": unknown field"
        end
    end
end


local function fault(schema, conf)
    local fields = schema.properties
    local err = unknown_field("", conf, schema, generated.plugin.properties)
                or unknown_field("balancer.", conf.balancer, fields.balancer)
    if err then
        return err
    end
    if not conf.system_one_opts then
        return "system_one_opts: is required when balancer.algorithm is system_one"
    end
    local is_valid, plugin_err = core.schema.check(generated.plugin, conf)
    if not is_valid then
        return plugin_err
    end

    local stock_instance = fields.instances.items
    for i, instance in ipairs(conf.instances) do
        local path = "instances[" .. i - 1 .. "]"
        err = unknown_field(path .. ".", instance, stock_instance, generated.instance.properties)
              or unknown_field(path .. ".override.", instance.override,
                               stock_instance.properties.override)
        if err then
            return err
        end
        local ok, schema_err = core.schema.check(generated.instance, instance)
        if not ok then
            return path .. ": " .. schema_err
        end
    end

    -- APISIX lets a secret reference stand for a value of any type.
    local ran, found = pcall(consistency.fault, conf.system_one_opts, conf.instances)
    return not ran and "system_one_opts: $ENV:// and $secret:// can stand only for text" or found
end


local function secrets_fault(opts, schema_type)
    for _, variant in ipairs(opts.variants or {}) do
        for _, path in ipairs(generated.secrets) do
            local found = variant
            for name in path:gmatch("[^.]+") do
                found = type(found) == "table" and found[name]
            end
            if found and not seams.encrypts_in_lists(schema_type) then
                return "system_one_opts.variants: this APISIX would store their keys unencrypted"
            end
        end
    end
end


function _M.check(stock, conf, schema_type)
    -- Relaxing `required` in the schema would change the other algorithms too.
    for _, instance in ipairs(type(conf.instances) == "table" and conf.instances or {}) do
        if type(instance) == "table" then
            instance.weight = instance.weight == nil and 1 or instance.weight
            instance.auth = instance.auth == nil and {} or instance.auth
        end
    end

    local ok, err = stock.check_schema(conf, schema_type)
    if ok then
        err = fault(stock.schema, conf) or secrets_fault(conf.system_one_opts, schema_type)
    end
    return not err, err
end


return _M

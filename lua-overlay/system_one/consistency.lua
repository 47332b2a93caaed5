-- The checks that JSON Schema cannot express, so that the Admin API rejects what the runner
-- would. The route's Python model is the authority; t/cases/bad_routes.json tests both.
local re2 = require("system_one.re2")

local ipairs = ipairs
local next = next
local pairs = pairs
local tonumber = tonumber

local OPTS = "system_one_opts"
local MAX_OPTIONS = 255

local _M = {}


local function item(path, i)
    return path .. "[" .. i - 1 .. "]"
end


-- A secret reference has no authority, and passes.
local function endpoint_fault(path, conf)
    local authority = (conf.endpoint or ""):match("^https?://([^/?]*)")
    if not authority then
        return nil
    end
    local address = authority:match("[^@]*$")
    local port = address:match("^%[[%x:.]+%](.*)") or address:match("^[^:%[%]]+(.*)")
    local digits = port and (port == "" and "" or port:match("^:(%d*)$"))
    return (not digits or (tonumber(digits) or 0) > 65535)
           and path .. ".endpoint: has no valid host and port"
end


local function embeddings_fault(path, conf)
    if conf.provider == "local" then
        if conf.endpoint or conf.auth then
            return path .. (conf.endpoint and ".endpoint" or ".auth")
                   .. ": does not apply to the local provider"
        end
    elseif conf.provider == "openai" then
        return not conf.model and path .. ".model: is required for the openai provider"
    elseif not (conf.endpoint or ""):find("^https?://[^/?]+/+[^/?]")
           and not (conf.endpoint or ""):find("^%$") then
        return path .. ".endpoint: must be the deployment's full URL for azure-openai"
    end
end


local function ranker_fault(path, opts)
    return opts.endpoint and not opts.model and path .. ".model: is required with endpoint"
           or opts.auth and not opts.endpoint and path .. ".auth: needs endpoint"
           or endpoint_fault(path, opts)
           or opts.embeddings and (endpoint_fault(path .. ".embeddings", opts.embeddings)
                                   or embeddings_fault(path .. ".embeddings", opts.embeddings))
end


local function options_fault(opts)
    if not (opts.endpoint or opts.embeddings) then
        return OPTS .. ": needs a ranker: set endpoint, embeddings or both"
    end
    if opts.model and not opts.endpoint then
        return OPTS .. ".model: needs endpoint; did you mean embeddings.model?"
    end
    local has_tiers = next(opts.tiers or {}) ~= nil
    for _, field in ipairs({"tier_variable", "default_tier"}) do
        if has_tiers ~= (opts[field] ~= nil) then
            return OPTS .. "." .. field .. (has_tiers and ": is required with" or ": needs")
                   .. " tiers"
        end
    end
    if has_tiers and not opts.tiers[opts.default_tier] then
        return OPTS .. ".default_tier: names unknown tier '" .. opts.default_tier .. "'"
    end
    return ranker_fault(OPTS, opts)
end


local function unknown(path, name, names)
    return not names[name] and path .. ": names unknown instance '" .. name .. "'"
end


local function variants_fault(opts, names)
    local taken, served = {default = true}, 0
    for i, variant in ipairs(opts.variants or {}) do
        local path = item(OPTS .. ".variants", i)
        served = served + (not variant.shadow and variant.share or 0)
        local has_endpoint = variant.endpoint or opts.endpoint and not variant.embeddings
        local err = taken[variant.name] and path .. ".name: '" .. variant.name .. "' is taken"
            or not (variant.share or variant.shadow)
               and path .. ".share: is required unless shadow is true"
            or served > 1 + 1e-9 and path .. ".share: takes the shares above 1 (100%)"
            or variant.model and not has_endpoint and path .. ".model: needs endpoint"
            or ranker_fault(path, variant)
        for _, field in ipairs({"descriptions", "examples"}) do
            for name in pairs(variant[field] or {}) do
                err = err or unknown(path .. "." .. field .. "." .. name, name, names)
            end
        end
        if err then
            return err
        end
        taken[variant.name] = true
    end
end


local function when_fault(path, when)
    local pattern_fault = when.text and re2.fault(when.text)
    return pattern_fault and path .. ".text: is not an RE2 pattern: " .. pattern_fault
           or (when.variable == nil) ~= (when.equals == nil)
              and path .. ".equals: and variable must be given together"
           or next(when) == nil and path .. ": needs a condition"
end


local function rules_fault(opts, names)
    local taken = {}
    for i, rule in ipairs(opts.rules or {}) do
        local path = item(OPTS .. ".rules", i)
        local err = taken[rule.name] and path .. ".name: '" .. rule.name .. "' is taken"
            or when_fault(path .. ".when", rule.when)
            or not (rule.only or rule.prefer or rule.private)
               and path .. ": needs only, prefer or private"
            or rule.prefer and unknown(path .. ".prefer", rule.prefer, names)
        for j, name in ipairs(rule.only or {}) do
            err = err or unknown(item(path .. ".only", j), name, names)
        end
        if err then
            return err
        end
        taken[rule.name] = true
    end
end


local function aliases_fault(instances, names)
    for i, instance in ipairs(instances) do
        for j, alias in ipairs(instance.aliases or {}) do
            if alias == "auto" or names[alias] and alias ~= instance.name then
                return item(item("instances", i) .. ".aliases", j) .. ": '" .. alias .. "' is taken"
            end
        end
    end
end


local function lists_fault(opts, names)
    for _, field in ipairs({"groups", "tiers"}) do
        for key, holder in pairs(opts[field] or {}) do
            for i, name in ipairs(holder.instances) do
                local path = item(OPTS .. "." .. field .. "." .. key .. ".instances", i)
                if not names[name] then
                    return unknown(path, name, names)
                end
            end
        end
    end
end


local function groups_fault(opts, instances)
    local groups, grouped, options = opts.groups or {}, {}, 0
    for key, group in pairs(groups) do
        options = options + 1
        for i, name in ipairs(group.instances) do
            if grouped[name] then
                return item(OPTS .. ".groups." .. key .. ".instances", i)
                       .. ": '" .. name .. "' is in a group already"
            end
            grouped[name] = true
        end
    end
    local described = {}
    for _, instance in ipairs(instances) do
        if not grouped[instance.name] then
            if groups[instance.name] then
                return OPTS .. ".groups." .. instance.name
                       .. ": has the name of an instance that is in no group"
            end
            options = options + (described[instance.description] and 0 or 1)
            described[instance.description] = true
        end
    end
    return opts.endpoint and options > MAX_OPTIONS
           and "instances: System One takes at most 255 options; put instances in groups"
end


local function weighs_cost(terms)
    return (terms.cost_preference or 0) > 0 or terms.max_cost ~= nil
end


local function prices_fault(opts, instances)
    local everywhere, weighed = weighs_cost(opts), {}
    for _, variant in ipairs(opts.variants or {}) do
        everywhere = everywhere or weighs_cost(variant)
    end
    for _, tier in pairs(opts.tiers or {}) do
        for _, name in ipairs(tier.instances) do
            weighed[name] = weighed[name] or weighs_cost(tier)
        end
    end
    for i, instance in ipairs(instances) do
        if not instance.price and (everywhere or weighed[instance.name]) then
            return item("instances", i) .. ".price: is required with cost_preference or max_cost"
        end
    end
end


local function graded_fault(path, quality, embeddings, instances)
    if not embeddings then
        return path .. ": needs embeddings"
    end
    local identity = embeddings.provider .. (embeddings.model and ":" .. embeddings.model or "")
    if quality.embeddings ~= identity then
        return path .. ": was learned with another embedding model; run `apisixctl tune` again"
    end
    local graded, is_any_left = {}, false
    for _, instance in ipairs(quality.instances) do
        graded[instance.name] = true
    end
    for i, instance in ipairs(instances) do
        if graded[instance.name] and not instance.price then
            return item("instances", i) .. ".price: is required with quality"
        end
        is_any_left = is_any_left or graded[instance.name]
    end
    return not is_any_left and path .. ".instances: names none of the route's instances"
end


local function policy_fault(path, policy, opts, instances)
    if policy.quality then
        return graded_fault(path .. ".quality", policy.quality,
                            policy.embeddings or opts.embeddings, instances)
    end
    return policy.keep_quality and (not opts.quality or policy.endpoint or policy.embeddings)
           and path .. ".keep_quality: needs quality"
end


local function quality_fault(opts, instances)
    local err, has_quality = policy_fault(OPTS, opts, opts, instances), opts.quality
    for i, variant in ipairs(opts.variants or {}) do
        err = err or policy_fault(item(OPTS .. ".variants", i), variant, opts, instances)
        has_quality = has_quality or variant.quality
    end
    for name, tier in pairs(opts.tiers or {}) do
        err = err or tier.keep_quality and not has_quality
                     and OPTS .. ".tiers." .. name .. ".keep_quality: needs quality"
    end
    return err
end


-- The first fault, as "field: what is wrong"; nil if there is none.
function _M.fault(opts, instances)
    local names = {}
    for i, instance in ipairs(instances) do
        if names[instance.name] then
            return item("instances", i) .. ".name: duplicate name '" .. instance.name .. "'"
        end
        if not instance.description:find("%S") then
            return item("instances", i) .. ".description: is blank"
        end
        names[instance.name] = true
    end
    return options_fault(opts)
           or opts.fallback and unknown(OPTS .. ".fallback", opts.fallback, names)
           or lists_fault(opts, names)
           or aliases_fault(instances, names)
           or rules_fault(opts, names)
           or variants_fault(opts, names)
           or groups_fault(opts, instances)
           or prices_fault(opts, instances)
           or quality_fault(opts, instances)
           or nil
end


return _M

-- Tells the runner which configurations are no longer used, so that it can free their rankers
-- and metrics. APISIX has no event for a changed or deleted route, so a timer looks.
local core = require("apisix.core")
local resource = require("apisix.resource")
local runner = require("system_one.runner")

local ngx = ngx
local pairs = pairs
local pcall = pcall

local SWEEP_SECONDS = 5

local watched = {}  -- by digest, then by the resource that holds the plugin
local is_started, is_sweeping = false, false

local _M = {}


local function stored_conf(key)
    return core.table.try_read_attr(resource.fetch_latest_conf(key) or {},
                                    "value", "plugins", "ai-proxy-multi")
end


local function version_of(conf)
    return core.table.try_read_attr(conf, "_meta", "parent", "resource_version")
end


-- A change that the runner does not see, such as a new address, keeps the configuration in use.
-- Stored configurations are compared, since the one in use has its secrets resolved.
local function is_in_use(key, entry)
    local conf = resource.fetch_latest_conf(entry.route_key) and stored_conf(key)
    if not conf or conf == entry.conf then
        return conf ~= nil
    end
    local ok, digest = pcall(entry.digest_of, conf, entry.id)
    if ok and entry.conf and digest == entry.digest_of(entry.conf, entry.id) then
        entry.conf = conf
        return true
    end
    return false
end


local function retire_unused()
    local unused = {}
    for digest, entries in pairs(watched) do
        local is_used = false
        for key, entry in pairs(entries) do
            entries[key] = is_in_use(key, entry) and entry or nil
            is_used = is_used or entries[key] ~= nil
        end
        if not is_used then
            watched[digest], unused[#unused + 1] = nil, digest
        end
    end
    if unused[1] and not runner.ping() then
        for i = 1, #unused do
            if not watched[unused[i]] then
                runner.retire(unused[i])
            end
        end
    end
end


local function sweep(is_exiting)
    if is_exiting or is_sweeping then
        return
    end
    is_sweeping = true
    local ok, err = pcall(retire_unused)
    is_sweeping = false
    if not ok then
        core.log.error("system_one: cannot retire old routes: ", err)
    end
end


-- `digest_of(conf, id)` says what the runner would know a configuration by.
function _M.watch(route, digest_of)
    local key = core.table.try_read_attr(route.conf, "_meta", "parent", "resource_key")
    local conf = key and stored_conf(key)
    if not conf then
        return  -- APISIX cannot look this kind of resource up
    end
    watched[route.digest] = watched[route.digest] or {}
    watched[route.digest][key] = {
        id = route.id,
        route_key = route.id ~= "" and key:gsub("/[^/]+/[^/]+$", "") .. "/routes/" .. route.id
                    or key,
        conf = version_of(conf) == version_of(route.conf) and conf or nil,
        digest_of = digest_of,
    }
    is_started = is_started or ngx.timer.every(SWEEP_SECONDS, sweep)
end


return _M

-- How run-time trouble shows: a few log lines for a whole outage, and a counter in APISIX's own
-- Prometheus metrics, which is there when the runner's are not.
local core = require("apisix.core")
local exporter = require("apisix.plugins.prometheus.exporter")
local lrucache = require("resty.lrucache")

local ngx = ngx
local setmetatable = setmetatable

local QUIET_SECONDS = 30

local recent = lrucache.new(1024)
local counters = setmetatable({}, {__mode = "k"})  -- a plugin reload can replace the registry

local _M = {}


-- Logs `what` when it starts, then once an interval. `detail` may differ each time.
function _M.warn(route_id, what, detail)
    local key, now = route_id .. "\0" .. what, ngx.now()
    local last = recent:get(key)
    if last and now < last.quiet_until then
        last.skipped = last.skipped + 1
        return
    end
    recent:set(key, {quiet_until = now + QUIET_SECONDS, skipped = 0})
    core.log.warn("system_one: route ", route_id, ": ", what, detail,
                  last and last.skipped > 0 and " (and " .. last.skipped .. " more times)" or "")
end


function _M.count_fail_open(route_id)
    local registry = exporter.get_prometheus()
    if not registry then
        return
    end
    if counters[registry] == nil then
        counters[registry] = registry:counter("system_one_runner_unavailable_total",
            "Requests that failed open because the runner gave no plan", {"route"}) or false
    end
    if counters[registry] then
        counters[registry]:inc(1, {route_id})
    end
end


return _M

-- After the service has had its turn: takes its plan, or else the offline one, and puts the
-- instances that are up in the order of their attempts.
-- luacheck: globals envoy_on_request

local settings, messages, walk = ...

local HEALTH_CACHE_MS = 250
local HEALTH_CALL_MS = 1000

local health = {}  -- by instance; each worker thread has its own


local function is_up(handle, name)
    local path = settings.health_paths[name]
    if not path then
        return true
    end
    local now, known = handle:timestamp(), health[name]
    if not known or math.abs(now - known.at) > HEALTH_CACHE_MS then
        -- Lua cannot see a cluster's health, but a health_check filter can. This stays in Envoy.
        local answer = handle:httpCall(settings.health_cluster, {
            [":method"] = "GET", [":path"] = path, [":authority"] = settings.health_cluster,
        }, "", HEALTH_CALL_MS)
        known = {at = now, up = answer[":status"] == "200"}
        health[name] = known
    end
    return known.up
end


-- The service may have read another version of the route. It never widens what this one allows.
local function narrowed(handle, plan, allowed)
    local function known(names)
        local kept = {}
        for _, name in ipairs(names or {}) do
            if allowed[name] then
                kept[#kept + 1] = name
            else
                handle:logWarn("the service plans " .. name .. ", which this bootstrap does not "
                               .. "allow here; render it again from the service's route file")
            end
        end
        return kept
    end
    local instances, reserves = known(plan.instances), known(plan.reserves)
    if #instances + #reserves > 0 then
        return {instances = instances, reserves = reserves, spill = plan.spill}
    end
end


function envoy_on_request(handle)
    local body = handle:body()  -- ext_proc holds the body back until it has a plan or gives up
    local size = body and body:length() or 0
    if size == 0 or size > settings.max_body_bytes then
        return messages.respond(handle, size == 0 and settings.empty or settings.too_large)
    end

    local state = handle:streamInfo():dynamicMetadata():get(settings.namespace)
    local offline = settings.offline[state.tier][state.endpoint]
    local plan = state.plan and narrowed(handle, state.plan, offline.allowed)
    if not plan and offline.refusal then
        return messages.respond(handle, offline.refusal)
    end
    local order = walk.order(plan or offline, function(name) return is_up(handle, name) end)

    local metadata = handle:streamInfo():dynamicMetadata()
    metadata:set(settings.namespace, "order", order)
    metadata:set(settings.namespace, "offline", not plan)
end

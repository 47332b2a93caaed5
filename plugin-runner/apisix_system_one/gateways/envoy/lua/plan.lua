-- After the service has had its turn, this takes its plan, or else the offline one, and keeps the
-- instances that the bootstrap allows and that are up.
-- luacheck: globals envoy_on_request

local settings, messages, json, offline, walk = ...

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


-- The offline plan under the restrictions that the service has not checked, or nil and a refusal.
-- The service may be down, or may have read another version of the route.
local function own_plan(state, body)
    local tables, checked = settings.offline, state.plan and state.plan.checked or {}
    if state.kind == "stored" then
        return offline.plan(tables, state.tier, settings.stored_protocol, {})
    end
    local rules, names, model, size = {}, {}, nil, nil
    for _, place in ipairs(state.rules) do
        local rule = tables.rules[place]
        if not checked[rule.digest] then
            rules[#rules + 1], names[#names + 1] = rule, rule.name
        end
    end
    state.assumed = names[1] and table.concat(names, ",")

    local reads_model = tables.pinning and not checked[tables.pinning]
    if reads_model or not state.plan then
        local text = body:getBytes(0, body:length())
        local excess = json.excess(text, settings.limits)
        if excess then
            return nil, settings.too_complex[excess]
        end
        local reads_size = not state.plan and tables.max_costs[state.tier]
        local _, found = json.split((reads_model or reads_size) and text or "{}", tables.fields)
        found = found or {}
        model = reads_model and found.model and (json.string(found.model) or true)  -- no name
        size = reads_size and offline.size_of(tables.unread, text, found)
    end
    return offline.plan(tables, state.tier, state.kind, rules, model, size)
end


local function narrowed(handle, plan, allowed)
    return walk.where(plan, function(name)
        if not allowed[name] then
            handle:logWarn("the service plans " .. name .. ", which this bootstrap does not "
                           .. "allow here; render it again from the service's route file")
        end
        return allowed[name]
    end)
end


local function refusal(state, body)
    local size = body and body:length() or 0
    if size == 0 and not settings.bodiless[state.kind] then
        return settings.empty
    end
    if size > settings.max_body_bytes then
        return settings.too_large
    end
    if not (settings.offline.speakers[state.kind] or state.kind == "stored" and state.plan) then
        return state.reply or settings.no_service
    end
end


function envoy_on_request(handle)
    local body = handle:body()  -- ext_proc holds the body back until it has a plan or gives up
    local state = handle:streamInfo():dynamicMetadata():get(settings.namespace)
    local refused = refusal(state, body)
    if refused then
        return messages.respond(handle, refused)
    end

    local own, own_refusal = own_plan(state, body)
    local given = state.plan
    local plan = own and given and narrowed(handle, given, own.allowed)
    local debug = {}
    if settings.debugging and not plan then
        debug[settings.reason_header] = settings.offline_reason
        debug[settings.rules_header] = state.assumed
    end
    if not own or not plan and given and given.is_restricted then
        return messages.respond(handle, own_refusal or settings.out_of_step, debug)
    end

    local course = walk.usable(plan or own, function(name) return is_up(handle, name) end)
    local source = plan and given or own
    course.is_sealed, course.foreign = source.is_sealed, source.foreign
    course.is_judged, course.headers = source.is_judged, debug

    local metadata = handle:streamInfo():dynamicMetadata()
    metadata:set(settings.namespace, "course", course)
    metadata:set(settings.namespace, "next", walk.first(course))
end

-- The first filter that a client meets. It answers what needs no router, tells the service about
-- the request, and lets only known headers go further.
-- luacheck: globals envoy_on_request

local settings, messages, offline = ...


-- Returns the endpoint, and the id in its path if it has one.
local function endpoint_of(path)
    local exact = settings.endpoints[path]
    if exact then
        return exact, exact.id
    end
    for _, endpoint in ipairs(settings.patterns) do
        local id = path:match(endpoint.pattern)
        if id then
            return endpoint, id
        end
    end
end


local function refusal(headers, endpoint)
    if not endpoint then
        return settings.not_found
    end
    if not endpoint.methods[headers:get(":method")] then
        return endpoint.wrong_method
    end
    -- A page on any site can make a browser post a form to localhost, but not JSON.
    local content_type = (headers:get("content-type") or ""):lower():match("^[^; ]*")
    if endpoint.has_body and headers:get("origin") and content_type ~= "application/json" then
        return settings.not_json
    end
    if (headers:get("content-encoding") or "identity"):lower() ~= "identity" then
        return settings.compressed
    end
    if tonumber(headers:get("content-length") or 0) > settings.max_body_bytes then
        return settings.too_large
    end
end


local function stored_query(query)
    local kept = {}
    for pair in query:gmatch("[^&]+") do
        local name, value = pair:gsub("+", " "):match("^([^=]*)=?(.*)")
        name, value = messages.decoded(name), messages.decoded(value)
        if settings.stored_query[name] then
            kept[#kept + 1] = messages.encoded(name) .. "=" .. messages.encoded(value)
        end
    end
    return kept[1] and table.concat(kept, "&")
end


-- What the later filters and the service need to know of the headers. See contract.py.
local function state_of(headers)
    local tier = settings.tier_header and headers:get(settings.tier_header)
    local state = {
        tier = settings.models[tier] and tier or settings.default_tier,
        restrictions = settings.restrictions, headers = {}, rules = {}, private = {},
    }
    for name, is_variable in pairs(settings.read_headers) do
        local value = headers:get(name) or is_variable and ""
        state.headers[name] = value and messages.encoded(value) or nil
    end
    local is_by_variable = false
    for place, rule in ipairs(settings.rules) do
        if offline.variable_holds(rule, rule.header and headers:get(rule.header)) then
            state.rules[#state.rules + 1] = place
            state.private[#state.private + 1] = rule.private and rule.digest or nil
            is_by_variable = is_by_variable or rule.header and rule.only
        end
    end
    return state, is_by_variable
end


function envoy_on_request(handle)
    local headers = handle:headers()
    local path, query = (headers:get(":path") or ""):match("^([^?]*)%??(.*)")
    local endpoint, id = endpoint_of(messages.decoded(path))
    local refused = refusal(headers, endpoint)
    if refused then
        return messages.respond(handle, refused)
    end

    local state, is_narrowed = state_of(headers)
    state.kind, state.tail, state.id = endpoint.kind, endpoint.tail, id and messages.encoded(id)
    if endpoint.kind == "models" then
        local models = settings.models[state.tier]
        state.reply = id and (models.each[id] or settings.unknown_model) or models.all
        if not is_narrowed then
            return messages.respond(handle, state.reply)
        end
    elseif endpoint.kind == "stored" then
        state.query = stored_query(query)
    elseif endpoint.is_for_any_service and not state.private[1] then
        state.endpoint = endpoint.kind
    end

    local metadata = handle:streamInfo():dynamicMetadata()
    for key, value in pairs(state) do
        metadata:set(settings.namespace, key, value)
    end
    messages.keep_only(headers, settings.forwarded)
    if not endpoint.has_body then
        headers:replace(settings.bodiless_header, "1")
    end
end

-- The first filter that a client meets. It answers what needs no router, tells the service the
-- endpoint and the tier, and lets only known headers go further.
-- luacheck: globals envoy_on_request

local settings, messages = ...


local function refusal(headers, endpoint)
    if not endpoint then
        return settings.not_found
    end
    if headers:get(":method") ~= endpoint.method then
        return endpoint.wrong_method
    end
    -- A browser sends any site's form to localhost unasked. For JSON it asks first.
    local content_type = (headers:get("content-type") or ""):lower():match("^[^; ]*")
    if endpoint.method == "POST" and headers:get("origin")
       and content_type ~= "application/json" then
        return settings.not_json
    end
    if (headers:get("content-encoding") or "identity"):lower() ~= "identity" then
        return settings.compressed
    end
    if tonumber(headers:get("content-length") or 0) > settings.max_body_bytes then
        return settings.too_large
    end
end


function envoy_on_request(handle)
    local headers = handle:headers()
    local endpoint = settings.endpoints[(headers:get(":path") or ""):match("^[^?]*")]
    local refused = refusal(headers, endpoint)
    if refused then
        return messages.respond(handle, refused)
    end

    local tier = settings.tier_header and headers:get(settings.tier_header)
    if not settings.models[tier] then
        tier = settings.default_tier
    end
    if endpoint.method == "GET" then
        return messages.respond(handle, settings.models[tier])
    end

    local metadata = handle:streamInfo():dynamicMetadata()
    metadata:set(settings.namespace, "endpoint", endpoint.name)
    metadata:set(settings.namespace, "tier", tier)
    messages.keep_only(headers, settings.forwarded)
end

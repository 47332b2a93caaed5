-- An upstream filter, so it runs once for each of the router's attempts. It names the attempt's
-- instance, notes the result, and marks the response if the router should go on.
-- luacheck: globals envoy_on_request envoy_on_response

local settings, walk = ...


function envoy_on_request(handle)
    local metadata = handle:streamInfo():dynamicMetadata()
    local state = metadata:get(settings.namespace)
    metadata:set(settings.namespace, "started", handle:timestamp())
    local headers = handle:headers()
    headers:replace(settings.route_header, state.order[#(state.attempts or {}) + 1])
    headers:replace(settings.protocol_header, state.endpoint)
end


local function printable(value)
    return value and value:match("^[ -~]*$")
end


function envoy_on_response(handle)
    local metadata = handle:streamInfo():dynamicMetadata()
    local state, headers = metadata:get(settings.namespace), handle:headers()
    local attempts = state.attempts or {}
    local attempt = {
        instance = state.order[#attempts + 1],
        status = tonumber(headers:get(":status")),
        ms = handle:timestamp() - state.started,
        retry_after = printable(headers:get("retry-after")),
        retry_after_ms = printable(headers:get("retry-after-ms")),
    }
    attempts[#attempts + 1] = attempt
    metadata:set(settings.namespace, "attempts", attempts)

    if #attempts < #state.order
       and walk.may_retry(settings.rules, attempt.status, #attempts - 1, attempt.ms) then
        headers:replace(settings.retry_header, "1")
    elseif settings.debugging then
        headers:replace(settings.picked_header, attempt.instance)
        if state.offline then
            headers:replace(settings.reason_header, settings.offline_reason)
        end
    end
end

-- Each attempt is a new request to the inner listener, with the client's own body. This shapes
-- that body for the instance. The path that it then sets picks the route with the instance's
-- address and keys, so a body that was not shaped goes nowhere.
-- luacheck: globals envoy_on_request envoy_on_response

local settings, messages, json = ...


function envoy_on_request(handle)
    local body = handle:body()
    local headers = handle:headers()
    local instance = settings.targets[headers:get(settings.route_header)]
    local target = instance[headers:get(settings.protocol_header)]
    local text, had = json.changed(body:getBytes(0, body:length()), target.changes)
    if not text then
        return messages.respond(handle, settings.not_an_object)
    end
    body:setBytes(text)
    headers:replace("content-length", #text)
    if settings.max_stream_ms and had.stream == "true" then
        headers:replace("x-envoy-upstream-rq-timeout-ms", settings.max_stream_ms)
    end
    headers:replace(":path", target.path)
end


function envoy_on_response(handle)
    local headers = handle:headers()
    messages.keep_only(headers, settings.returned)
    if (headers:get("content-type") or ""):find("^text/event%-stream") then
        headers:replace("cache-control", "no-cache")
        headers:replace("x-accel-buffering", "no")
    end
end

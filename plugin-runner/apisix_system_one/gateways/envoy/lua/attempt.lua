-- Each attempt is a new request to the inner listener, with the client's own body. This shapes
-- that body for the instance. The path that it then sets picks the route with the instance's
-- address and keys, so a body that was not shaped goes nowhere.
-- luacheck: globals envoy_on_request envoy_on_response

local settings, messages, body_changes, sealed = ...
local names = settings.headers

local TIMER_SLACK_MS = 5  -- by which Envoy's timer may be ahead of `timestamp`


local function limit_stream(handle)
    local headers, judge = handle:headers(), {streams = true}
    if settings.max_stream_ms then
        headers:replace("x-envoy-upstream-rq-timeout-ms", settings.max_stream_ms)
    end
    if settings.first_token_ms then  -- Envoy times the headers, and the service the rest
        headers:replace("x-envoy-upstream-rq-per-try-timeout-ms", settings.first_token_ms)
        judge.deadline = handle:timestamp() + settings.first_token_ms
    end
    return judge
end


function envoy_on_request(handle)
    local body = handle:body()
    local headers = handle:headers()
    local tail, query = headers:get(names.tail), headers:get(names.query)
    local target = settings.targets[headers:get(names.route)][headers:get(names.protocol)]
    target = tail and target.below or target

    local text, had = "", {}
    if target.changes then
        text = body:getBytes(0, body:length())
        local up_to = headers:get(names.sealed)
        if up_to then
            text = sealed.without(text, messages.decoded(up_to:sub(2)), settings.shapes)
        end
        text, had = body_changes.changed(text, target.changes)
        if not text then
            return messages.respond(handle, settings.not_an_object)
        end
    end
    if body then
        body:setBytes(text)
        headers:replace("content-length", #text)
    end
    local judge = had.stream == "true" and limit_stream(handle) or {streams = false}
    handle:streamInfo():dynamicMetadata():set(settings.namespace, "judge", judge)
    headers:replace(":path", target.path .. (tail and messages.decoded(tail) or "")
                             .. (query and target.query_mark .. query or ""))
end


function envoy_on_response(handle)
    local headers = handle:headers()
    messages.keep_only(headers, settings.returned)
    if (headers:get("content-type") or ""):find("^text/event%-stream") then
        headers:replace("cache-control", "no-cache")
        headers:replace("x-accel-buffering", "no")
    end

    local metadata = handle:streamInfo():dynamicMetadata()
    local judge = (metadata:get(settings.namespace) or {}).judge
    if judge and judge.deadline then
        judge.left_ms = judge.deadline - handle:timestamp()
        metadata:set(settings.namespace, "judge", judge)
        if judge.left_ms <= TIMER_SLACK_MS and headers:get(":status") == "504" then
            headers:replace(names.cause, "late")
        end
    end
end

-- An upstream filter, so it runs once for each of the router's attempts. It names the attempt's
-- instance, notes the result, and marks the response if the router should go on.
-- luacheck: globals envoy_on_request envoy_on_response

local settings, walk = ...
local names = settings.headers


-- How the last sealed value ends that the instance cannot read; "" if it can read none.
local function unreadable(course, instance)
    for _, holder in ipairs(course.holders) do
        if holder == instance then
            return course.foreign
        end
    end
    return ""
end


-- Each attempt gets the headers of the one before it, so those without a value are removed.
local function set(headers, name, value)
    if value then
        headers:replace(name, value)
    else
        headers:remove(name)
    end
end


function envoy_on_request(handle)
    local metadata = handle:streamInfo():dynamicMetadata()
    local state, headers = metadata:get(settings.namespace), handle:headers()
    metadata:set(settings.namespace, "started", handle:timestamp())
    local course = state.course
    local up_to = course.is_sealed and unreadable(course, state.next)
    set(headers, names.route, state.next)
    set(headers, names.protocol, state.kind)
    set(headers, names.tail, state.id and "/" .. state.id .. (state.tail or "") or state.tail)
    set(headers, names.query, state.query)
    set(headers, names.sealed, up_to and "=" .. up_to)
    set(headers, names.judged, course.is_judged and "1")
end


local function printable(value)
    return value and value:match("^[ -~]*$")
end


function envoy_on_response(handle)
    local metadata = handle:streamInfo():dynamicMetadata()
    local state, headers = metadata:get(settings.namespace), handle:headers()
    local status, fault = tonumber(headers:get(":status")), headers:get(names.fault)
    local attempts = state.attempts or {}
    attempts[#attempts + 1] = {
        instance = state.next,
        status = tonumber(fault) or status,
        cause = headers:get(names.cause),
        ms = handle:timestamp() - state.started,
        retry_after = printable(headers:get("retry-after")),
        retry_after_ms = printable(headers:get("retry-after-ms")),
    }
    metadata:set(settings.namespace, "attempts", attempts)
    headers:remove(names.fault)
    headers:remove(names.cause)

    local following = (fault or status >= 300) and walk.after(
        state.course, settings.rules, settings.windows, attempts, fault and 502 or status)
    if following then
        metadata:set(settings.namespace, "next", following)
        headers:replace(names.retry, "1")
    elseif settings.debugging then
        headers:replace(settings.picked_header, state.next)
        for name, value in pairs(state.course.headers) do
            headers:replace(name, value)
        end
    end
end

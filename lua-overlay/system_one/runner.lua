-- The client of the plugin runner. ext-plugin's own waits a fixed 60 s and sends every header.
local core = require("apisix.core")
local lrucache = require("resty.lrucache")
local attr = require("system_one.attr")
local breaker = require("system_one.breaker")
local trouble = require("system_one.trouble")
local wire = require("system_one.wire")

local ceil = math.ceil
local ngx = ngx
local type = type

local PLAN_VERSION = 1
local POOL = {pool = "system_one", pool_size = 1024}  -- more than the runner ranks at once
local IDLE_MS = 50000
local TELL_SECONDS = 5
-- Every runner knows these kinds of call. One that refuses another kind is old, not broken.
local FIRST_KINDS = {plan = true, models = true, feedback = true}
local HINTS = {
    ["no such file or directory"] = "; is the runner running, on this very path?",
    ["connection refused"] = "; the runner has stopped",
    ["permission denied"] = "; give the runner APISIX's workers' group with --socket-group",
}

-- By route id: they outlast a change to the route, and one short timeout opens only its own.
local breakers = lrucache.new(4096)
local last_id = 0

local _M = {}


local function limit(sock, deadline)
    local ms = ceil((deadline - ngx.now()) * 1000)
    sock:settimeout(ms > 0 and ms or 1)
end


local function connect(deadline)
    local path, err = attr.socket()
    if not path then
        return nil, err
    end
    local sock = ngx.socket.tcp()
    limit(sock, deadline)
    local ok, connect_err = sock:connect(path, POOL)
    if not ok then
        return nil, "cannot connect to " .. path .. ": " .. connect_err
                    .. (HINTS[connect_err] or "")
    end
    return sock
end


-- Returns the reply's type and bytes, or nil and an error.
local function round_trip(sock, frame, deadline)
    local sent, err = sock:send(frame)
    if not sent then
        return nil, err
    end
    limit(sock, deadline)
    local header, header_err = sock:receive(wire.HEADER_SIZE)
    if not header then
        return nil, header_err
    end
    local kind, size = wire.header(header)
    limit(sock, deadline)
    local data, data_err = sock:receive(size)
    return data and kind, data or data_err
end


local function prepare(sock, route, deadline)
    local kind, data = round_trip(sock, wire.prepare_conf(route.digest, route.json), deadline)
    if not kind then
        return nil, data
    end
    return wire.conf_token(kind, data)
end


local function exchange(sock, route, head, body, deadline)
    local template = route.template or not route.json and wire.template(1)
    if not template then
        local token, err = prepare(sock, route, deadline)
        if not token then
            return nil, err
        end
        template = wire.template(token)
        route.template = template
        -- That took some of the time, and the runner would count from this call.
        head = ('{"until":%.3f,'):format(deadline) .. head:sub(2)
    end

    last_id = last_id % 0x7fffffff + 1  -- Apache's runner rejects 0
    local id = last_id
    local kind, data = round_trip(sock, wire.call(template, id, head, body), deadline)
    if not kind then
        return nil, data
    end
    return wire.answer(kind, data, id)
end


local function call(route, head, body, deadline)
    head.conf = route.digest
    head = core.json.encode(head) .. "\n"
    while true do
        local sock, err = connect(deadline)
        if not sock then
            return nil, err
        end
        local may_be_stale = route.template or sock:getreusedtimes() > 0

        local text
        text, err = exchange(sock, route, head, body, deadline)
        if err == wire.UNKNOWN_CONF and route.json then
            -- On the same socket, since another may lead to another of the runner's processes.
            route.template = nil
            text, err = exchange(sock, route, head, body, deadline)
        end
        if text then
            sock:setkeepalive(IDLE_MS)
            return text
        end

        sock:close()  -- never reused, so a late reply reaches nobody
        if err == "timeout" or err == wire.REFUSED or not may_be_stale
           or ngx.now() >= deadline then
            return nil, err
        end
        -- A restarted runner leaves dead sockets in the pool, and has forgotten the token.
        route.template = nil
    end
end


local function breaker_of(route)
    local found = breakers:get(route.id)
    if not found then
        found = breaker.new()
        breakers:set(route.id, found)
    end
    return found
end


local function decoded(text)
    local answer = text and core.json.decode(text)
    return type(answer) == "table" and answer.version == PLAN_VERSION and answer or nil
end


-- The runner's answer, or nil. `head` says what is asked, and `body` is the client's.
function _M.ask(route, head, body, deadline)
    local started, guard = ngx.now(), breaker_of(route)
    deadline = deadline or started + route.timeout / 1000
    if not guard:admit(started, deadline) then
        return nil
    end

    local text, err = call(route, head, body, deadline)
    local answer = decoded(text)
    if answer then
        if guard:succeeded(ngx.now()) then
            core.log.warn("system_one: route ", route.id, ": the runner is back")
        end
        return answer
    end
    if err == wire.REFUSED and not FIRST_KINDS[head.kind] then
        guard:withdraw(started)
        trouble.warn(route.id, "the runner refuses " .. head.kind, "; is it an older version?")
        return nil
    end
    guard:failed(started, ngx.now())
    trouble.warn(route.id, "falling back, since the runner gave no answer: ",
                 err or "its plans have another version than this overlay reads")
    return nil
end


function _M.is_down(route)
    return breaker_of(route).open_until ~= nil
end


-- Like `ask`, for news that no request waits for. Returns an error if it was not acknowledged.
function _M.tell(route, kind, news)
    local ok, err = call(route, {kind = kind}, core.json.encode(news), ngx.now() + TELL_SECONDS)
    return not ok and err or nil
end


-- Lets the runner free a configuration that is no longer used. An older runner refuses this.
function _M.retire(digest)
    call({digest = digest}, {kind = "retire"}, "", ngx.now() + TELL_SECONDS)
end


-- Returns an error unless a runner answers.
function _M.ping()
    local deadline = ngx.now() + 2
    local sock, err = connect(deadline)
    if not sock then
        return err
    end
    local kind, data = round_trip(sock, wire.prepare_conf("ping"), deadline)
    sock:close()
    return not kind and "the runner does not answer: " .. data or nil
end


return _M

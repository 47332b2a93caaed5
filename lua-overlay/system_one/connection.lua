-- One HTTP exchange with an instance, through APISIX's transport and either of its clients.
--
-- A connection goes back to the pool only if its answer was read to the end. lua-resty-http would
-- pool one that timed out, and the next request to that host would wait behind the old answer.
-- Stock routes still do that, so the pools are apart from theirs.
local core = require("apisix.core")
local transport = require("apisix.plugins.ai-transport.http")
local upstream_state = require("resty.apisix.upstream")

local ceil = math.ceil
local concat = table.concat
local max = math.max
local min = math.min
local ngx = ngx
local setmetatable = setmetatable
local tonumber = tonumber

local _M = {}
local mt = {__index = _M}


local function status_of(err)
    return transport.handle_error(err) == 504 and 504 or 502
end


local function patience(conf, deadline)
    return deadline and max(1, min(conf.timeout, ceil((deadline - ngx.now()) * 1000)))
           or conf.timeout
end


-- For $upstream_addr, $upstream_status and their kin in the access log.
local function note_start(ctx, params, status, connect_ms, header_ms)
    upstream_state.push_upstream_state({
        addr = (params.host or "") .. ":" .. params.port,
        status = status,
        connect_time = connect_ms,
        header_time = header_ms,
    })
    local var = ctx.var
    var.upstream_scheme, var.upstream_host = params.scheme, params.host
    var.upstream_uri = params.path
end


local function note_end(ctx, began, bytes)
    local ms = (ngx.now() - began) * 1000
    upstream_state.update_upstream_state({response_time = ms, response_length = bytes})
    ctx.var.apisix_upstream_response_time = ms - ms % 1
end


-- Returns a connection whose `res` has the answer's status and headers. Else nil, 502 or 504, and
-- why. `deadline`, in seconds, can shorten the route's timeout.
function _M.open(ctx, conf, params, deadline)
    local began = ngx.now()
    params.pool = concat({
        "system_one", params.scheme, params.host or "", params.port, params.ssl_server_name or "",
        params.ssl_verify and "verified" or "",
    }, "|")
    local res, err, attempt = transport.request(params, patience(conf, deadline))
    if not res then
        note_start(ctx, params, status_of(err), attempt and attempt.connect_time)
        note_end(ctx, began, 0)
        return nil, status_of(err), err
    end
    note_start(ctx, params, res.status, res._connect_time, res._header_time)
    core.response.set_response_source(ctx, "upstream")
    return setmetatable({
        ctx = ctx,
        conf = conf,
        res = res,
        reader = res.body_reader,
        began = began,
        bytes = 0,
        has_deadline = deadline ~= nil,
    }, mt)
end


-- The next bytes of the body; nil at its end. After a failure: nil, 502 or 504, and why.
function _M.read(self, deadline)
    if self.is_drained then
        return nil
    end
    if deadline or self.has_deadline then
        self.res._httpc:set_timeout(patience(self.conf, deadline))
        self.has_deadline = deadline ~= nil
    end
    local chunk, err = self.reader()
    if err then
        return nil, status_of(err), err
    end
    self.bytes, self.is_drained = self.bytes + #(chunk or ""), chunk == nil
    return chunk
end


-- The whole body, or what `read` returns after a failure.
function _M.read_all(self)
    local limit, chunks = self.conf.max_response_bytes, {}
    local promised = limit and tonumber(self.res.headers["Content-Length"]) or 0
    repeat
        if limit and max(promised, self.bytes) > limit then
            return nil, 502, "its answer exceeds max_response_bytes"
        end
        local chunk, status, err = self:read()
        if status then
            return nil, status, err
        end
        chunks[#chunks + 1] = chunk
    until not chunk
    return chunks[2] and concat(chunks) or chunks[1] or ""
end


function _M.close(self)
    local res, conf = self.res, self.conf
    if self.is_closed then
        return
    end
    self.is_closed = true
    note_end(self.ctx, self.began, self.bytes)
    if self.is_drained and conf.keepalive then
        transport.set_keepalive(res, conf.keepalive_timeout, conf.keepalive_pool)
    elseif res._httpc then
        res._httpc:close()
    end
end


return _M

-- One attempt on one instance. `start` goes as far as it can without sending the client anything,
-- so that the walk can still move on. `send` sends the answer through the stock provider, which
-- converts it, counts its tokens and runs the other plugins' filters.
local core = require("apisix.core")
local protocols = require("apisix.plugins.ai-protocols")
local exporter = require("apisix.plugins.prometheus.exporter")
local connections = require("system_one.connection")
local filters = require("system_one.filters")
local generated = require("system_one.generated")
local outgoing = require("system_one.outgoing")
local receipts = require("system_one.receipt")
local reply = require("system_one.reply")
local streams = require("system_one.stream")
local trouble = require("system_one.trouble")
local value = require("system_one.value")
local verdict = require("system_one.verdict")

local floor = math.floor
local min = math.min
local ngx = ngx
local pcall = pcall
local setmetatable = setmetatable
local tonumber = tonumber
local type = type

-- The protocols whose answers can be told from errors. The others pass as they are.
local JUDGED = {["openai-chat"] = true, ["openai-responses"] = true, ["anthropic-messages"] = true}
local WAIT_HEADERS = {"Retry-After", "retry-after-ms"}

local _M = {}
local mt = {__index = _M}

-- Stock code asks every chat stream for its usage. A client that did not may fail on that chunk.
local USAGE_HIDER = {
    name = "system_one",
    lua_body_filter = function(_, ctx, _headers, chunk)
        local stream = ctx.system_one.attempt.stream
        return nil, stream and stream:without_usage(chunk)
    end,
}


local function header(res, name)
    local found = res.headers[name]
    return type(found) == "table" and found[1] or found
end


-- The instance gave nothing that the client could use.
local function fail(self, status, why)
    self.status, self.why = status, why
    if status == 504 and self.deadline and ngx.now() >= self.deadline - 0.005 then
        self.cause, self.why = "late", "first_token_timeout ran out"
    end
    if self.connection then
        self.connection:close()
    end
end


-- Its 200 held an error. `status` is 400 if that is the request's fault, and else 502.
local function fail_with(self, err, why)
    local status, cause = verdict.status_of(err)
    fail(self, status, why)
    self.cause, self.error = cause, err
end


local function begin_stream(self)
    local stream = streams.new(self.connection, self.receipt)
    local status, why = stream:hold(self.deadline)
    self.stream = stream
    if status then
        fail(self, status, why)
    elseif stream.has_failed_first then
        fail_with(self, stream.error, "its stream began with an error")
    end
end


local function read_whole(self, is_judged)
    local body, status, why = self.connection:read_all()
    self.deadline = nil
    if not body then
        return fail(self, status, why)
    end
    self.connection:close()
    self.ctx.var.llm_time_to_first_token = floor((ngx.now() - self.began) * 1000)

    self.body = body
    if self.status ~= 200 then
        self.cause = verdict.is_overflow(self.status, body) and "overflow" or nil
        return
    end
    local answer = core.json.decode(body)
    if value.is_object(answer) then
        receipts.note(self.receipt, answer)
    end
    -- JSON that only this parser refuses, or events under another content type, may be an answer.
    local is_unread = not answer and (body:find("^%s*{") and body:sub(-64):find("}%s*$")
                                      or body:find("^data:") or body:find("^event:"))
    local found = is_judged and not is_unread and verdict.of_whole(answer)
    if found and found ~= "output" then
        local has_error = found == "error" and value.is_object(answer)
        fail_with(self, has_error and verdict.error_of(answer) or nil, "its 200 held no answer")
    end
end


local function run(self, route, instance)
    local ctx, target = self.ctx, self.target
    local params, why, status = outgoing.for_attempt(ctx, instance, target)
    if not params then
        return fail(self, status or 502, why)
    end
    exporter.inc_llm_active_connections(ctx)
    ctx.llm_active_connections_tracked = true

    local is_judged, timeout = JUDGED[target.protocol], route.opts.first_token_timeout
    if timeout and is_judged and ctx.var.request_type == "ai_stream" then
        self.deadline = self.began + timeout / 1000
    end
    self.connection, status, why = connections.open(ctx, route.conf, params, self.deadline)
    if why and why:find("^encode body") then  -- as for 1e999, which APISIX reads as infinity
        return fail(self, 400, "The request holds a value that cannot be written as JSON.")
    elseif not self.connection then
        return fail(self, status, why)
    end

    local res = self.connection.res
    self.status, self.content_type = res.status, header(res, "Content-Type")
    local kind = res.status == 200 and self.content_type or ""
    self.is_stream = kind:find("text/event-stream", 1, true) ~= nil
                     or kind:find("application/vnd.amazon.eventstream", 1, true) ~= nil
    if not self.is_stream then
        return read_whole(self, is_judged)
    elseif is_judged then
        return begin_stream(self)
    end
end


-- Returns the attempt. It has a `status`, which is 502 or 504 if there was no usable answer, and
-- it may have a `cause` for the walk and a `why` for the log.
function _M.start(ctx, route, instance)
    local self = setmetatable({
        ctx = ctx,
        name = instance.name,
        target = outgoing.target(instance, ctx.ai_client_protocol),
        began = ngx.now(),
        receipt = {},
    }, mt)
    ctx.llm_request_start_time = self.began
    local ok, err = pcall(run, self, route, instance)
    if not ok then
        trouble.warn(route.id, "an attempt raised an error: ", err)
        fail(self, 502, "the gateway raised an error")
    end
    return self
end


-- Undoes what the attempt left on ctx, before the next one.
function _M.abandon(self)
    local ctx = self.ctx
    if ctx.llm_active_connections_tracked then  -- the gauge is labelled by instance
        exporter.dec_llm_active_connections(ctx)
        ctx.llm_active_connections_tracked = false
    end
    ctx.ai_token_usage, ctx.llm_raw_usage, ctx.ai_stream_framing = nil, nil, nil
    ctx.var.llm_request_done = nil
end


-- The seconds for which an instance that answered 429 asks to be left alone, if it says.
function _M.rest_seconds(self)
    local res = self.status == 429 and self.connection.res
    if not res then
        return nil
    end
    local ms, after = tonumber(header(res, "retry-after-ms")), header(res, "Retry-After")
    local date = after and ngx.parse_http_time(after)
    local seconds = ms and ms / 1000 or tonumber(after) or date and date - ngx.now()
    return seconds and seconds > 0 and min(seconds, generated.max_rest_seconds) or nil
end


local function send_stream(self)
    local ctx, target, connection, stream = self.ctx, self.target, self.connection, self.stream
    local res = connection.res
    function res.body_reader()
        if stream then
            return stream:read()
        end
        local chunk, _, err = connection:read()
        return chunk, err
    end

    local adapter = target.adapter
    if stream and target.protocol == "anthropic-messages" then
        -- The stock adapter logs an error event's message, which can quote the prompt.
        adapter = {parse_sse_event = function(event, ...)
            return event.type == "error" and {type = "done"}
                   or target.adapter.parse_sse_event(event, ...)
        end}
    elseif stream and ctx.ai_client_protocol == "openai-chat" then
        local options = ctx.var.llm_request_body.stream_options
        if not (value.is_object(options) and options.include_usage == true) then
            filters.add(ctx, USAGE_HIDER)
        end
    end
    return target.provider:parse_streaming_response(ctx, res, adapter, target.converter,
                                                    connection.conf)
end


local function send_whole(self)
    local ctx, body = self.ctx, self.body
    local res = {
        status = self.connection.res.status,
        headers = self.connection.res.headers,
        read_body = function() return body end,
    }
    local _, err = self.target.provider:parse_response(
        ctx, res, protocols.get(ctx.ai_client_protocol), self.target.converter)
    return err and 502
end


-- The status of a stream that has reached the client, for its outcome.
local function stream_status(self, code)
    local stream, stopped = self.stream, self.ctx.ai_stream_aborted
    if stream and stream.error then
        return (verdict.status_of(stream.error))
    elseif stream and stream.has_ended then
        return 200
    elseif stopped == "client_disconnect" then
        return generated.client_left
    elseif code == 504 or stopped == "max_stream_duration_ms" then
        return 504
    end
    return (code or stopped or stream) and 502 or 200
end


-- Sends the answer if it is one. Afterwards either the client has headers, or `why` is set.
function _M.send(self)
    ngx.header["Content-Type"] = self.content_type
    local ok, code = pcall(self.is_stream and send_stream or send_whole, self)
    self.connection:close()
    if not ok then
        trouble.warn(self.ctx.system_one.route.id, "an answer raised an error: ", code)
        code = 502
    end

    if ngx.headers_sent then
        -- A converter drops an error event, so only a broken connection can tell the client.
        self.is_broken = code or self.target.converter and self.stream and self.stream.error
        self.status = self.is_stream and stream_status(self, code) or self.status
    elseif self.status < 400 then
        self.deadline = nil
        fail(self, code == 504 and 504 or 502, "its answer could not be passed on")
    end
end


-- What the client gets when this attempt has failed and is the last.
function _M.last_words(self)
    if self.error and self.status == 400 then
        self:send()  -- as it came, since a client may act on it, as Codex does by compacting
        if ngx.headers_sent then
            return
        end
    end
    if self.error then
        local err = value.is_object(self.error) and self.error or {message = self.error}
        local is_anthropic = self.ctx.ai_client_protocol == "anthropic-messages"
        return reply.json(self.status, {type = is_anthropic and "error" or nil, error = err})
    elseif self.why and self.status == 400 then
        return reply.error("not_convertible", self.why)
    elseif self.why and self.status == 504 then
        return reply.error("instance_timeout", "The instance did not answer in time.")
    elseif self.why then
        return reply.error("instance_failed", "The instance gave no usable answer.")
    end

    for i = 1, #WAIT_HEADERS do
        ngx.header[WAIT_HEADERS[i]] = header(self.connection.res, WAIT_HEADERS[i])
    end
    ngx.header["Content-Type"] = self.content_type
    if self.status ~= 429 and self.status < 500 then
        self:send()  -- as stock code does, so that it is converted for the client
    end
    if not ngx.headers_sent then
        return self.status, self.body
    end
end


return _M

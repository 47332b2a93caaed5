-- Reads an instance's server-sent events on their way to the client. It holds the preamble back
-- until the first output, so that an attempt that fails before then can still be retried.
local core = require("apisix.core")
local generated = require("system_one.generated")
local receipts = require("system_one.receipt")
local value = require("system_one.value")
local verdict = require("system_one.verdict")

local byte = string.byte
local concat = table.concat
local ngx = ngx
local re_find = ngx.re.find
local setmetatable = setmetatable

local NEWLINE = byte("\n")
local MAX_LINE_BYTES = 16 * 2^20  -- a longer line is passed on unread
local LAST_TYPES = {
    ["response.completed"] = true, ["response.incomplete"] = true, message_stop = true,
}
-- After the first output, only lines that match are parsed. Quotes in a model's text are escaped,
-- so its tokens never match.
local NOTABLE = [=["(?:error|usage|response|container)"\s*:\s*[{"]|"finish_reason"\s*:\s*"]=]
                .. [=[|"(?:error|message_stop|response\.(?:error|failed|completed|incomplete))"]=]
                .. [=[\s*[,}]|^data: ?\[DONE\]|^event: ?error|^error:]=]

local _M = {}
local mt = {__index = _M}


-- `receipt` is filled as the events pass.
function _M.new(connection, receipt)
    return setmetatable({connection = connection, receipt = receipt, unfinished = {}, size = 0}, mt)
end


local function read_event(self, line, data, is_error)
    if data:find("^%[DONE%]") then
        self.has_ended = true
        return
    end
    local event = core.json.decode(data)
    if not (event or is_error) and self.connection.is_drained then
        return  -- the stream has ended in the middle of this event
    end
    local found = is_error and "error" or verdict.of_event(event)
    if found == "error" and not self.error then
        self.error = value.is_object(event) and verdict.error_of(event) or data
        self.has_failed_first = not self.has_output
    end
    self.has_output = self.has_output or found == "output"
    if not value.is_object(event) then
        return
    end

    receipts.note(self.receipt, event)
    local choices = value.is_list(event.choices) and event.choices
    local last = choices and choices[#choices]
    self.has_ended = self.has_ended or LAST_TYPES[event.type]
                     or value.is_object(last) and value.is_something(last.finish_reason)
    if choices and not last and value.is_something(event.usage) then
        self.usage_line = line
    end
end


local function read_lines(self, lines)
    if self.has_output and not self.is_in_error and not re_find(lines, NOTABLE, "jom") then
        return
    end
    for line in lines:gmatch("[^\r\n]+") do
        local field, data = line:match("^(%l+):%s*(%S.*)")
        local is_error = field == "error" or self.is_in_error  -- llama.cpp has the former
        if field == "event" then
            self.is_in_error = data == "error"
        elseif field == "data" or field == "error" then
            self.is_in_error = false
            if is_error or not self.has_output or re_find(line, NOTABLE, "jom") then
                read_event(self, line, data, is_error)
            end
        end
    end
end


-- The whole lines that `chunk` completes. Most chunks are just that.
local function whole_lines(self, chunk)
    if self.size == 0 and (not chunk or byte(chunk, -1) == NEWLINE) then
        return chunk
    end
    local parts, rest = self.unfinished, ""
    if chunk and self.size <= MAX_LINE_BYTES then
        local cut = chunk:find("\n", 1, true) and chunk:match("^.*\n()")
        if not cut then
            parts[#parts + 1], self.size = chunk, self.size + #chunk
            return ""
        end
        chunk, rest = chunk:sub(1, cut - 1), chunk:sub(cut)
    end
    parts[#parts + 1] = chunk
    self.unfinished, self.size = {rest}, #rest
    return concat(parts)
end


-- The stock provider applies these two limits only to the bytes that it is handed.
local function passed_limit(connection)
    local ms, bytes = connection.conf.max_stream_duration_ms, connection.conf.max_response_bytes
    if ms and ngx.now() >= connection.began + ms / 1000 then
        return 504, "max_stream_duration_ms ran out before any output"
    elseif bytes and connection.bytes > bytes then
        return 502, "its stream passed max_response_bytes before any output"
    end
end


-- As the connection's `read`, but in whole lines. Past a limit it does not wait for a line's end.
local function next_lines(self, deadline)
    while true do
        local chunk, status, err = self.connection:read(deadline)
        if status then
            return nil, status, err
        end
        local lines = whole_lines(self, chunk)
        if lines ~= "" then
            read_lines(self, lines or "")
            return lines
        end
        if deadline and ngx.now() >= deadline then
            return nil, 504, "timeout"
        elseif passed_limit(self.connection) then
            return whole_lines(self, nil) or ""
        end
    end
end


-- Reads until the stream has output or an error, or has been held for long enough. If it gets
-- nowhere, returns 502 or 504 and why. `deadline` is that of `first_token_timeout`.
function _M.hold(self, deadline)
    local held, hold_until = {}, nil
    repeat
        local lines, status, err = next_lines(self, deadline)
        if not lines then
            return status or 502, err or "its stream ended before any output"
        elseif deadline and ngx.now() >= deadline and not self.has_output then
            return 504, "timeout"
        elseif not (self.has_output or self.error) and passed_limit(self.connection) then
            return passed_limit(self.connection)
        end
        held[#held + 1] = lines
        hold_until = hold_until or ngx.now() + generated.verdict.hold_seconds
    until self.has_output or self.error or self.connection.bytes > generated.verdict.hold_bytes
          or not deadline and ngx.now() >= hold_until
    self.held = held[2] and concat(held) or held[1]
end


-- The next bytes for the client, as a body reader returns them.
function _M.read(self)
    local held = self.held
    if held or self.connection.is_closed then
        self.held = nil
        return held
    end
    local lines, _, err = next_lines(self)
    return lines, err
end


-- `chunk` without the event that holds only the usage.
function _M.without_usage(self, chunk)
    local line = self.usage_line
    local at = line and chunk:find(line, 1, true)
    return at and chunk:sub(1, at - 1) .. chunk:sub(at + #line):gsub("^\r?\n\r?\n?", "") or nil
end


return _M

-- Reads and parses a client's JSON body, within limits.
local core = require("apisix.core")
local base = require("apisix.plugins.ai-proxy.base")
local limits = require("system_one.limits")
local reply = require("system_one.reply")

local pcall = pcall
local type = type

local _M = {}


-- Reads the body into ctx.system_one_body. Returns a status and a body if it is refused.
function _M.check_limits(conf, ctx)
    local body, err = core.request.get_body(conf.max_req_body_size, ctx)
    if err and core.string.find(err, "greater than the maximum size") then
        return reply.error("request_too_large", "could not get body: " .. err)
    end
    if body ~= ctx.system_one_body then  -- else it was checked for an earlier plugin
        local message = body and limits.excess(body)
        if message then
            return reply.error("too_complex", message)
        end
        ctx.system_one_body = body
    end
end


-- Also parses it, and sets the protocol on ctx.
function _M.parse(conf, ctx)
    local code, body = _M.check_limits(conf, ctx)
    if code then
        return code, body
    end
    -- Stock code raises an error on a body such as `3`, or a `model` that is a list.
    local ok, err = pcall(base.detect_request_type, ctx, conf.max_req_body_size)
    if not ok then
        err = "The request body must be a JSON object, and its model a string."
    end
    if err then
        return reply.error("invalid_json", type(err) == "table" and err.message or err)
    end
end


return _M

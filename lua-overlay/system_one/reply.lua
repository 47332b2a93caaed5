-- Responses that the gateway makes itself, as a phase function returns them.
local core = require("apisix.core")
local generated = require("system_one.generated")

local _M = {}


function _M.json(status, body)
    core.response.set_header("Content-Type", "application/json")
    return status, body
end


-- In OpenAI's shape. `kind` is a row of the table of errors, and `status` overrides that row's.
function _M.make_error(kind, message, status)
    local row = generated.errors[kind]
    status = status or row.status
    return status, {error = {
        message = message,
        type = status < 500 and "invalid_request_error" or "server_error",
        param = core.json.null,
        code = row.code,
    }}
end


function _M.error(kind, message, status)
    return _M.json(_M.make_error(kind, message, status))
end


return _M

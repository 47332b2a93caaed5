-- Responses that the gateway makes itself, as a phase function returns them.
local core = require("apisix.core")

local _M = {}


function _M.json(status, body)
    core.response.set_header("Content-Type", "application/json")
    return status, body
end


-- In OpenAI's shape.
function _M.error(status, code, message)
    return _M.json(status, {error = {
        message = message,
        type = status < 500 and "invalid_request_error" or "server_error",
        param = core.json.null,
        code = code,
    }})
end


return _M

-- Questions about a parsed JSON value. Its null is cjson's, which is no table.
local json = require("apisix.core").json

local getmetatable = getmetatable
local next = next
local type = type

local _M = {}


function _M.is_list(value)
    return type(value) == "table" and (value[1] ~= nil or getmetatable(value) == json.array_mt)
end


function _M.is_object(value)
    return type(value) == "table" and not _M.is_list(value)
end


function _M.is_absent(value)
    return value == nil or value == json.null
end


-- Whether it is anything but null, false, 0 or empty.
function _M.is_something(value)
    if type(value) == "table" then
        return next(value) ~= nil
    end
    return not _M.is_absent(value) and value ~= false and value ~= 0 and value ~= ""
end


return _M

-- `plugin_attr.system_one`: what belongs to this node rather than to a route.
local core = require("apisix.core")
local ext_plugin = require("apisix.plugins.ext-plugin.helper")
local generated = require("system_one.generated")

local ipairs = ipairs
local pairs = pairs
local type = type

local SCHEMA = {
    type = "object",
    properties = {
        socket = {type = "string", pattern = "^(unix:)?/"},
        -- A frame carries less than 16 MiB.
        max_body_size = {type = "integer", minimum = 16384, maximum = 15 * 2^20, default = 2^20},
        forward_headers = {type = "array", items = {type = "string", minLength = 1}},
    },
    additionalProperties = false,
}
local NO_SOCKET = "no runner is configured: set plugin_attr.system_one.socket, "
                  .. "or let APISIX start one with ext-plugin.cmd"

local socket

local _M = {}


-- APISIX starts whatever is wrong here, so raising an error would only lose the routes.
local function valid_part(given)
    local attr = {}
    for key, value in pairs(type(given) == "table" and given or {}) do
        local ok, err = core.schema.check(SCHEMA, {[key] = value})
        if ok then
            attr[key] = value
        else
            core.log.error("plugin_attr.system_one.", key, " is ignored: ", err)
        end
    end
    return attr
end


function _M.load()
    local config = core.config.local_conf()
    local attr = valid_part(core.table.try_read_attr(config, "plugin_attr", "system_one"))

    _M.max_body_size = attr.max_body_size or SCHEMA.properties.max_body_size.default
    _M.forward_headers = core.table.clone(generated.forward_headers)
    for _, name in ipairs(attr.forward_headers or {}) do
        core.table.insert(_M.forward_headers, name:lower())
    end

    local spawned = config["ext-plugin"] or {}
    if attr.socket then
        socket = "unix:" .. attr.socket:gsub("^unix:", "")
    elseif spawned.cmd or spawned.path_for_test then
        socket = ext_plugin.get_path()
    else
        socket = nil
        core.log.warn("system_one: ", NO_SOCKET)
    end
end


function _M.socket()
    return socket, not socket and NO_SOCKET or nil
end


return _M

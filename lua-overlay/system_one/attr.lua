-- `plugin_attr.system_one`: what belongs to this node rather than to a route.
local core = require("apisix.core")
local ext_plugin = require("apisix.plugins.ext-plugin.helper")
local generated = require("system_one.generated")

local error = error
local ipairs = ipairs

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


function _M.load()
    local config = core.config.local_conf()
    local attr = core.table.clone(core.table.try_read_attr(config, "plugin_attr", "system_one")
                                  or {})
    local ok, err = core.schema.check(SCHEMA, attr)
    if not ok then
        error("invalid plugin_attr.system_one: " .. err, 0)
    end

    _M.max_body_size = attr.max_body_size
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

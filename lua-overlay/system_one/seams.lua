-- What the overlay relies on in APISIX. Checked at start, so that a version which lacks
-- something is named in the log rather than found by a request.
local core = require("apisix.core")

local concat = table.concat
local error = error
local ipairs = ipairs
local pcall = pcall
local require = require
local type = type

local PLUGIN = "apisix.plugins.ai-proxy-multi"

-- A module, then a path in it.
local SEAMS = {
    {PLUGIN, "check_schema"},
    {PLUGIN, "access"},
    {PLUGIN, "before_proxy"},
    {PLUGIN, "log"},
    {PLUGIN, "schema", "encrypt_fields"},
    {PLUGIN, "schema", "properties", "balancer", "properties", "algorithm", "enum"},
    {PLUGIN, "schema", "properties", "instances", "items", "properties"},
    {"apisix.plugins.ai-proxy.base", "detect_request_type"},
    {"apisix.plugins.ai-proxy.base", "before_proxy"},
    {"apisix.plugins.ai-protocols", "names"},
    {"apisix.plugins.ai-protocols", "find_converter"},
    {"apisix.plugins.ext-plugin.helper", "get_path"},
    {"apisix.plugins.prometheus.exporter", "get_prometheus"},
    {"apisix.plugins.prometheus.exporter", "dec_llm_active_connections"},
    {"apisix.plugin", "process_encrypt_field"},
    {"apisix.resource", "fetch_latest_conf"},
    {"apisix.core", "json", "canonical_encode"},
    {"apisix.core", "response", "set_response_source"},
    {"resty.apisix.request", "is_request_header_set"},
    {"flatbuffers", "Builder"},
}

local _M = {}


local function has(plugin, seam)
    local ok, value = true, plugin
    if seam[1] ~= PLUGIN then
        ok, value = pcall(require, seam[1])
    end
    for i = 2, #seam do
        value = ok and type(value) == "table" and value[seam[i]]
    end
    return value
end


-- Raises an error that names all that is missing.
function _M.check(plugin)
    local missing = {}
    for _, seam in ipairs(SEAMS) do
        if not has(plugin, seam) then
            missing[#missing + 1] = concat(seam, ".")
        end
    end
    if #missing > 0 then
        error("APISIX " .. core.version.VERSION .. " lacks " .. concat(missing, ", ")
              .. "; the overlay is written for 3.18 and later", 0)
    end
end


return _M

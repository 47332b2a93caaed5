-- All that the overlay relies on in APISIX. Names and pure behaviours are checked at start, so
-- that a version which lacks one is named in the log rather than found by a request. The two
-- behaviours that guard secrets are tried where they matter, and fail closed.
--
-- These cannot be tried without traffic. The tests in t/apisix cover them on TESTED_VERSIONS:
--   * ai-proxy-multi's `access` asks `apisix.balancer.<algorithm>` for a picker, hands it the
--     healthy instances, and leaves the chosen address in the instance's `_resolved_*` fields.
--   * Setting `ctx.bypass_nginx_upstream` leads to `before_proxy`, after every plugin's `access`.
--   * Other plugins find the instance in `ctx.picked_ai_instance`, `ctx.picked_ai_instance_name`
--     and `ctx.balancer_ip`, and the protocol in `ctx.ai_client_protocol`, `ctx.ai_converter` and
--     `ctx.ai_target_protocol`.
--   * `ctx.plugins` alternates plugins and their configurations, and takes one more mid-request.
--   * A transport's response has `body_reader`, its client in `_httpc`, and its timings. Both HTTP
--     clients have `set_timeout` and `close`, and take the name of a pool.
--   * A provider's `parse_response` and `parse_streaming_response` read only through the response
--     that they are given, send the answer to the client, and set `ctx.ai_token_usage`.
--   * The plugin's `log` lowers the gauge of active connections if
--     `ctx.llm_active_connections_tracked` is set, and copies payloads to `ctx.llm_request` and
--     `ctx.llm_response_text`. Loggers read those, `ctx.resp_body` and the request's body.
--   * ai-prompt-decorator and ai-rag add text through `ai-protocols`.
--   * ai-rate-limiting has `check_instance_status`, which spends nothing.
--   * `conf._meta.parent` names the resource that holds the plugin, and its version.
local core = require("apisix.core")

local concat = table.concat
local error = error
local ipairs = ipairs
local ngx = ngx
local pcall = pcall
local require = require
local type = type

local PLUGIN = "apisix.plugins.ai-proxy-multi"
local PROVIDER = "apisix.plugins.ai-providers.openai-compatible"
local PROTOCOLS = "apisix.plugins.ai-protocols"
local TRANSPORT = "apisix.plugins.ai-transport.http"
local EXPORTER = "apisix.plugins.prometheus.exporter"
local CANARY = "x-system-one-canary"

-- A module, then a path in it.
local NAMES = {
    {PLUGIN, "check_schema"},
    {PLUGIN, "access"},
    {PLUGIN, "before_proxy"},
    {PLUGIN, "log"},
    {PLUGIN, "schema", "encrypt_fields"},
    {PLUGIN, "schema", "properties", "balancer", "properties", "algorithm", "enum"},
    {PLUGIN, "schema", "properties", "instances", "items", "properties"},
    {PROVIDER, "capabilities", "openai-chat", "path"},
    {PROVIDER, "build_body"},
    {PROVIDER, "build_request"},
    {PROVIDER, "parse_response"},
    {PROVIDER, "parse_streaming_response"},
    {PROTOCOLS, "get"},
    {PROTOCOLS, "names"},
    {PROTOCOLS, "find_converter"},
    {PROTOCOLS, "prepend_messages"},
    {PROTOCOLS, "append_messages"},
    {TRANSPORT, "request"},
    {TRANSPORT, "handle_error"},
    {TRANSPORT, "set_keepalive"},
    {EXPORTER, "get_prometheus"},
    {EXPORTER, "inc_llm_active_connections"},
    {EXPORTER, "dec_llm_active_connections"},
    {"apisix.plugins.ai-proxy.base", "detect_request_type"},
    {"apisix.plugins.ext-plugin.helper", "get_path"},
    {"apisix.plugin", "enable_gde"},
    {"apisix.plugin", "encrypt_conf"},
    {"apisix.plugin", "skip_plugin"},
    {"apisix.resource", "fetch_latest_conf"},
    {"apisix.core", "data_encryption", "encrypt"},
    {"apisix.core", "json", "canonical_encode"},
    {"apisix.core", "response", "set_response_source"},
    {"resty.apisix.upstream", "push_upstream_state"},
    {"resty.apisix.upstream", "update_upstream_state"},
    {"flatbuffers", "Builder"},
}

-- What is expected, and a function that says whether it holds.
local BEHAVIOURS = {
    {"build_body applies an instance's options", function()
        local body, is_changed = require(PROVIDER):build_body({}, {
            target_protocol = "openai-chat",
            model_options = {model = "m"},
            override_llm_options = {max_tokens = 7},
            request_body_override_map = {["openai-chat"] = {seed = 1}},
        })
        return is_changed and body.model == "m" and body.max_tokens == 7 and body.seed == 1
    end},
    {"build_request takes an instance's address and keys from its options", function()
        local params = require(PROVIDER):build_request({ssl_verify = true}, "{}", {
            endpoint = "https://host:8443",
            target_path = "/path",
            auth = {header = {key = "own"}, query = {key = "own"}},
            client_headers = {key = "client's", accept = "*/*"},
        })
        return params.host == "host" and params.path == "/path" and params.body == "{}"
               and params.ssl_verify and params.query.key == "own"
               and params.headers.key == "own" and params.headers.accept == "*/*"
    end},
    {"the protocols have the names that the router uses", function()
        local get = require(PROTOCOLS).get
        return get("openai-chat") and get("openai-responses") and get("anthropic-messages")
               and get("passthrough")
    end},
}

local _M = {
    VERSION = core.version.VERSION,
    TESTED_VERSIONS = {"3.18.0"},
}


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
    for _, seam in ipairs(NAMES) do
        if not has(plugin, seam) then
            missing[#missing + 1] = concat(seam, ".")
        end
    end
    for _, behaviour in ipairs(missing[1] and {} or BEHAVIOURS) do
        local ok, holds = pcall(behaviour[2])
        if not (ok and holds) then
            missing[#missing + 1] = "the behaviour that " .. behaviour[1]
        end
    end

    local tested = "the overlay was tested on " .. concat(_M.TESTED_VERSIONS, ", ")
    if missing[1] then
        error("APISIX " .. _M.VERSION .. " lacks " .. concat(missing, ", ") .. "; " .. tested, 0)
    end
    if not core.table.array_find(_M.TESTED_VERSIONS, _M.VERSION) and ngx.worker.id() == 0 then
        core.log.warn("system_one: this is APISIX ", _M.VERSION, ", but ", tested,
                      "; try your routes before they take real traffic")
    end
end


-- Whether a ranker's key in a list is stored encrypted, if APISIX encrypts any key at all.
function _M.encrypts_in_lists(schema_type)
    local plugins = require("apisix.plugin")
    if not plugins.enable_gde() or core.data_encryption.encrypt(CANARY) == CANARY then
        return true
    end
    local header = {key = CANARY}
    local conf = {system_one_opts = {variants = {{auth = {header = header}}}}}
    plugins.encrypt_conf("ai-proxy-multi", conf, schema_type)
    return conf.system_one_opts.variants[1].auth.header.key ~= CANARY
end


local is_trusted = {}  -- by provider


-- Whether a provider forwards only the client's headers that it is handed. The first request for
-- it in each worker is given one more header, which must not come out.
function _M.hides_credentials(provider, ctx)
    if is_trusted[provider] == nil then
        core.request.set_header(ctx, CANARY, "1")
        local ok, params = pcall(provider.build_request, provider, {}, "{}", {
            endpoint = "https://host/path",
            client_headers = {},
        })
        core.request.set_header(ctx, CANARY, nil)
        is_trusted[provider] = ok and type(params) == "table"
                               and not core.json.encode(params, true):lower():find(CANARY, 1, true)
    end
    return is_trusted[provider]
end


return _M

-- What the runner is told about a request besides its body: who calls, and with what.
local core = require("apisix.core")
local generated = require("system_one.generated")

local concat = table.concat
local ipairs = ipairs
local ngx = ngx
local pairs = pairs
local rawget = rawget
local tostring = tostring
local type = type

local MAX_INSERTED_CHARS = 200
local MAX_VARIABLE_CHARS = 65536
local CHARACTER = [=[[\x00-\x7f]|[\xc2-\xdf][\x80-\xbf]]=]
                  .. [=[|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]]=]
                  .. [=[|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])]=]
                  .. [=[[\x80-\xbf]]=]
local STRAY_BYTE = "(?:" .. CHARACTER .. ")(*SKIP)(*FAIL)|."

local _M = {}


-- The start of `bytes` as valid UTF-8. The runner refuses a call that holds anything else.
local function text(bytes, max_chars)
    bytes = bytes:sub(1, 4 * max_chars)
    if not bytes:find("[\128-\255]") then
        return bytes:sub(1, max_chars)
    end
    bytes = ngx.re.gsub(bytes, STRAY_BYTE, "?", "jos") or ""
    local chars = 0
    for at in bytes:gmatch("()[^\128-\191]") do
        if chars == max_chars then
            return bytes:sub(1, at - 1)
        end
        chars = chars + 1
    end
    return bytes
end
_M.text = text


-- nginx would give `http_x_tier` the value of `x_tier` too. A proxy in front that removes a
-- client's X-Tier lets that spelling through, so only the header with dashes counts here.
local function value_of(variable, ctx, headers)
    local value
    if variable.header then
        value = rawget(headers, variable.header)
    else
        value = ctx.var[variable.name]
    end
    return value and (type(value) == "table" and concat(value, ",") or tostring(value))
end


local function session_of(ctx)
    local headers = core.request.headers(ctx)
    for _, name in ipairs(generated.session_headers) do
        local value = rawget(headers, name)
        if value then
            return text(type(value) == "table" and value[1] or value, generated.max_session_chars)
        end
    end
end


-- The head of a call of this kind. A field that is empty is left out.
function _M.new(kind, route, ctx)
    local head = {kind = kind, consumer = ctx.consumer_name}
    -- APISIX's own table holds the first 100 headers only, and a rule must see them all.
    local headers = route.reads_headers and ngx.req.get_headers(0)

    if route.tier_variable then
        local tier = value_of(route.tier_variable, ctx, headers)
        head.tier = tier and route.opts.tiers[tier] and tier or nil  -- else the default tier
    end
    for name, variable in pairs(route.rule_variables) do
        local value = value_of(variable, ctx, headers)
        if value then
            head.variables = head.variables or {}
            head.variables[name] = text(value, MAX_VARIABLE_CHARS)
        end
    end
    return head
end


-- Adds what only a request with a conversation has.
function _M.add_conversation(head, ctx)
    head.protocol, head.session = ctx.ai_client_protocol, session_of(ctx)
    if ctx.system_one_inserted then
        head.inserted = {}
        for i, inserted in ipairs(ctx.system_one_inserted) do
            head.inserted[i] = text(inserted, MAX_INSERTED_CHARS)
        end
    end
    return head
end


return _M

-- Keeps the text of a request that a `private` rule matched out of APISIX's logs and cache.
local plugins = require("apisix.plugin")
local filters = require("system_one.filters")

local ngx = ngx
local pcall = pcall

local _M = {}


local function forget_bodies(ctx)
    ctx.resp_body = nil
    if not ctx.system_one_forgot_body then
        ctx.system_one_forgot_body = true
        pcall(ngx.req.set_body_data, "")  -- it fails if nobody has read the body
    end
end


-- Removes all that loggers would read. Content moderation needs some of it until the answer ends.
function _M.forget(ctx)
    forget_bodies(ctx)
    ctx.llm_request, ctx.llm_response_text = nil, nil
    ctx.var.llm_request_body, ctx.var.llm_response_text = nil, nil
end


-- A logger in a global rule runs before this plugin's log phase, so that alone would be too late.
local FORGETTER = {
    name = "system_one",
    body_filter = function(_, ctx)
        if ngx.arg[2] then
            _M.forget(ctx)
        else
            forget_bodies(ctx)
        end
    end,
}


function _M.protect(ctx)
    plugins.skip_plugin(ctx, "ai-cache")  -- it would embed the prompt, and store the answer
    ctx.system_one.is_private = true
    filters.add(ctx, FORGETTER)
end


return _M

-- What the overlay needs from the plugins that handle a request's body before ai-proxy-multi.
local protocols = require("apisix.plugins.ai-protocols")
local request = require("system_one.request")
local routes = require("system_one.route")

local ipairs = ipairs
local type = type

local MAX_INSERTED = 32

local is_noting = false

local _M = {}


-- Called before such a plugin runs. On a system_one route, returns a status and a body if the
-- request's body is too costly to parse.
function _M.check_body(ctx)
    local list = ctx.plugins
    for i = 1, list and #list or 0, 2 do
        if list[i].name == "ai-proxy-multi" and routes.is_ours(list[i + 1]) then
            return request.check_limits(list[i + 1], ctx)
        end
    end
end


local function noting(stock)
    return function(body, ctx, messages)
        for _, message in ipairs(type(messages) == "table" and messages or {}) do
            local inserted = ctx.system_one_inserted or {}
            if type(message.content) == "string" and #inserted < MAX_INSERTED then
                inserted[#inserted + 1] = message.content
                ctx.system_one_inserted = inserted
            end
        end
        return stock(body, ctx, messages)
    end
end


-- ai-prompt-decorator and ai-rag add their messages through these two functions. Their texts are
-- noted on ctx, so that the router can tell them from the user's.
function _M.note_inserted()
    if not is_noting then  -- the module outlives a plugin reload
        is_noting = true
        protocols.prepend_messages = noting(protocols.prepend_messages)
        protocols.append_messages = noting(protocols.append_messages)
    end
end


return _M

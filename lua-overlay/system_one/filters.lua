-- Response filters for one request. One on the plugin itself would run for stock routes too.
local NO_CONF = {}

local _M = {}


-- `filter` is like a plugin: a name and phase functions. It runs after the route's plugins.
function _M.add(ctx, filter)
    local list = ctx.plugins
    if list then
        list[#list + 1], list[#list + 2] = filter, NO_CONF
    end
end


return _M

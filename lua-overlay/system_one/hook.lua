-- The overlay's entry: `apisix.lua_module_hook: system_one.hook`.
--
-- This runs before APISIX is loaded, so it may require nothing of it. It only arranges that
-- ai-proxy-multi is extended each time that it is loaded, plugin reloads included.
local PLUGIN = "apisix.plugins.ai-proxy-multi"

if ngx.config.subsystem ~= "http" then
    return true
end

local earlier_loader = package.preload[PLUGIN]

package.preload[PLUGIN] = function(name)
    local load_stock = earlier_loader
                       or assert(loadfile(assert(package.searchpath(name, package.path))))
    local plugin = load_stock(name)

    -- Whatever is wrong with the overlay, the other algorithms must keep working.
    local ok, err = pcall(function()
        require("system_one.seams").check(plugin)
        require("system_one.plugin").extend(plugin)
    end)
    if not ok then
        ngx.log(ngx.ERR, "system_one is off, and its routes will be rejected: ", err)
    end
    return plugin
end

return true

-- The overlay's entry: `apisix.lua_module_hook: system_one.hook`.
--
-- This runs before APISIX is loaded, so it may require nothing of it. It only arranges that
-- some plugins are extended each time that they are loaded, plugin reloads included.
local assert = assert
local loadfile = loadfile
local ngx = ngx
local package = package
local pairs = pairs
local pcall = pcall
local require = require

-- The plugins that parse a request's body before ai-proxy-multi runs, and their phases.
local EARLIER_PARSERS = {
    ["request-validation"] = "rewrite",
    ["body-transformer"] = "rewrite",
    ["ai-prompt-template"] = "rewrite",
    ["ai-prompt-decorator"] = "rewrite",
    ["ai-request-rewrite"] = "access",
    ["ai-prompt-guard"] = "access",
    ["ai-rag"] = "access",
}

if ngx.config.subsystem ~= "http" then
    return true
end

local neighbours  -- nil unless the overlay is on


-- Whatever is wrong with the overlay, the stock plugin must keep working.
local function when_loaded(name, extend, complaint)
    local module = "apisix.plugins." .. name
    local earlier_loader = package.preload[module]
    package.preload[module] = function()
        local load_stock = earlier_loader
                           or assert(loadfile(assert(package.searchpath(module, package.path))))
        local plugin = load_stock(module)
        local ok, err = pcall(extend, plugin)
        if not ok then
            ngx.log(ngx.ERR, complaint, ": ", err)
        end
        return plugin
    end
end


when_loaded("ai-proxy-multi", function(plugin)
    require("system_one.seams").check(plugin)
    require("system_one.plugin").extend(plugin)
    neighbours = require("system_one.neighbours")
    neighbours.note_inserted()
end, "system_one is off, and its routes will be rejected")

for name, phase in pairs(EARLIER_PARSERS) do
    when_loaded(name, function(plugin)
        local stock = plugin[phase]
        plugin[phase] = stock and function(conf, ctx)
            if neighbours then
                local code, body = neighbours.check_body(ctx)
                if code then
                    return code, body
                end
            end
            return stock(conf, ctx)
        end
    end, "system_one cannot limit the bodies that " .. name .. " parses")
end

return true

-- What every filter does to HTTP messages.

local _M = {}


function _M.respond(handle, reply)
    handle:respond({
        [":status"] = reply.status,
        ["content-type"] = "application/json",
        ["allow"] = reply.allow,
    }, reply.body)
end


-- Pseudo-headers stay.
function _M.keep_only(headers, kept)
    local others = {}
    for name in pairs(headers) do
        if not kept[name] and name:sub(1, 1) ~= ":" then
            others[#others + 1] = name
        end
    end
    for _, name in ipairs(others) do
        headers:remove(name)
    end
end


return _M

-- News for the runner: outcomes, and rests after a 429. The log phase has no sockets, and no
-- request should wait for these calls, so they are made from timers, in batches.
local core = require("apisix.core")
local runner = require("system_one.runner")
local trouble = require("system_one.trouble")

local move = table.move
local ngx = ngx
local next = next
local pairs = pairs
local pcall = pcall

local BATCH_SECONDS = 0.02
local RETRY_SECONDS = 1
local MAX_BATCH = 200
local MAX_WAITING = 10000  -- outcomes in each of the two boxes

local _M = {}


local function batch_at(list, first)
    local batch = {}
    for i = first, first + MAX_BATCH - 1 do
        batch[i - first + 1] = list[i]
    end
    return batch
end


local function put(box, route, outcome)
    if box.size >= MAX_WAITING then
        return trouble.warn(route.id, "outcomes are lost", ": the runner takes too few")
    end
    local list = box.lists[route] or {}
    box.lists[route], box.size = list, box.size + 1
    list[#list + 1] = outcome
end


-- Runs `box.send` for one timer at a time. A frozen runner must not use up the timers, which
-- APISIX's own work needs too.
local function flush(_, box, delay)
    box.is_scheduled[delay] = false
    if box.is_sending then
        box.is_overdue = true
        return
    end
    local lists, size = box.lists, box.size
    box.lists, box.is_sending, box.is_overdue = {}, true, false
    local ok, unsent = pcall(box.send, lists)
    box.size, box.is_sending = box.size - size, false
    if not ok then
        core.log.error("system_one: outcomes are lost: ", unsent)
    end
    for route, list in pairs(ok and unsent or {}) do
        for i = 1, #list do
            put(box, route, list[i])
        end
    end

    delay = box.next_delay
    if (box.is_overdue or ok and unsent and next(unsent)) and not box.is_scheduled[delay]
       and not (delay > 0 and ngx.worker.exiting()) then
        box.is_scheduled[delay] = ngx.timer.at(delay, flush, box, delay)
    end
end


local function schedule(box, delay)
    if not box.is_scheduled[delay] then
        box.is_scheduled[delay] = ngx.timer.at(delay, flush, box, delay)
    end
end


local function new_box(send, next_delay)
    return {send = send, next_delay = next_delay, lists = {}, size = 0, is_scheduled = {}}
end


local rests = {}  -- by route, then by instance: seconds


local function send_news(lists)
    local taken = rests
    rests = {}
    for route, seconds in pairs(taken) do
        if not runner.is_down(route) then
            runner.tell(route, "rests", seconds)  -- an older runner refuses them
        end
    end
    for route, list in pairs(lists) do
        for first = 1, #list, MAX_BATCH do
            local err = runner.is_down(route) and "the runner is down"
                        or runner.tell(route, "outcomes", batch_at(list, first))
            if err then
                trouble.warn(route.id, "outcomes are lost", ": " .. err)
                break
            end
        end
    end
end


-- Returns the outcomes that are still to be sent. The runner is pinged first, since a frozen one
-- reads what it was sent once it thaws, and would count an outcome again for each try.
local function send_backlog(lists)
    if runner.ping() then
        return lists
    end
    local unsent = {}
    for route, list in pairs(lists) do
        for first = 1, #list, MAX_BATCH do
            local err = runner.tell(route, "outcomes", batch_at(list, first))
            if err then
                local from = err == "timeout" and first + MAX_BATCH or first
                unsent[route] = list[from] and move(list, from, #list, 1, {})
                break
            end
        end
    end
    return unsent
end


local news, backlog = new_box(send_news, 0), new_box(send_backlog, RETRY_SECONDS)


function _M.add_outcome(route, outcome, is_urgent)
    put(news, route, outcome)
    schedule(news, (is_urgent or ngx.worker.exiting()) and 0 or BATCH_SECONDS)
end


-- The outcome of a request that was routed without the runner. It waits until the runner is back.
function _M.add_unplanned(route, outcome)
    put(backlog, route, outcome)
    schedule(backlog, ngx.worker.exiting() and 0 or RETRY_SECONDS)
end


function _M.add_rest(route, instance, seconds)
    rests[route] = rests[route] or {}
    rests[route][instance] = seconds
    schedule(news, 0)
end


return _M

"""How outcomes leave a worker, with timers that the test runs by hand."""

WORLD = """
local world = {timers = {}, waiting = {}, sent = 0}
ngx = {
    status = 200,
    now = function() return 1 end,
    worker = {exiting = function() return false end},
    timer = {at = function(_, run, delay)
        table.insert(world.timers, function() run(false, delay) end)
        return true
    end},
}
package.loaded["apisix.core"].json.encode = function(batch) return #batch end
package.loaded["apisix.core"].log = {error = function() end}
package.loaded["system_one.trouble"] = {warn = function() end}
package.loaded["system_one.runner"] = {tell = function(_, _, size)
    if world.is_frozen then
        table.insert(world.waiting, (coroutine.running()))
        coroutine.yield()
    end
    assert(not world.is_broken)
    world.sent = world.sent + size
end}
local route = {id = "r"}

function world.run_timers()
    while world.timers[1] do
        coroutine.wrap(table.remove(world.timers, 1))()
    end
end

function world.answer(times)
    for _ = 1, times do
        require("system_one.outcomes").add({
            system_one = {route = route, instance = "a", plan = {instances = {"b"}}},
            llm_request_start_time = 0,
            var = {},
        })
        world.run_timers()
    end
end

function world.thaw()
    world.is_frozen = false
    coroutine.resume(world.waiting[1])
    world.run_timers()
end
return world
"""


def test_a_frozen_runner_holds_one_timer_and_gets_every_outcome_later(lua):
    world = lua.run(WORLD)
    world[b"is_frozen"] = True
    world[b"answer"](500)
    assert len(world[b"waiting"]) == 1
    world[b"thaw"]()
    assert world[b"sent"] == 500


def test_errors_in_sending_do_not_stop_later_outcomes(lua):
    world = lua.run(WORLD)
    world[b"is_broken"] = True
    world[b"answer"](10_001)
    world[b"is_broken"] = False
    world[b"answer"](1)
    assert world[b"sent"] == 1

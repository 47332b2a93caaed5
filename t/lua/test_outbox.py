"""How outcomes leave a worker, with timers that the test runs by hand."""

import pytest

WORLD = """
local world = {timers = {}, waiting = {}, sent = 0, pings = 0}
ngx = {
    worker = {exiting = function() return false end},
    timer = {at = function(delay, run, ...)
        local arguments = {...}
        table.insert(world.timers, function() run(false, unpack(arguments)) end)
        return true
    end},
}
package.loaded["apisix.core"].log = {error = function() end}
package.loaded["system_one.trouble"] = {warn = function() end}
package.loaded["system_one.runner"] = {
    is_down = function() return false end,
    ping = function() return world.is_dead and "refused" or nil end,
    tell = function(_, _, batch)
        if world.is_frozen then
            table.insert(world.waiting, (coroutine.running()))
            coroutine.yield()
        end
        assert(not (world.is_broken or world.is_dead))
        if world.room and world.sent >= world.room then
            return world.error
        end
        world.sent = world.sent + #batch
    end,
}
local route = {id = "r"}

function world.run_timers()
    local due = world.timers
    world.timers = {}
    for _, timer in ipairs(due) do
        coroutine.wrap(timer)()
    end
end

function world.answer(times, how)
    for _ = 1, times do
        require("system_one.outbox")[how or "add_outcome"](route, {}, true)
        if not how then
            world.run_timers()
        end
    end
end

function world.thaw()
    world.is_frozen = false
    coroutine.resume(world.waiting[1])
    world.run_timers()
end
return world
"""


@pytest.fixture
def world(lua):
    return lua.run(WORLD)


def test_a_frozen_runner_holds_one_timer_and_gets_every_outcome_later(world):
    world[b"is_frozen"] = True
    world[b"answer"](500)
    assert len(world[b"waiting"]) == 1
    world[b"thaw"]()
    assert world[b"sent"] == 500


def test_errors_in_sending_do_not_stop_later_outcomes(world):
    world[b"is_broken"] = True
    world[b"answer"](10_001)
    world[b"is_broken"] = False
    world[b"answer"](1)
    assert world[b"sent"] == 1


def test_the_backlog_is_bounded_and_is_sent_once(world):
    world[b"is_dead"] = True
    for _ in range(3):
        world[b"answer"](5000, b"add_unplanned")
        world[b"run_timers"]()
    world[b"is_dead"] = False
    world[b"run_timers"]()
    assert (world[b"sent"], len(world[b"timers"])) == (10_000, 0)


@pytest.mark.parametrize(("error", "sent"), [(b"closed", 500), (b"timeout", 300)])
def test_a_batch_is_sent_again_unless_it_may_have_arrived(world, error, sent):
    world[b"room"], world[b"error"] = 200, error
    world[b"answer"](500, b"add_unplanned")
    world[b"run_timers"]()
    world[b"room"] = None
    world[b"run_timers"]()
    assert world[b"sent"] == sent

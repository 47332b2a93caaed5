"""The overlay's client, against scripted sockets and the Python runner's own frames."""

import random

import pytest

from apisix_system_one.gateways.apisix import wire

WORLD = """
local world = {now = 100, sent = {}, closed = 0, kept = 0, reused = 0}
local reply_to = ...
local unread = ""
local sock = {
    settimeout = function() end,
    connect = function() return not world.is_down or nil, "connection refused" end,
    getreusedtimes = function() return world.reused end,
    setkeepalive = function() world.kept = world.kept + 1 end,
    close = function()
        world.closed, world.reused = world.closed + 1, math.max(world.reused - 1, 0)
    end,
    send = function(_, frame)
        table.insert(world.sent, frame.id and "call" or "prepare")
        unread = reply_to(frame.id)
        return 1
    end,
    receive = function(_, size)
        if unread == "closed" or unread == "timeout" then
            return nil, unread
        end
        local data = unread:sub(1, size)
        unread = unread:sub(size + 1)
        return data
    end,
}
ngx = {now = function() return world.now end, socket = {tcp = function() return sock end}}
for _, name in ipairs({"flatbuffers", "A6.HTTPReqCall.Req", "A6.Method", "A6.PrepareConf.Req",
                       "A6.TextEntry"}) do
    package.loaded[name] = {}
end
local wire = require("system_one.wire")
wire.prepare_conf = function() return {} end
wire.template = function() return {} end
wire.call = function(_, id) return {id = id} end
local map = {get = rawget, set = rawset}
package.loaded["resty.lrucache"] = {new = function() return setmetatable({}, {__index = map}) end}
package.loaded["system_one.attr"] = {socket = function() return "unix:/runner.sock" end}
package.loaded["system_one.trouble"] = {warn = function(_, _, why) world.why = why end}
package.loaded["apisix.core"].log = {warn = function() end}
return world
"""
PLAN = b'{"version": 1, "reason": "ranked"}'


class Client:
    """`script` holds the next replies to calls: bytes, or functions of the call's id."""

    def __init__(self, lua):
        self.lua, self.script = lua, []
        self.world = lua.run(WORLD, self._reply)
        self.route = lua({"id": "r", "digest": "d", "json": "{}", "timeout": 3000})

    def _reply(self, id):
        if id is None:
            return wire.token_reply(7)
        reply = self.script.pop(0) if self.script else wire.stop_reply(id, PLAN)
        return reply(id) if callable(reply) else reply

    def ask(self):
        self.world[b"sent"] = self.lua([])
        ask = self.lua.require("runner")[b"ask"]
        return ask(self.route, self.lua({"kind": "plan"}), b"{}") is not None

    def __getattr__(self, name):
        return self.lua.back(self.world[name.encode()])


@pytest.fixture
def client(lua):
    made = Client(lua)
    assert (made.ask(), made.sent) == (True, ["prepare", "call"])
    return made


def test_the_conf_is_sent_once_and_the_socket_is_kept(client):
    assert (client.ask(), client.sent, client.kept, client.closed) == (True, ["call"], 2, 0)


def test_a_stale_token_is_renewed_on_the_same_socket(client):
    client.script = [wire.error_reply(wire.Code.CONF_TOKEN_NOT_FOUND)]
    assert (client.ask(), client.sent, client.closed) == (True, ["call", "prepare", "call"], 0)


def test_dead_sockets_of_a_restarted_runner_are_passed_over(client):
    client.world[b"reused"], client.script = 3, [b"closed"] * 3
    assert (client.ask(), client.closed) == (True, 3)


def test_after_a_timeout_the_socket_is_closed_and_nothing_is_retried(client):
    client.script = [b"timeout"]
    assert (client.ask(), client.sent, client.closed, client.kept) == (False, ["call"], 1, 1)


def test_the_reply_to_another_call_is_never_used(client):
    client.script = [lambda id: wire.stop_reply(id + 1, PLAN)] * 2
    assert (client.ask(), client.closed) == (False, 2)


def test_a_plan_of_another_version_is_not_used(client):
    client.script = [lambda id: wire.stop_reply(id, b'{"version": 2}')]
    assert (client.ask(), "another version" in client.why) == (False, True)


def test_the_breaker_opens_probes_and_closes(client):
    client.script = [b"timeout"] * 6
    assert [client.ask() for _ in range(5)] == [False] * 5
    assert (client.ask(), client.sent) == (False, [])
    client.world[b"now"] += 1.1
    assert (client.ask(), client.sent) == (False, ["call"])
    assert (client.ask(), client.sent) == (False, [])
    client.world[b"now"] += 1.1
    assert [client.ask(), client.ask()] == [True, True]


def test_one_probe_at_a_time_and_a_lost_one_is_replaced(lua):
    breaker = lua.require("breaker")[b"new"]()
    for _ in range(5):
        breaker[b"failed"](breaker, 10, 10)
    admitted = [breaker[b"admit"](breaker, now, now + 3) for now in (10.5, 11, 11, 14, 15)]
    assert admitted == [False, True, False, False, True]


def test_no_damage_to_a_reply_raises_an_error(client):
    answer, dice = client.lua.require("wire")[b"answer"], random.Random(1)
    good = wire.stop_reply(5, PLAN)[4:]
    assert answer(2, good, 5)[0] == PLAN
    for _ in range(3000):
        data = bytearray(good[: dice.randrange(1, len(good) + 1)])
        data[dice.randrange(len(data))] = dice.randrange(256)
        body, error = answer(dice.randrange(3), bytes(data), 5)
        assert (body is None) != (error is None)

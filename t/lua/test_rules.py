"""The rules that Lua shares with Python, on the same cases."""

import pytest

from t.cases import BAD_ROUTES, WALK, bad_routes


def cases(section):
    return pytest.mark.parametrize("case", WALK[section], ids=lambda case: case["title"])


@cases("walk")
def test_the_walk(lua, case):
    next_instance, tried = lua.require("walk")[b"next_instance"], []

    def state(name, _):
        return case["state"].get(name.decode(), "up").encode()

    while name := next_instance(lua(case["plan"]), lua(dict.fromkeys(tried, True)), state):
        assert name.decode() not in tried
        tried.append(name.decode())
    assert tried == case["tried"]


@cases("retry")
def test_what_is_retried(lua, case):
    numbers = case["status"], case["retries"], case["elapsed_ms"]
    assert lua.require("walk")[b"may_retry"](lua(case["conf"]), *numbers) == case["retry"]


@cases("offline")
def test_the_offline_plan(lua, case):
    conf = {"system_one_opts": case["system_one_opts"], "instances": WALK["offline_instances"]}
    make = lua.require("walk")[b"offline_plan"]
    plan = lua.back(make(lua(conf), lua(case["tier"]), lua(case["protocol"])))
    assert (plan["instances"], plan["reserves"]) == (case["instances"], case["reserves"])


def fault(lua, block):
    find = lua.require("consistency")[b"fault"]
    return lua.back(find(lua(block["system_one_opts"]), lua(block["instances"])))


@bad_routes("consistency")
def test_a_contradiction_is_named(lua, block, names):
    assert names in fault(lua, block)


@pytest.mark.parametrize(
    "endpoint", ["http://h", "https://u:p@h:65535/a:b?c", "http://[::1]:80/v1", "$ENV://URL"]
)
def test_a_sound_route_has_no_fault(lua, endpoint):
    options = {"system_one_opts": {"endpoint": endpoint, "model": "m"}}
    assert fault(lua, BAD_ROUTES["block"] | options) is None

"""The bootstrap's Lua, in LuaJIT, against the Python that it must agree with."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lupa.luajit21 import LuaRuntime

from apisix_system_one.gateways.envoy import scripts
from apisix_system_one.gateways.shared.upstream import BodyChanges
from apisix_system_one.route.plugin import PluginConf

CASES = json.loads((Path(__file__).parents[1] / "cases" / "walk.json").read_text())
LUA = LuaRuntime()
WALK, BODY = LUA.execute(scripts.source("walk")), LUA.execute(scripts.source("body"))
SET_MODEL = BodyChanges({"model": "m"}, {}, False, ())

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
names = st.sampled_from(["model", "a", "b", 'q"\\', "/", "\n"])
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-9, 9)
    | st.text('"\\{}[],: é😀', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(names, values, max_size=4)


def in_lua(value):
    return LUA.eval(scripts.literal(value))


def changed(text, changes=SET_MODEL):
    result = BODY.changed(text, in_lua(scripts.body_changes("a", changes)))
    return result and result[0]


@pytest.mark.parametrize("case", CASES["walk"], ids=lambda case: case["title"])
def test_walk(case):
    state = case["state"]
    awake = {
        part: [name for name in case["plan"][part] if state.get(name) != "limited"]
        for part in ("instances", "reserves")
    }
    order = WALK.order(in_lua(case["plan"] | awake), lambda name: name not in state)
    assert list(order.values()) == case["tried"]


@pytest.mark.parametrize("case", CASES["retry"], ids=lambda case: case["title"])
def test_retry(case):
    rules = in_lua(scripts.retry_rules(PluginConf.model_construct(**case["conf"])))
    retries = WALK.may_retry(rules, case["status"], case["retries"], case["elapsed_ms"])
    assert retries == case["retry"]


@quick
@given(st.text())
def test_any_text_stays_text(text):
    assert in_lua(text) == text


@quick
@given(objects, objects, objects, st.booleans(), st.lists(names, max_size=1), st.booleans())
def test_a_body_changes_as_in_python(body, assign, merge, force, remove, spaced):
    changes = BodyChanges(assign, merge, force, tuple(remove))
    text = json.dumps(body, indent=1 if spaced else None, ensure_ascii=spaced)
    assert json.loads(changed(text, changes)) == changes.apply(body)


def test_no_spelling_of_model_survives():
    text = r'{"model": "x", "n": 1.10, "mod\u0065l": "y", "o": {"model": "z"}, "model": "w"}'
    assert changed(text) == '{"n": 1.10,"o": {"model": "z"},"model":"m"}'


def test_an_instance_with_no_model_gets_the_clients_but_never_auto():
    nothing = BodyChanges({}, {}, False, ())
    assert changed('{"model": "mine"}', nothing) == '{"model":"mine"}'
    assert changed('{"model": "auto", "n": 1}', nothing) == '{"n": 1}'


@pytest.mark.parametrize(
    "text", ["", "3", "[]", "{", '{"a"}', '{"a":}', '{"a":1,}', '{"a":"\\"}', '{"a":[[]}', "{}{}"]
)
def test_what_is_no_object_is_refused(text):
    assert changed(text) is None

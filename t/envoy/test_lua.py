"""The bootstrap's Lua, in LuaJIT, against the Python that it must agree with."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lupa.luajit21 import LuaRuntime

from apisix_system_one.gateways.envoy import scripts
from apisix_system_one.gateways.envoy.restrictions import NO_TIER, Restrictions
from apisix_system_one.gateways.shared import limits, upstream
from apisix_system_one.gateways.shared.upstream import BodyChanges
from apisix_system_one.policy.eligibility import tier_name
from apisix_system_one.route.plugin import Instance, PluginConf
from apisix_system_one.route.router_conf import RouterConf
from t.cases import merged
from t.core.test_offline import body_of

FILES = {
    name: json.loads((Path(__file__).parents[1] / "cases" / f"{name}.json").read_text())
    for name in ("walk", "bodies", "offline")
}
LUA = LuaRuntime()
JSON = LUA.execute(scripts.source("json"))
WALK, BODY, SEALED, OFFLINE = (
    LUA.execute(scripts.source(name), JSON) for name in ("walk", "body", "sealed", "offline")
)
SET_MODEL = BodyChanges({"model": "m"}, {}, False, ())

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
names = st.sampled_from(["model", "a", "b", 'q"\\', "/", "\n", "größe", "😀"])
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-9, 9)
    | st.text('"\\{}[],: é😀', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)
some, renames = st.lists(names, max_size=1), st.dictionaries(names, names, max_size=3)
objects = st.dictionaries(names, values, max_size=4)


def in_lua(value):
    return LUA.eval(scripts.literal(value))


def changed(text, changes=SET_MODEL):
    result = BODY.changed(text, in_lua(scripts.body_changes("a", changes)))
    return result and result[0]


def cases(file, kind):
    return pytest.mark.parametrize("case", FILES[file][kind], ids=lambda case: case["title"])


def walked(plan, state, conf, windows, answer_of):
    """The instances that are tried, as plan.lua and retry.lua find them."""
    awake = WALK.where(in_lua(plan), lambda name: state.get(name) != "limited")
    course = awake and WALK.usable(awake, lambda name: name not in state)
    rules = in_lua(scripts.retry_rules(PluginConf.model_construct(**conf)))
    attempts, name = [], course and WALK.first(course)
    while name:
        status, cause = [*answer_of(name), None][:2]
        attempts.append({"instance": name, "cause": cause, "ms": 1})
        name = status != 200 and WALK.after(
            course, rules, *map(in_lua, (windows, attempts)), status
        )
    return [attempt["instance"] for attempt in attempts]


@cases("walk", "walk")
def test_walk(case):
    conf = {"fallback_strategy": "http_5xx"}
    assert walked(case["plan"], case["state"], conf, {}, lambda _: [503]) == case["tried"]


@cases("walk", "after")
def test_holders_overflows_and_late_tokens(case):
    plan = {"instances": ["a", "b"], "reserves": ["r", "s"], "holders": case["holders"]}
    given = case["state"], case["conf"], case["windows"]
    assert walked(plan, *given, lambda name: case["answers"].get(name, [200])) == case["tried"]


def offline_plan(instances, case):
    """The plan or the refusal, and the rules that count, as admit.lua and plan.lua find them."""
    options = {"embeddings": {"provider": "local"}} | case["system_one_opts"]
    conf = RouterConf(route="r", system_one_opts=options, instances=instances)
    tables = in_lua(Restrictions(conf).tables())
    headers = {upstream.header_of(k, ""): v for k, v in case.get("variables", {}).items()}
    rules = [r for r in tables.rules.values() if OFFLINE.variable_holds(r, headers.get(r.header))]
    tier = tier_name(conf.system_one_opts, case["tier"]) or NO_TIER
    text = json.dumps(body_of(case))
    _, fields = JSON.split(text, tables.fields)
    model = tables.pinning and fields.model and (JSON.string(fields.model) or fields.model != '""')
    size = tables.max_costs[tier] and OFFLINE.size_of(tables.unread, text, fields)
    return OFFLINE.plan(tables, tier, case["protocol"], LUA.table_from(rules), model, size), rules


@cases("offline", "cases")
def test_restrictions_hold_without_the_service(case):
    found, rules = offline_plan(FILES["offline"]["instances"], case)
    assert [rule.name for rule in rules] == case["rules"]
    assert any(rule.private for rule in rules) == case["is_private"]
    if wanted := case.get("refusal"):
        plan, refusal = found
        error = json.loads(refusal.body)["error"]
        assert (plan, int(refusal.status), error["code"]) == (
            None,
            wanted["status"],
            wanted["code"],
        )
        assert wanted["names"] in error["message"]
    else:
        assert [*found.instances.values()] == case["instances"]
        assert [*found.reserves.values()] == case["reserves"]
        assert set(found.allowed) == {*case["instances"], *case["reserves"]}


@cases("bodies", "parameters")
def test_parameters(case):
    fields = {"name": "a", "description": "A.", "override": {"endpoint": "http://llm.test"}}
    instance = Instance.model_validate(merged(fields, case["instance"]))
    changes = upstream.targets(instance)[case["protocol"]].body
    assert json.loads(changed(json.dumps(case["body"]), changes)) == case["sent"]


@cases("bodies", "sealed")
@pytest.mark.parametrize("indent", [None, 1])
def test_sealed_blocks(case, indent):
    text, up_to = json.dumps(case["body"], indent=indent), ""
    if "a" in case["holders"]:
        up_to = case["foreign"] or "the end of no block"
    sent = SEALED.without(text, up_to, in_lua(scripts.sealed_shapes()))
    assert json.loads(sent) == case["sent"]
    assert (sent == text) == (case["sent"] == case["body"])


@cases("bodies", "limits")
def test_limits(case):
    text = "".join(text * times for text, times in case["parts"])
    found = JSON.excess(text, in_lua({"depth": limits.MAX_DEPTH, "values": limits.MAX_VALUES}))
    assert found == {None: None, "too_deep": "depth", "too_many": "values"}[case["refused"]]


@quick
@given(st.text(), st.booleans())
def test_a_string_is_read_however_it_is_escaped(text, escaped):
    assert JSON.string(json.dumps(text, ensure_ascii=escaped)) == text


@cases("walk", "retry")
def test_retry(case):
    rules = in_lua(scripts.retry_rules(PluginConf.model_construct(**case["conf"])))
    retries = WALK.may_retry(rules, case["status"], case["retries"], case["elapsed_ms"])
    assert retries == case["retry"]


@quick
@given(st.text())
def test_any_text_stays_text(text):
    assert in_lua(text) == text


@quick
@given(objects, objects, objects, st.booleans(), some, some, renames, st.booleans())
def test_a_body_changes_as_in_python(body, assign, merge, force, remove, drop, rename, spaced):
    changes = BodyChanges(assign, merge, force, tuple(remove), tuple(drop), rename)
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

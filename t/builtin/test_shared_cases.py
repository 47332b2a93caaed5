"""The cases on bodies and answers that the Lua overlay must pass too."""

import json
from pathlib import Path

import pytest

from apisix_system_one.gateways.shared import limits, upstream, verdict
from apisix_system_one.gateways.shared.body import Body
from apisix_system_one.plan import Plan, Reason
from apisix_system_one.route.plugin import Instance
from t.cases import merged


def cases(file, kind):
    found = json.loads((Path(__file__).parents[1] / "cases" / f"{file}.json").read_text())[kind]
    return pytest.mark.parametrize("case", found, ids=lambda case: case.get("title"))


def instance(fields):
    return Instance.model_validate(
        {"name": "a", "description": "A.", "provider": "openai"} | fields
    )


@cases("bodies", "protocols")
def test_protocols(case):
    one = instance({"provider": case["provider"], "override": {"endpoint": case["endpoint"]}})
    assert sorted(upstream.protocols_on_apisix(one)) == sorted(case["apisix"])
    if case["others"] is None:
        with pytest.raises(upstream.Unsupported):
            upstream.protocols(one)
    else:
        assert sorted(upstream.protocols(one)) == sorted(case["others"])


@cases("bodies", "forced")
def test_forced_max_tokens(case):
    assert instance(case["instance"]).forced_max_tokens == case["max_tokens"]


@cases("bodies", "parameters")
def test_parameters(case):
    one = instance(merged({"override": {"endpoint": "http://llm.test"}}, case["instance"]))
    changes = upstream.targets(one)[case["protocol"]].body
    body = Body(json.dumps(case["body"]).encode())
    assert json.loads(body.changed(changes)) == case["sent"]
    assert json.loads(body.changed(upstream.BodyChanges({}, {}, False, ()))) == case["body"]


@cases("bodies", "sealed")
def test_sealed_blocks(case):
    plan = Plan("", Reason.RANKED, holders=case["holders"], is_sealed=True, foreign=case["foreign"])
    body, nothing = Body(json.dumps(case["body"]).encode()), upstream.BodyChanges({}, {}, False, ())
    assert json.loads(body.changed(nothing, plan, "a")) == case["sent"]
    assert json.loads(body.changed(nothing)) == case["body"]


@cases("bodies", "limits")
def test_limits(case):
    body = "".join(text * times for text, times in case["parts"]).encode()
    messages = {None: None, "too_deep": limits.TOO_DEEP, "too_many": limits.TOO_MANY}
    assert limits.excess(body) == messages[case["refused"]]


@cases("answers", "events")
def test_events(case):
    assert verdict.of_event(case["data"]) == case["verdict"]
    if "status" in case:
        assert verdict.status_of(verdict.error_of(case["data"])) == case["status"]


@cases("answers", "wholes")
def test_whole_bodies(case):
    assert verdict.of_whole(case["data"]) == case["verdict"]
    if "status" in case:
        assert verdict.status_of(verdict.error_of(case["data"])) == case["status"]


@cases("answers", "overflows")
def test_overflows(case):
    assert verdict.is_overflow(case["body"].encode()) == case["overflow"]

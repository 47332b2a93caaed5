"""The plan without a runner, on the cases that the Lua twins must pass too."""

import json
from pathlib import Path

import pytest

from apisix_system_one.conversation.reader import model_in
from apisix_system_one.policy.offline import offline_plan
from apisix_system_one.policy.unread import size_of
from apisix_system_one.route.router_conf import RouterConf

CASES = json.loads((Path(__file__).parents[1] / "cases/offline.json").read_text())


def body_of(case):
    return ({} if case["model"] is None else {"model": case["model"]}) | case.get("body", {})


def in_python(conf, tier, protocol, variables, body):
    size = size_of(json.dumps(body).encode(), body)
    return offline_plan(conf, tier, protocol, variables, model_in(body), size)


@pytest.mark.parametrize("case", CASES["cases"], ids=lambda case: case["title"])
def test_restrictions_hold_without_the_runner(case):
    options = {"embeddings": {"provider": "local"}} | case["system_one_opts"]
    conf = RouterConf(route="r", system_one_opts=options, instances=CASES["instances"])
    plan = in_python(conf, case["tier"], case["protocol"], case["variables"], body_of(case))
    assert ([*plan.rules], plan.is_private) == (case["rules"], case["is_private"])
    if wanted := case.get("refusal"):
        error = plan.refusal.body["error"]
        assert (plan.refusal.status, error["code"]) == (wanted["status"], wanted["code"])
        assert wanted["names"] in error["message"]
        assert plan.instances + plan.reserves == ()
    else:
        assert ([*plan.instances], [*plan.reserves]) == (case["instances"], case["reserves"])

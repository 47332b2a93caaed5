"""The cases that the Lua overlay must pass too."""

import json
from pathlib import Path

import pytest

from apisix_system_one.gateways.shared.walk import Walk, may_retry, next_instance
from apisix_system_one.plan import Plan, Reason
from apisix_system_one.route.plugin import PluginConf

CASES = json.loads((Path(__file__).parents[1] / "cases" / "walk.json").read_text())
RANKER = {"embeddings": {"provider": "local"}}


def cases(kind):
    return pytest.mark.parametrize("case", CASES[kind], ids=lambda case: case["title"])


@cases("walk")
def test_walk(case):
    plan, tried = Plan("", Reason.RANKED, **case["plan"]), []
    while name := next_instance(plan, tried, lambda name: case["state"].get(name, "up")):
        tried.append(name)
    assert tried == case["tried"]


@cases("retry")
def test_retry(case):
    block = {
        "balancer": {"algorithm": "system_one"},
        "system_one_opts": RANKER,
        "instances": [{"name": "a", "description": "All.", "provider": "openai"}],
    }
    conf = PluginConf.model_validate(block | case["conf"])
    assert may_retry(conf, case["status"], case["retries"], case["elapsed_ms"]) == case["retry"]


@cases("after")
def test_after_a_failure(case):
    instances = [
        {"name": name, "description": "All.", "provider": "openai"}
        | {"capabilities": {"context_window": case["windows"].get(name)}}
        for name in "abrs"
    ]
    block = {"balancer": {"algorithm": "system_one"}, "system_one_opts": RANKER}
    conf = PluginConf.model_validate(block | {"instances": instances} | case["conf"])
    plan = Plan("", Reason.RANKED, ("a", "b"), ("r", "s"), holders=tuple(case["holders"]))
    walk = Walk(plan, conf, lambda name: case["state"].get(name, "up"))
    tried = [walk.first()]
    while answer := case["answers"].get(tried[-1]):
        if not (name := walk.after(tried[-1], answer[0], 5, *answer[1:])):
            break
        tried.append(name)
    assert tried == case["tried"]

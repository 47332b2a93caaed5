"""The plan without a runner is the same in Lua as in Python."""

import json
import random

from apisix_system_one.plan import RULES_HEADER, header_name
from apisix_system_one.route.router_conf import CHAT, RESPONSES, RouterConf
from t.cases import merged
from t.core.test_offline import CASES, body_of, in_python
from t.lua.test_rules import cases

RANKER = {"endpoint": "http://ranker.test", "model": "m", "debugging": True}
NAMES = ["a", "b", "c", "d"]


def in_lua(lua, conf, tier, protocol, variables, body):
    head = merged({}, {"tier": tier, "protocol": protocol, "variables": variables})
    given = map(lua, (conf, head, json.dumps(body), body))
    return lua.back(lua.require("offline")[b"plan"](*given))


@cases("offline", "cases")
def test_the_shared_cases(lua, case):
    conf = {"system_one_opts": RANKER | case["system_one_opts"], "instances": CASES["instances"]}
    plan = in_lua(
        lua, conf, *(case[key] for key in ("tier", "protocol", "variables")), body_of(case)
    )
    assert plan["headers"].get(RULES_HEADER, "") == ",".join(case["rules"])
    assert bool(plan.get("is_private")) == case["is_private"]
    assert ("reply" in plan) == ("refusal" in case)
    if "reply" in plan:
        error = plan["reply"]["body"]["error"]
        assert plan["reply"]["status"] == case["refusal"]["status"]
        assert error["code"] == case["refusal"]["code"]
        assert case["refusal"]["names"] in error["message"]
    else:
        for key in ("instances", "reserves"):
            assert [*plan[key]] == case[key]


def random_route(chance):
    def some():
        return chance.sample(NAMES, chance.randint(1, 4))

    variable = {"variable": "http_x", "equals": chance.choice(["x", "x,y"])}
    whens = [variable, variable | {"has_tools": False}, {"text": "a"}, {"side_call": True}]
    effects = [{"only": some()}, {"only": some()}, {"prefer": some()[0]}, {"private": True}]
    options = {
        "fallback": chance.choice([None, *NAMES]),
        "pinning": chance.choice([False, True, "strict", "strict"]),
        "max_cost": chance.choice([None, None, 0.003]),
        "groups": chance.choice([None, {"g": {"description": "G.", "instances": some()}}]),
        "rules": [
            {"name": f"rule {n}", "when": chance.choice(whens)} | chance.choice(effects)
            for n in range(chance.randint(0, 3))
        ],
    }
    if chance.random() < 0.5:
        tiers = {"free": {"instances": some()}, "paid": {"instances": some()}}
        options |= {"tiers": tiers, "default_tier": "free", "tier_variable": "http_x_tier"}
    instances = [
        {
            "name": name,
            "description": chance.choice(["One.", " One.\n", "Two."]),
            "price": {"input": chance.choice([0, 1, 50]), "output": chance.choice([0, 1, 5])},
            "aliases": chance.sample(["big", "small"], chance.randint(0, 2)),
            "protocols": chance.choice([[CHAT], [CHAT, RESPONSES]]),
        }
        for name in NAMES
    ]
    return {"route": "r", "system_one_opts": merged(RANKER, options), "instances": instances}


def test_on_random_routes_and_requests(lua):
    chance, statuses = random.Random(3), set()
    for _ in range(1500):
        conf = random_route(chance)
        request = (
            chance.choice([None, "paid", "gold"]),
            chance.choice([CHAT, RESPONSES]),
            chance.choice([{}, *({"http_x": each} for each in ("x", "y", "y,\t x ", "x,y", "xx"))]),
            merged(
                chance.choice([{}, {"n": 2}, {"max_tokens": 9000}, {"type": "image"}]),
                {"model": chance.choice([None, "", "auto", "typo", "big", 7, *NAMES])},
            ),
        )
        wanted = in_python(RouterConf.model_validate(conf), *request)
        plan = in_lua(lua, conf, *request)
        assert (
            tuple(plan["instances"]),
            tuple(plan["reserves"]),
            plan.get("reply"),
            bool(plan.get("is_private")),
            plan["is_sealed"],
            plan["headers"].get(RULES_HEADER, ""),
        ) == (
            wanted.instances,
            wanted.reserves,
            wanted.refusal and wanted.refusal._asdict(),
            wanted.is_private,
            wanted.is_sealed,
            ",".join(map(header_name, wanted.rules)),
        ), (conf, request)
        statuses.add(wanted.refusal and wanted.refusal.status)
    assert statuses == {None, 400, 403, 404, 503}

"""Over random routes, rules, requests and faults, restricted text reaches only whom it may."""

import random

import pytest

from t.behaviour.dialects import CHAT, MESSAGES, RESPONSES, every_dialect
from t.behaviour.routes import NAMES
from t.gateways.base import Feature

OVERFLOW = {"error": {"code": "context_length_exceeded", "message": "context length exceeded"}}


def random_route(rng):
    rules = [
        {"name": "header", "when": {"variable": "http_x_class", "equals": "secret"}},
        {"name": "text", "when": {"text": r"CASE-\d+"}},
    ]
    shared = rng.choice(NAMES)
    for rule in rules:
        rule |= {"only": sorted({shared, rng.choice(NAMES)}), "private": rng.random() < 0.6}
    rules.insert(0, {"name": "p", "when": {"has_tools": True}, "prefer": rng.choice(NAMES)})
    options = {
        "rules": rules,
        "fallback": rng.choice(NAMES),
        "threshold": rng.choice([0, 0.3, 0.9]),
        "retry_threshold": rng.choice([None, 0]),
        "top_k": rng.randint(1, 3),
        "affinity": rng.choice(["turn", "agents", "conversation"]),
        "pinning": rng.choice([False, True, "strict"]),
        "timeout": 1000,
        "variants": [
            {"name": "v", "share": 0.5, "threshold": 0.1},
            {"name": "dark", "shadow": True, "instructions": "Which?"},
        ],
    }
    each = {name: {"description": rng.choice(["The same.", f"About {name}."])} for name in NAMES}
    each[rng.choice(NAMES)] |= {"capabilities": {"context_window": 500}, "aliases": ["small"]}
    return options, each


def random_faults(rng, llms, system_one):
    system_one.probabilities = {name: rng.random() for name in NAMES}
    system_one.status = rng.choice([200, 200, 200, 500])
    for llm in (llms[name] for name in NAMES):
        llm.status = rng.choice([200, 200, 200, 200, 400, 429, 503])
        llm.error = rng.choice([OVERFLOW, {"error": {"message": "no"}}])
        llm.fault = rng.choice([None] * 9 + ["reset"])


def random_request(rng, dialect, mark):
    """Its turns and fields, and the names of the rules that it matches."""
    matched = {name for name in ("header", "text") if rng.random() < 0.5}
    said = f"{mark} CASE-1" if "text" in matched else mark
    question = f"Tell me about the harbour of {mark}." + " It is old." * rng.choice([0, 0, 200])
    turns, fields = rng.choice(
        [
            ([f"{question} {said}"], {}),
            ([question], {"system": said}),
            (["How do tides work?", dialect.assistant(said), question], {}),
            ([question, *dialect.tool_round("call_1", said)], {"tools": dialect.tools()}),
        ]
    )
    headers = {"X-Claude-Code-Session-Id": f"s{rng.randrange(40)}"} if rng.random() < 0.3 else {}
    headers |= {"X-Class": "secret"} if "header" in matched else {}
    fields |= {"model": rng.choice(["auto"] * 4 + [*NAMES, "small"]), "stream": rng.random() < 0.3}
    return turns, fields | {"headers": headers}, matched


@every_dialect
@pytest.mark.parametrize("seed", range(3))
def test_no_byte_gets_past_a_rule(serve, gateway, llms, system_one, dialect, seed):
    rng = random.Random(f"{seed} {[CHAT, RESPONSES, MESSAGES].index(dialect)}")
    options, each = random_route(rng)
    client, sent = serve(options, each), {}
    for number in range(40):
        if number == 28 and Feature.SEPARATE_ROUTER not in gateway.lacks:
            gateway.kill_router()
        random_faults(rng, llms, system_one)
        mark = f"mark{number}x"
        turns, fields, matched = random_request(rng, dialect, mark)
        client.ask(*turns, **fields)
        sent[mark] = [rule for rule in options["rules"] if rule["name"] in matched]

    served = 0
    for mark, rules in sent.items():
        reached = {name for name in NAMES if any(mark in each for each in llms[name].requests)}
        served += bool(rules and reached)
        for rule in rules:
            assert reached <= set(rule["only"]), (mark, rule)
            if rule["private"]:
                assert not any(mark in each for each in system_one.requests), (mark, rule)
    assert served >= 10, "refusing everything would pass too"

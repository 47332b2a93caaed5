"""The routes and requests that are measured. Both sides of a pair have the same 14 instances."""

from __future__ import annotations

import json
import random
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from .mocks import EXAMPLES_EACH, NAMES

FALLBACK = NAMES[-1]
SERIAL = "@@"
"""Where wrk puts a number that no other request has."""

_SENTENCE = "Questions about subject {}, such as planning it, explaining it or fixing its faults."
_QUESTION = "How do I keep a connection pool from running dry when one query is slow? Case {}."


def block(algorithm: str, mocks: str, count: int = len(NAMES), **options: Any) -> dict[str, Any]:
    instances = []
    for number in range(count):
        name = f"instance-{number}"
        fails = name == FALLBACK and algorithm != "roundrobin"
        instance = {
            "name": name,
            "provider": "openai-compatible",
            "weight": 1,
            "auth": {"header": {"Authorization": "Bearer key"}},
            "options": {"model": name},
            "override": {"endpoint": f"{mocks}/{'fallback' if fails else 'llm'}/chat/completions"},
        }
        if algorithm == "system_one":
            instance["description"] = _SENTENCE.format(number)
        if algorithm == "semantic" or "embeddings" in options:
            instance["examples"] = [_QUESTION.format((number, n)) for n in range(EXAMPLES_EACH)]
        instances.append(instance)
    conf: dict[str, Any] = {"balancer": {"algorithm": algorithm}, "instances": instances}
    shared = {"threshold": 0.3, "fallback": FALLBACK}
    if algorithm == "semantic":
        embeddings = {"provider": "openai", "model": "m", "endpoint": f"{mocks}/embeddings"}
        conf["semantic_opts"] = shared | {"embeddings": embeddings | {"auth": {}}}
    elif algorithm == "system_one":
        ranker = {} if "embeddings" in options else {"endpoint": f"{mocks}/ranker/", "model": "m"}
        conf["system_one_opts"] = shared | ranker | options
    return conf


def litellm_config(mocks: str) -> dict[str, Any]:
    """Its router has four tiers, among which the instances are shared out."""

    def deployment(name: str) -> dict[str, Any]:
        base = f"{mocks}/{'llm' if name in tiers['REASONING'] else 'fallback'}"
        params = {"model": f"openai/{name}", "api_base": base, "api_key": "key"}
        return {"model_name": name, "litellm_params": params}

    kinds = ("SIMPLE", "MEDIUM", "COMPLEX", "REASONING")
    tiers = {kind: NAMES[place::4] for place, kind in enumerate(kinds)}
    router = {
        "model": "auto_router/complexity_router",
        "complexity_router_default_model": NAMES[0],
        "complexity_router_config": {
            "tiers": tiers,
            "classifier_type": "jev",
            "classifier_fallback": "default_model",
            "jev_classifier_config": {"api_base": f"{mocks}/tiers", "api_key": "key"},
        },
    }
    return {
        "model_list": [*map(deployment, NAMES), {"model_name": "auto", "litellm_params": router}],
        "router_settings": {"num_retries": 0},
    }


def chat(*, unique: bool) -> str:
    question = _QUESTION.format(SERIAL if unique else 1)
    return json.dumps({"model": "auto", "messages": [{"role": "user", "content": question}]})


def agent(size: int) -> str:
    """A coding agent's history of about `size` bytes, and then a new question."""
    parameters = {"type": "object", "properties": {"path": {"type": "string"}}}
    tools = [
        {"type": "function", "function": {"name": f"tool_{n}", "parameters": parameters}}
        for n in range(12)
    ]
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": "Work carefully, and explain each step. " * (size // 400)},
        {"role": "user", "content": "Find out why the nightly build fails, and repair it."},
    ]
    for number in range(size // 4700):
        function = {"name": "tool_1", "arguments": json.dumps({"path": f"src/{number}.py"})}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        output = '    total += weights[index] * 2  # "x"\n' * 96
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    messages.append({"role": "user", "content": _QUESTION.format(SERIAL)})
    return json.dumps({"model": "auto", "tools": tools, "messages": messages})


def local_block(mocks: str, descriptions: dict[str, str], **options: Any) -> dict[str, Any]:
    """A route with the local ranker. Its last instance is the fallback, and all of them answer."""
    override = {"endpoint": f"{mocks}/llm/chat/completions"}
    stock = {"provider": "openai-compatible", "weight": 1, "auth": {}, "override": override}
    ours = {"embeddings": {"provider": "local"}, "debugging": True, "fallback": [*descriptions][-1]}
    return {
        "balancer": {"algorithm": "system_one"},
        "system_one_opts": ours | options,
        "instances": [{"name": n, "description": text} | stock for n, text in descriptions.items()],
    }


@cache
def library() -> list[dict[str, list[str]]]:
    """The kinds of request that the ranker ships. Here they are only a supply of varied text."""
    folder = files("apisix_system_one.rankers.embeddings") / "kinds"
    texts = sorted(
        each.read_text("utf-8") for each in folder.iterdir() if each.name.endswith(".yaml")
    )
    return [kind for text in texts for kind in yaml.safe_load(text).values()]


def descriptions(seed: object) -> dict[str, str]:
    """Five instances, worded differently for each seed."""
    dice = random.Random(str(seed))
    kinds = dice.sample(library(), 8)
    worded = [dice.choice(kind["descriptions"]) for kind in kinds]
    described = {f"i{n}": f"{worded[n]}; also {worded[n + 4]} ({seed})" for n in range(4)}
    return described | {"general": "Everything else."}

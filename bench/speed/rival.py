"""The local ranker against `semantic`, whose model is the same one behind llama.cpp's server."""

from __future__ import annotations

import json
import os
import random
import shutil
from statistics import mean
from typing import TYPE_CHECKING, Any

import requests
import yaml

from t.polling import eventually
from t.processes import free_port

from . import load, mocks, routes
from .harness import Bench, Line, apisix, pair, settle
from .load import Target

if TYPE_CHECKING:
    from collections.abc import Iterator

MEASURE = "APISIX, the local ranker against semantic with llama.cpp"
MAX_CHARS = 1200  # llama.cpp refuses a prompt that is longer than the model's window
EACH_INSTANCE = 12  # prompts that are scored


def _blocks(route: dict[str, Any], mocks_url: str, embeddings: str) -> dict[str, dict[str, Any]]:
    """Neither has examples of prompts: `semantic` gets each description as its one example."""
    described = {each["name"]: each["description"] for each in route["instances"]}
    ours = routes.local_block(mocks_url, described, fallback=route["fallback"], cache_ttl=0)
    provider = {"provider": "openai", "model": "m", "endpoint": embeddings, "auth": {}}
    theirs = {
        "balancer": {"algorithm": "semantic"},
        "semantic_opts": {"embeddings": provider, "fallback": route["fallback"], "debugging": True},
        "instances": [
            {key: value for key, value in each.items() if key != "description"}
            | {"examples": [each["description"]]}
            for each in ours["instances"]
        ],
    }
    return {f"ours-{route['id']}": ours, f"theirs-{route['id']}": theirs}


def _accuracy(
    route: dict[str, Any], prompts: list[dict[str, Any]], url: str, unranked: list[bool]
) -> float:
    """The mean, over the route's instances, of the share of their prompts that they get."""
    owner = {kind: each["name"] for each in route["instances"] for kind in each["kinds"]}
    own: dict[str, list[str]] = {}
    for row in prompts:
        owners = {owner.get(kind, route["fallback"]) for kind in row["kinds"]}
        if len(owners) == 1 and {*row["kinds"]}.isdisjoint(route.get("skip", ())):
            own.setdefault(owners.pop(), []).append(row["prompt"])

    def pick(prompt: str) -> str:
        body = {"model": "auto", "messages": [{"role": "user", "content": prompt}]}
        headers = requests.post(url, json=body, timeout=60).headers
        picked = next((value for name, value in headers.items() if "picked" in name.lower()), "")
        unranked.append(not picked)  # `semantic` names none when it has no embedding
        return str(route["fallback"]) if picked in ("", "fallback") else picked

    return mean(
        mean(pick(prompt) == name for prompt in texts[:EACH_INSTANCE])
        for name, texts in own.items()
    )


def end_to_end(bench: Bench) -> Iterator[Line]:
    if bench.gguf is None or bench.data is None or not shutil.which("llama-server"):
        yield Line(MEASURE, "not run", "≥ 2×", False, "it needs --gguf, --data and llama-server")
        return
    listed = yaml.safe_load((bench.data / "routes.yaml").read_text("utf-8"))
    with (bench.data / "prompts.jsonl").open(encoding="utf-8") as lines:
        prompts = [
            row for row in map(json.loads, lines) if len(row["prompt"].encode()) <= MAX_CHARS
        ]
    random.Random(0).shuffle(prompts)

    port, cores = free_port(), len(os.sched_getaffinity(0))
    command = ["llama-server", "--model", bench.gguf, "--embeddings", "--host", "127.0.0.1"]
    flags = ["--port", port, "--threads", cores, "--parallel", load.CONNECTIONS, "--log-disable"]
    flags += ["--ctx-size", 512 * load.CONNECTIONS]
    server = f"http://127.0.0.1:{port}"
    blocks = {
        name: block
        for route in listed
        for name, block in _blocks(route, bench.mocks, f"{server}/v1/embeddings").items()
    }
    with mocks.running([*command, *flags], bench.folder, port) as llama, apisix(blocks, "") as node:
        eventually(lambda: requests.get(f"{server}/health", timeout=60).ok, "llama-server")
        urls = [target.url for target in node.targets]
        settle(node.runner.process.popen.pid, *urls)
        unranked: list[bool] = []
        ours, theirs = (
            mean(
                _accuracy(route, prompts, url, unranked)
                for route, url in zip(listed, side, strict=True)
            )
            for side in (urls[::2], urls[1::2])
        )
        middle = sorted(range(len(listed)), key=lambda n: len(listed[n]["instances"]))[
            len(listed) // 2
        ]
        bodies = [
            json.dumps({"model": "auto", "messages": [{"role": "user", "content": row["prompt"]}]})
            for row in prompts
        ]
        pids = [*node.targets[0].pids, llama.popen.pid]
        targets = [Target(url, bodies, pids) for url in urls[2 * middle : 2 * middle + 2]]
        line = pair(bench, MEASURE, targets, 2)
    scored = f"accuracy {ours:.1%} against {theirs:.1%}"
    failed = f"{sum(unranked)} of {len(unranked)} scored requests fell back"
    yield line._replace(detail=f"{line.detail}; {scored}; {failed}")

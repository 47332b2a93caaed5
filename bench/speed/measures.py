"""What a decision costs a gateway. Each measure yields its lines of the report."""

from __future__ import annotations

import json
import subprocess
import time
from statistics import median, quantiles
from typing import TYPE_CHECKING, Any

import uvloop

from apisix_system_one.plan import Request
from apisix_system_one.route.plugin import PluginConf
from apisix_system_one.route.router_conf import CHAT
from apisix_system_one.router import Router
from apisix_system_one.runtime.services import open_services
from apisix_system_one.runtime.settings import Settings
from t.processes import free_port, script

from . import load, mocks, routes
from .harness import PATH, Bench, Line, apisix, logged, pair
from .load import FellBack, Target

if TYPE_CHECKING:
    from collections.abc import Iterator


def _against(bench: Bench, measure: str, other: str, body: str, least: float) -> Iterator[Line]:
    blocks = {name: routes.block(name, bench.mocks) for name in ("system_one", other)}
    with apisix(blocks, body) as node:
        yield pair(bench, f"APISIX, {measure}, against {other}", node.targets, least)


def unique(bench: Bench) -> Iterator[Line]:
    return _against(bench, "unique prompts", "semantic", routes.chat(unique=True), 2)


def cached(bench: Bench) -> Iterator[Line]:
    return _against(bench, "cached decision", "roundrobin", routes.chat(unique=False), 0.8)


def agent(bench: Bench) -> Iterator[Line]:
    return _against(bench, "200 KB agent request", "semantic", routes.agent(200_000), 0.9)


def builtin(bench: Bench) -> Iterator[Line]:
    measure, ports = "Built-in gateway, unique prompts, against LiteLLM", (free_port(), free_port())
    if bench.litellm is None:
        yield Line(measure, "not run", "≥ 25×", False, "it needs --litellm")
        return
    route, config = bench.folder / "route.json", bench.folder / "litellm.yaml"
    route.write_text(json.dumps({"ai-proxy-multi": routes.block("system_one", bench.mocks)}))
    config.write_text(json.dumps(routes.litellm_config(bench.mocks)))
    ours = [script("apisixctl"), "serve", route, "--port", ports[0]]
    theirs = [bench.litellm, "--config", config, "--host", "127.0.0.1", "--port", ports[1]]
    env = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
    env["LITELLM_MASTER_KEY"] = load.CLIENT_KEY
    with (
        mocks.running(ours, bench.folder, ports[0]) as one,
        mocks.running(theirs, bench.folder, ports[1], env) as other,
    ):
        targets = [
            Target(f"http://127.0.0.1:{port}{PATH}", routes.chat(unique=True), [process.popen.pid])
            for port, process in zip(ports, (one, other), strict=True)
        ]
        yield pair(bench, measure, targets, 25)


def in_flight(bench: Bench) -> Iterator[Line]:
    with mocks.slow(bench.folder) as ranker:
        blocks = {"r": routes.block("system_one", bench.mocks, endpoint=ranker)}
        with apisix(blocks, routes.chat(unique=True), log=True) as node:
            load.run(node.targets[0], 2)
            for name, ramp_ms in (("arriving over a second", 1000), ("arriving at once", 0)):
                time.sleep(1.5)
                start = node.access_log.stat().st_size
                load.run(node.targets[0], 15, connections=500, ramp_ms=ramp_ms)
                times = [ms - 1000 for _, ms in logged(node, start)]
                p99 = quantiles(times, n=100)[98]
                detail = f"{len(times)} decisions, none fell back; p50 +{median(times):.0f} ms"
                measure = f"500 decisions in flight on a 1 s model, {name}: p99"
                yield Line(measure, f"+{p99:.0f} ms", "≤ +100 ms", p99 <= 100, detail)


def deadline(bench: Bench) -> Iterator[Line]:
    """The fallback is sound here, so wrk counts the requests that fail."""
    sound = mocks.NAMES[0]
    with mocks.slow(bench.folder) as ranker:
        blocks = {
            name: routes.block("system_one", bench.mocks, timeout=300, fallback=sound, endpoint=url)
            for name, url in (("slow", ranker), ("quick", f"{bench.mocks}/ranker/"))
        }
        with apisix(blocks, routes.chat(unique=True), log=True) as node:
            runner = node.runner.process
            for fault, target, cause in (
                ("the ranker hangs", node.targets[0], "sleep 0"),
                ("the runner freezes", node.targets[1], f"sleep 1; kill -STOP {runner.popen.pid}"),
                ("the runner is killed", node.targets[1], f"sleep 1; kill -9 {runner.popen.pid}"),
            ):
                start = node.access_log.stat().st_size
                with subprocess.Popen(["sh", "-c", cause]):
                    load.run(Target(target.url, target.body, []), 5)
                runner.thaw()
                decisions = logged(node, start)
                longest = max(ms for _, ms in decisions) - 300
                open_ = sum(why != "ranked" for why, _ in decisions)
                detail = f"{len(decisions)} requests, none failed, {open_} fell back"
                measure = f"Longest wait past timeout while {fault}"
                yield Line(
                    measure, f"{longest:+} ms", "≤ +50 ms", longest <= 50 and open_ > 0, detail
                )
                time.sleep(1.5)


async def _decision_ms(bench: Bench, block: dict[str, Any], body: str) -> float:
    """The CPU time of one decision, with no gateway."""
    rounds = []
    async with open_services(Settings()) as services:
        router = Router(PluginConf.model_validate(block).router_conf("r"), services)
        for round_ in range(bench.rounds):
            bodies = [body.replace(routes.SERIAL, f"{round_}.{n}").encode() for n in range(100)]
            started = time.process_time()
            for each in bodies:
                if (await router.plan(Request(each, CHAT))).reason != "ranked":
                    raise FellBack("a decision was not ranked")
            rounds.append((time.process_time() - started) * 10)
    return median(rounds)


def scaling(bench: Bench) -> Iterator[Line]:
    async def cpu_ms(size: int, count: int) -> float:
        block = routes.block("system_one", bench.mocks, count)
        for instance in block["instances"]:  # so that tokens are counted too
            instance["capabilities"] = {"context_window": 10_000_000}
        return await _decision_ms(bench, block, routes.agent(size))

    for measure, small, large in (
        ("Decision's cost, 200 KB body against 20 KB", (20_000, 14), (200_000, 14)),
        ("Decision's cost, 2 MB body against 200 KB", (200_000, 14), (2_000_000, 14)),
        ("Decision's cost, 140 instances against 14", (0, 14), (0, 140)),
    ):
        before, after = uvloop.run(cpu_ms(*small)), uvloop.run(cpu_ms(*large))
        detail = f"{after:.2f} against {before:.2f} ms CPU"
        yield Line(measure, f"{after / before:.1f}×", "≤ 10×", after <= 10 * before, detail)


def start_up(bench: Bench) -> Iterator[Line]:
    times = []
    for _ in range(bench.rounds * 3):
        started = time.perf_counter()
        subprocess.run([script("apisixctl"), "--help"], capture_output=True, check=True)
        times.append((time.perf_counter() - started) * 1000)
    yield Line("apisixctl --help", f"{median(times):.0f} ms", "< 200 ms", median(times) < 200)


def rules(bench: Bench) -> Iterator[Line]:
    """No pattern matches, so all of the text is searched for each."""
    shapes = (
        r"{}-\d{{6}}",
        r"(?i)\bproject {}\b",
        r"{}[A-Z]{{2}}\d{{2}} ?\d{{4}}",
        r"\w+@{}\.test",
    )
    patterns = [shape.format(f"mark{n}") for n in range(5) for shape in shapes]
    listed = [{"name": p, "when": {"text": p}, "only": [mocks.NAMES[0]]} for p in patterns]
    body = routes.agent(200_000)
    without, with_them = (
        uvloop.run(_decision_ms(bench, routes.block("system_one", bench.mocks, rules=each), body))
        for each in ([], listed)
    )
    added, detail = with_them - without, f"{with_them:.2f} against {without:.2f} ms CPU"
    yield Line(
        "Twenty text rules on a 200 KB request", f"+{added:.2f} ms", "≤ +2 ms", added <= 2, detail
    )

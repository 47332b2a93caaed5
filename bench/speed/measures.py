"""Each measure. It yields its lines of the report."""

from __future__ import annotations

import json
import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median, quantiles
from typing import TYPE_CHECKING, Any, NamedTuple

import uvloop

from apisix_system_one.plan import Request
from apisix_system_one.route.plugin import PluginConf
from apisix_system_one.route.router_conf import CHAT
from apisix_system_one.router import Router
from apisix_system_one.runtime.services import open_services
from apisix_system_one.runtime.settings import Settings
from t.apisix.node import Node
from t.polling import eventually
from t.processes import free_port, script

from . import load, mocks, routes
from .load import FellBack, Target

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from pathlib import Path

PATH = "/v1/chat/completions"
_NO_LOG = {
    "nginx_config": {
        "http": {"enable_access_log": False, "access_log_format": None},
        "http_server_location_configuration_snippet": None,
    }
}


@dataclass(frozen=True)
class Bench:
    folder: Path
    mocks: str
    rounds: int
    seconds: int
    litellm: str | None


class Line(NamedTuple):
    measure: str
    result: str
    target: str
    is_met: bool
    detail: str = ""


@contextmanager
def _apisix(blocks: dict[str, Any], body: str, *, log: bool = False) -> Iterator[Any]:
    """A node with a route for each block, and a Target for each in `targets`."""
    listed = [
        {"id": n, "uri": f"/{n}/*", "plugins": {"ai-proxy-multi": b}} for n, b in blocks.items()
    ]
    node = Node(routes=json.dumps({"routes": listed}) + "\n#END\n", config={} if log else _NO_LOG)
    try:
        node.start().runner.start()
        pids = [node.process.popen.pid, node.runner.process.popen.pid]
        node.targets = [Target(f"{node.url}/{name}{PATH}", body, pids) for name in blocks]
        node.wait_for(f"/{next(iter(blocks))}/v1/models")
        yield node
    finally:
        node.close()


def _pair(bench: Bench, measure: str, targets: list[Target], least: float) -> Line:
    """Ours, then the other, in each round."""
    for target in targets:
        load.run(target, 2, connections=2)
    rounds = [[load.run(target, bench.seconds) for target in targets] for _ in range(bench.rounds)]
    ratios = [ours.per_second / other.per_second for ours, other in rounds]
    sides = [
        f"{median(r.per_second for r in runs):.0f}/s at {median(r.cpu_ms for r in runs):.2f} ms CPU"
        for runs in zip(*rounds, strict=True)
    ]
    detail = f"{' against '.join(sides)}; rounds {min(ratios):.2f} to {max(ratios):.2f}"
    return Line(measure, f"{median(ratios):.2f}×", f"≥ {least:g}×", median(ratios) >= least, detail)


def _against(bench: Bench, measure: str, other: str, body: str, least: float) -> Iterator[Line]:
    blocks = {name: routes.block(name, bench.mocks) for name in ("system_one", other)}
    with _apisix(blocks, body) as node:
        yield _pair(bench, f"APISIX, {measure}, against {other}", node.targets, least)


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
        yield _pair(bench, measure, targets, 25)


def _decisions(node: Any, start: int) -> list[tuple[str, int]]:
    """The reason and the milliseconds of each, as APISIX's access log has them."""
    with node.access_log.open() as log:
        log.seek(start)
        text = log.read()
    return [(why, int(ms)) for why, ms in re.findall(r"reason=(\w+) .*decision_ms=(\d+)", text)]


def in_flight(bench: Bench) -> Iterator[Line]:
    with mocks.slow(bench.folder) as ranker:
        blocks = {"r": routes.block("system_one", bench.mocks, endpoint=ranker)}
        with _apisix(blocks, routes.chat(unique=True), log=True) as node:
            load.run(node.targets[0], 2)
            for name, ramp_ms in (("arriving over a second", 1000), ("arriving at once", 0)):
                time.sleep(1.5)
                start = node.access_log.stat().st_size
                load.run(node.targets[0], 15, connections=500, ramp_ms=ramp_ms)
                times = [ms - 1000 for _, ms in _decisions(node, start)]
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
        with _apisix(blocks, routes.chat(unique=True), log=True) as node:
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
                decisions = _decisions(node, start)
                longest = max(ms for _, ms in decisions) - 300
                open_ = sum(why != "ranked" for why, _ in decisions)
                detail = f"{len(decisions)} requests, none failed, {open_} fell back"
                measure = f"Longest wait past timeout while {fault}"
                yield Line(
                    measure, f"{longest:+} ms", "≤ +50 ms", longest <= 50 and open_ > 0, detail
                )
                time.sleep(1.5)


def _memory(bench: Bench, name: str, limit: int, **options: Any) -> Iterator[Line]:
    """A real model may pick any instance, so all are sound, and the log tells what fell back."""
    block = routes.block("system_one", bench.mocks, fallback=mocks.NAMES[0], **options)
    block["instances"][-1]["override"] = block["instances"][0]["override"]
    with _apisix({"r": block}, routes.chat(unique=True), log=True) as node:
        target, pid = node.targets[0], node.runner.process.popen.pid

        def ranked(seconds: int, connections: int) -> int:
            """How many requests were sent, if all were ranked."""
            start = node.access_log.stat().st_size
            sent = load.run(target, seconds, connections).requests
            return sent * ({why for why, _ in _decisions(node, start)} == {"ranked"})

        eventually(lambda: ranked(4, 1), "the ranker", timeout=300)
        sent, sizes = 0, list[float]()
        while sent < 200_000:
            if not (more := ranked(5, load.CONNECTIONS)):
                raise FellBack(f"requests fell back:\n{node.runner.log.read_text()}")
            if (sent := sent + more) >= (len(sizes) + 1) * 50_000:
                sizes.append(load.resident_mb(pid))
    detail = f"at each 50,000: {', '.join(f'{size:.0f}' for size in sizes)} MB"
    is_met = max(sizes) < limit and sizes[-1] < sizes[1] * 1.1
    measure = f"Runner memory over 200,000 unique prompts, {name}"
    yield Line(measure, f"{max(sizes):.0f} MB", f"level, < {limit} MB", is_met, detail)


def memory(bench: Bench) -> Iterator[Line]:
    return _memory(bench, "System One", 150)


def local_memory(bench: Bench) -> Iterator[Line]:
    return _memory(bench, "local model", 350, embeddings={"provider": "local"}, threshold=0)


def scaling(bench: Bench) -> Iterator[Line]:
    async def cpu_ms(size: int, count: int) -> float:
        block = routes.block("system_one", bench.mocks, count)
        for instance in block["instances"]:  # so that tokens are counted too
            instance["capabilities"] = {"context_window": 10_000_000}
        body, rounds = routes.agent(size), []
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


_ALL = (
    unique,
    cached,
    agent,
    builtin,
    in_flight,
    deadline,
    scaling,
    start_up,
    memory,
    local_memory,
)
MEASURES: dict[str, Callable[[Bench], Iterator[Line]]] = {each.__name__: each for each in _ALL}

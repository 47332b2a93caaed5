"""The runner's memory: over many prompts, and over many routes that come, change and go."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, Any

import requests
import uvloop

from apisix_system_one.gateways.apisix.routers import GRACE_SECONDS
from t.apisix.node import Etcd, Node
from t.processes import free_port

from . import arrivals, load, mocks, routes
from .harness import PATH, Bench, Line, apisix, logged, settle
from .load import FellBack

if TYPE_CHECKING:
    from collections.abc import Iterator

ROUTES = 1000
STEP = 50_000  # prompts between two readings


def _over_prompts(bench: Bench, name: str, block: dict[str, Any], steps: int, limit: int) -> Line:
    """Level means that the last two steps together add at most 2 MB."""
    with apisix({"r": block}, routes.chat(unique=True), log=True) as node:
        target, pid = node.targets[0], node.runner.process.popen.pid
        settle(pid, target.url)
        sent, sizes = 0, list[float]()
        while len(sizes) < steps:
            start = node.access_log.stat().st_size
            sent += load.run(target, 3).requests
            if {why for why, _ in logged(node, start)} - {*arrivals.HAS_RANKING}:
                raise FellBack(f"requests fell back:\n{node.runner.log.read_text()}")
            if sent >= (len(sizes) + 1) * STEP:
                sizes.append(load.resident_mb(pid))
    detail = f"at each {STEP:,}: {', '.join(f'{size:.0f}' for size in sizes)} MB"
    is_met = max(sizes) < limit and sizes[-1] - sizes[-3] <= 2
    measure = f"Runner memory over {steps * STEP:,} unique prompts, {name}"
    return Line(measure, f"{max(sizes):.0f} MB", f"level, < {limit} MB", is_met, detail)


def memory(bench: Bench) -> Iterator[Line]:
    block = routes.block("system_one", bench.mocks, fallback=mocks.NAMES[0])
    yield _over_prompts(bench, "System One", block, 5, 150)


def local_memory(bench: Bench) -> Iterator[Line]:
    described = routes.descriptions(0) | {"i0": "Databases, SQL and connection pools."}
    yield _over_prompts(bench, "local model", routes.local_block(bench.mocks, described), 8, 350)


def many_routes(bench: Bench) -> Iterator[Line]:
    etcd, port = Etcd().start(), free_port()
    node = Node(etcd=etcd)
    try:
        node.start().runner.start("--metrics-listen", f"127.0.0.1:{port}")
        yield from _come_change_and_go(bench, node, f"http://127.0.0.1:{port}/metrics")
    finally:
        node.close()
        etcd.close()


def _come_change_and_go(bench: Bench, node: Any, metrics: str) -> Iterator[Line]:
    pid, names = node.runner.process.popen.pid, [f"r{number}" for number in range(ROUTES)]

    def put(name: str, version: int) -> None:
        block = routes.local_block(bench.mocks, routes.descriptions(f"{name}.{version}"))
        node.put(f"routes/{name}", {"uri": f"/{name}/*", "plugins": {"ai-proxy-multi": block}})

    async def arrive() -> tuple[list[arrivals.Answer], list[arrivals.Answer]]:
        asked = [f"How do I bake bread number {number}?" for number in range(ROUTES)]
        cold = [(f"{node.url}/{n}{PATH}", text) for n, text in zip(names, asked, strict=True)]
        warm = [(f"{node.url}/warm{PATH}", text) for text in asked[:300]]
        return await asyncio.gather(arrivals.send(cold, 100), arrivals.send(warm, 20))

    put("warm", 0)
    node.wait_for("/warm/v1/models")
    settle(pid, f"{node.url}/warm{PATH}")
    sizes = []
    for version in range(3):
        for name in names:
            put(name, version)
        time.sleep(2)
        cold, warm = uvloop.run(arrive())
        if version == 0:
            lost = len(warm) - arrivals.ranked(warm)
            detail = f"its longest wait {max(each.ms for each in warm):.0f} ms"
            measure = f"A warm route while {ROUTES:,} cold ones arrive"
            yield Line(measure, f"{lost} of {len(warm)} fell back", "none", not lost, detail)
            count, longest = arrivals.ranked(cold), max(each.ms for each in cold)
            result, detail = f"{count} of {ROUTES} ranked", f"the longest wait {longest:.0f} ms"
            yield Line("The cold routes' first requests", result, "all", count == ROUTES, detail)
        settle(pid)
        sizes.append(load.resident_mb(pid))

    for name in names:
        node.admin("DELETE", f"routes/{name}")
    time.sleep(GRACE_SECONDS + 20)
    series = requests.get(metrics, timeout=60).text.count('route="r')
    left = load.resident_mb(pid)
    detail = (
        f"when new and after each edit: {', '.join(f'{size:.0f}' for size in sizes)} MB; "
        f"once deleted, {left:.0f} MB and {series} metric series"
    )
    is_met = max(sizes) < 600 and sizes[2] < sizes[1] * 1.05 and left < sizes[0] and not series
    measure = f"Runner memory, {ROUTES:,} routes that are each edited twice"
    yield Line(measure, f"{max(sizes):.0f} MB", "level, < 600 MB", is_met, detail)

"""The local ranker when more long prompts arrive than its full model can rank."""

from __future__ import annotations

import asyncio
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles
from typing import TYPE_CHECKING

import uvloop

from apisix_system_one.rankers.embeddings import DEFAULT_MODEL
from apisix_system_one.rankers.embeddings.local import load_model
from t.processes import free_port, script

from . import arrivals, mocks, routes
from .harness import PATH, Bench, Line, apisix, settle

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .arrivals import Answer

TIMEOUT_MS = 3000
QUIET_PER_SECOND = 5
_DICE = random.Random(0)


def _capacity() -> float:
    """Long prompts a second that the full model could rank, with a thread on each core."""
    model, prompts = load_model(DEFAULT_MODEL), [arrivals.long_prompt(_DICE) for _ in range(100)]
    started = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        done = list(threads.map(model.encode, prompts))
    return len(done) / (time.perf_counter() - started)


def _lines(bench: Bench, gateway: str, busy: str, quiet: str | None) -> Iterator[Line]:
    capacity, seconds = _capacity(), 2 * bench.seconds
    for times in (2, 5, 10):
        rate = times * capacity
        flood = [(busy, arrivals.long_prompt(_DICE)) for _ in range(int(rate * seconds))]
        few = [
            (quiet, arrivals.long_prompt(_DICE)) for _ in range(QUIET_PER_SECOND * seconds) if quiet
        ]
        answers, beside = uvloop.run(_together(flood, rate, few))
        share, waits = arrivals.ranked(answers) / len(answers), [each.ms for each in answers]
        p99, full = quantiles(waits, n=100)[98], sum(a.reason != "degraded" for a in answers)
        yield Line(
            f"{gateway}, long prompts at {times}× the full model's capacity",
            f"{share:.1%} ranked, p99 {p99:.0f} ms",
            "≥ 95%, < 250 ms",
            share >= 0.95 and p99 < 250 and max(waits) <= TIMEOUT_MS + 50,
            f"{rate:.0f}/s; {full / len(answers):.0%} not degraded; longest {max(waits):.0f} ms",
        )
        if beside:
            count, full = arrivals.ranked(beside), sum(a.reason != "degraded" for a in beside)
            result, detail = f"{count} of {len(beside)} ranked", f"{full} not degraded"
            yield Line("A quiet route beside that", result, "all", count == len(beside), detail)
        time.sleep(1)


async def _together(
    flood: list[tuple[str, str]], rate: float, few: list[tuple[str, str]]
) -> tuple[list[Answer], list[Answer]]:
    return await asyncio.gather(arrivals.send(flood, rate), arrivals.send(few, QUIET_PER_SECOND))


def overload(bench: Bench) -> Iterator[Line]:
    blocks = {
        name: routes.local_block(bench.mocks, routes.descriptions(name), timeout=TIMEOUT_MS)
        for name in ("busy", "quiet")
    }
    with apisix(blocks, "") as node:
        busy, quiet = (target.url for target in node.targets)
        settle(node.runner.process.popen.pid, busy, quiet)
        yield from _lines(bench, "APISIX", busy, quiet)

    file, port = bench.folder / "busy.json", free_port()
    file.write_text(json.dumps({"ai-proxy-multi": blocks["busy"]}))
    command = [script("apisixctl"), "serve", file, "--port", port]
    with mocks.running(command, bench.folder, port) as process:
        settle(process.popen.pid, url := f"http://127.0.0.1:{port}{PATH}")
        yield from _lines(bench, "Built-in gateway", url, None)

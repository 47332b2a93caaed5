"""How fast the local ranker is, and how it bears overload and many routes, in one process.

    python -m bench.ranker_speed DATA [--model NAME] [--only start|stages|degraded|overload|cold]

DATA is as for ranker_quality.py. It prints Markdown, and exits with 1 if a target is missed.
"""

from __future__ import annotations

import asyncio
import gc
import math
import random
import resource
import sys
import time
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median, quantiles
from typing import TYPE_CHECKING
from unittest.mock import Mock, patch

import click

from apisix_system_one.network.http_client import Client
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.breaker import Breaker
from apisix_system_one.rankers.embeddings import DEFAULT_MODEL
from apisix_system_one.rankers.embeddings.local import load_model
from apisix_system_one.rankers.embeddings.pause import Pause
from apisix_system_one.rankers.embeddings.ranker import LONG
from apisix_system_one.rankers.embeddings.threads import PROMPTS, usable_cores
from bench.ranker_quality import (
    Answer,
    Task,
    accuracy_of,
    balanced,
    header,
    ranker_for,
    read_routes,
    row,
)

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from contextlib import AbstractContextManager

    from apisix_system_one.rankers.base import Ranker
    from apisix_system_one.rankers.embeddings import EmbeddingRanker

    Build = Callable[[Task], EmbeddingRanker]
    Result = tuple[str, float]

TIMEOUT = 3.0
SECONDS = 5


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


async def start(tasks: Sequence[Task], build: Build) -> bool:
    """It comes first, since it counts the CPU time of the whole process so far."""
    started, ranker = time.perf_counter(), build(tasks[0])
    await ranker.prepare()
    await ranker.rank(tasks[0].cases[0][0], math.inf)
    header("Seconds to the first ranking", "CPU seconds, with imports", "Peak MB")
    row(f"{time.perf_counter() - started:.1f}", f"{time.process_time():.1f}", f"{peak_mb():.0f}")
    return time.process_time() <= 3


async def stages(tasks: Sequence[Task], build: Build) -> bool:
    """By CPU time, which is the rate on one core."""
    times: dict[bool, list[float]] = {True: [], False: []}
    right: dict[bool, list[float]] = {True: [], False: []}
    for task in tasks[1::2]:
        ranker = build(task)
        await ranker.prepare()
        quick = ranker._fitting.quick
        for is_staged in (True, False):
            answers = []
            with patch.object(ranker._fitting, "quick", quick if is_staged else None):
                for text, expected in task.cases:
                    started = time.process_time()
                    shares = (await ranker.rank(text, math.inf)).probabilities
                    times[is_staged].append(time.process_time() - started)
                    answers.append(
                        Answer(expected, max(shares, key=shares.__getitem__) == expected, 1)
                    )
            right[is_staged].append(accuracy_of(balanced(answers)))
    header("Ranker", "Decisions a CPU second", "Median ms", "Accuracy", "Peak MB")
    for is_staged, name in ((True, "Both stages"), (False, "The full model alone")):
        rate, ms = 1 / fmean(times[is_staged]), median(times[is_staged]) * 1000
        row(name, f"{rate:.0f}", f"{ms:.2f}", f"{fmean(right[is_staged]):.1%}", f"{peak_mb():.0f}")
    is_fast = fmean(times[False]) >= 2 * fmean(times[True]) and median(times[True]) <= 0.005
    return is_fast and fmean(right[False]) - fmean(right[True]) <= 0.01


async def degraded(tasks: Sequence[Task], build: Build) -> bool:
    """How right each ranking is that stands in for the usual one, on the held-out routes."""
    right: dict[str, list[list[float]]] = {}
    for task in tasks[1::2]:
        ranker = build(task)
        await ranker.prepare()
        states: dict[str, AbstractContextManager[object]] = {
            "The usual ranking": nullcontext(),
            "The route is new": patch.multiple(ranker._fitting, full=None, is_done=False),
            "The model is busy": patch.object(PROMPTS, "expected_wait", return_value=math.inf),
            "The event loop is behind": patch.object(Pause, "holds", return_value=True),
        }
        for name, state in states.items():
            answers: tuple[list[Answer], list[Answer]] = [], []
            # This loop keeps the process busy, which must not count as a flood.
            with patch.object(Pause, "holds", return_value=False), state:
                for text, expected in task.cases:
                    deadline = asyncio.get_running_loop().time() + TIMEOUT
                    shares = (await ranker.rank(text, deadline)).probabilities
                    is_right = max(shares, key=shares.__getitem__) == expected
                    answers[len(text) > LONG].append(Answer(expected, is_right, 1))
            right.setdefault(name, []).append([accuracy_of(balanced(each)) for each in answers])
    header("State", f"Prompts of up to {LONG} characters", "Longer prompts")
    for name, routes in right.items():
        row(name, *(f"{fmean(column):.1%}" for column in zip(*routes, strict=True)))
    return True


async def offer(rate: float, count: int, pick: Callable[[], tuple[Ranker, str]]) -> list[Result]:
    """Requests come on time, whether or not the earlier ones are done. Waits count from then."""
    loop = asyncio.get_running_loop()

    async def one(due: float) -> Result:
        ranker, text = pick()
        try:
            end = "degraded" if (await ranker.rank(text, due + TIMEOUT)).degraded else "ranked"
        except RankerError:
            end = "failed"
        return end, loop.time() - due

    first, requests = loop.time(), []
    for number in range(count):
        if (early := first + number / rate - loop.time()) > 0 or number % 8 == 0:
            await asyncio.sleep(early)
        requests.append(asyncio.create_task(one(first + number / rate)))
    return await asyncio.gather(*requests)


def report(name: str, results: Sequence[Result]) -> bool:
    ends, waits = zip(*results, strict=True)
    p99 = quantiles(waits, n=100, method="inclusive")[-1]
    row(name, *map(ends.count, ("ranked", "degraded", "failed")), f"{p99 * 1000:.0f}")
    return "failed" not in ends and p99 < 0.25


async def overload(tasks: Sequence[Task], build: Build) -> bool:
    prompts, pick = [text for text, _ in tasks[0].cases], random.Random(0).choice
    inner = build(tasks[-1])
    busy, quiet = Breaker(inner, Mock()), Breaker(build(tasks[-2]), Mock())
    await asyncio.gather(busy.prepare(), quiet.prepare())

    def long() -> str:
        return " ".join(pick(prompts) for _ in range(12))[:2000]

    started = time.process_time()
    for _ in range(50):
        await inner.kinds_of(long())  # it always runs the full model
    capacity = 50 / (time.process_time() - started) * min(usable_cores(), 4)
    header(f"Long prompts; capacity {capacity:.0f}/s", "Ranked", "Degraded", "Failed", "p99 ms")
    met = True
    for times in (2, 10):
        rate = times * capacity
        flood, trickle = await asyncio.gather(
            offer(rate, int(rate * SECONDS), lambda: (busy, long())),
            offer(20, 20 * SECONDS, lambda: (quiet, pick(prompts))),
        )
        met &= report(f"{times} times capacity", flood) & report("A quiet route meanwhile", trickle)
    return met


async def cold(tasks: Sequence[Task], build: Build) -> bool:
    """1,000 routes with descriptions of their own arrive at 100 a second."""
    prompts, pick = [text for text, _ in tasks[0].cases], random.Random(0).choice
    warm = Breaker(build(tasks[-1]), Mock())
    await warm.prepare()
    before = peak_mb()
    routes: list[Ranker] = []

    def new_route() -> tuple[Ranker, str]:
        task, mark = pick(tasks), f" Team {len(routes)}."
        options = [replace(each, description=each.description + mark) for each in task.options]
        routes.append(Breaker(build(replace(task, options=options)), Mock()))
        return routes[-1], pick(prompts)

    started = time.perf_counter()
    firsts, others = await asyncio.gather(
        offer(100, 1000, new_route), offer(20, 200, lambda: (warm, pick(prompts)))
    )
    header("1,000 cold routes", "Ranked", "Degraded", "Failed", "p99 ms")
    report("Their first requests", firsts)
    met = report("A warm route meanwhile", others)
    for each in routes:
        await each.prepare()
    gc.collect()
    header("Seconds until all are fitted", "Peak MB before", "Peak MB after")
    row(f"{time.perf_counter() - started:.0f}", f"{before:.0f}", f"{peak_mb():.0f}")
    return met and all(end != "failed" for end, _ in firsts)


PARTS = {part.__name__: part for part in (start, stages, degraded, overload, cold)}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
def main(data: Path, model: str, only: tuple[str, ...]) -> None:
    tasks = read_routes(data / "routes")

    async def run() -> list[str]:
        missed, kept = [], None
        with closing(Client()) as client:
            for name in only or PARTS:
                if name != "start":
                    kept = load_model(model)
                    await kept.made_static()
                if not await PARTS[name](tasks, lambda task: ranker_for(task, model, client)):
                    missed.append(name)
        return missed

    if missed := asyncio.run(run()):
        sys.exit(f"A target was missed in: {', '.join(missed)}")


if __name__ == "__main__":
    main()

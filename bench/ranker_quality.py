"""How well, how honestly and how fast the local ranker ranks.

    python bench/ranker_quality.py DATA [--model NAME] [--only accuracy|fairness|hybrid|fit]

DATA has a folder for each suite, with `instances.yaml` (a list of name and description), and
`examples.jsonl` and `dev.jsonl` (prompt and expected). It prints Markdown, and exits with 1 if
a target is missed.
"""

from __future__ import annotations

import asyncio
import random
import resource
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, quantiles
from typing import TYPE_CHECKING

import click
import numpy as np
import yaml

from apisix_system_one.conversation.text import cut
from apisix_system_one.network.http_client import Client
from apisix_system_one.rankers.base import Option, Ranking
from apisix_system_one.rankers.embeddings import DEFAULT_MODEL, EmbeddingRanker
from apisix_system_one.rankers.embeddings.local import load_model
from apisix_system_one.rankers.hybrid import Hybrid
from apisix_system_one.route.options import Embeddings
from apisixctl.evaluation.accuracy import calibration_error, reliability
from apisixctl.evaluation.cases import read_cases

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from apisix_system_one.rankers.base import Ranker

    Build = Callable[[Sequence[Option]], Ranker]

LEAST_ACCURACY = {0: 0.56, 5: 0.68, 20: 0.79}  # by examples for each instance
MOST_CALIBRATION_ERROR = 0.06
MOST_MILLISECONDS = 5
MOST_STALL_MILLISECONDS = 250
NO_DEADLINE = float("inf")


@dataclass
class Suite:
    name: str
    descriptions: dict[str, str]
    examples: list[tuple[str, str]]
    cases: list[tuple[str, str]]

    @classmethod
    def read(cls, folder: Path) -> Suite:
        listed = yaml.safe_load((folder / "instances.yaml").read_bytes())
        descriptions = {each["name"]: each["description"] for each in listed}
        examples, cases = (
            [(cut(c.prompt, 2000), c.expected or "") for c in read_cases(path, [*descriptions])]
            for path in (folder / "examples.jsonl", folder / "dev.jsonl")
        )
        return cls(folder.name, descriptions, examples, cases)

    def options(self, count: int, only: Sequence[str] | None = None) -> list[Option]:
        """Each instance, or each of `only`, gets its first `count` examples."""
        options = []
        for name, description in self.descriptions.items():
            own = [text for text, label in self.examples if label == name]
            has_any = only is None or name in only
            options.append(Option(name, description, tuple(own[: count * has_any])))
        return options


@dataclass
class Answer:
    expected: str
    right: bool
    probability: float
    by_embeddings: bool
    ms: float


async def ask(ranker: Ranker, cases: Iterable[tuple[str, str]]) -> list[Answer]:
    await ranker.prepare()
    answers = []
    for text, expected in cases:
        started = time.perf_counter()
        ranking = await ranker.rank(text, NO_DEADLINE)
        ms = (time.perf_counter() - started) * 1000
        best, probability = max(ranking.probabilities.items(), key=lambda item: item[1])
        local = ranking.ranker == "embeddings"
        answers.append(Answer(expected, best == expected, probability, local, ms))
    return answers


def accuracy_of(answers: Iterable[Answer]) -> float:
    return fmean(answer.right for answer in answers)


def error_of(answers: Iterable[Answer]) -> float:
    return calibration_error(reliability((a.probability, a.right) for a in answers)) or 0


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def best_cosine(suite: Suite, count: int, model: str) -> float:
    """As APISIX's `semantic` algorithm ranks."""
    encode = load_model(model).encode
    texts = [(t, o.name) for o in suite.options(count) for t in (o.description, *o.examples)]
    vectors = np.stack([encode(text) for text, _ in texts])
    return fmean(texts[(vectors @ encode(text)).argmax()][1] == y for text, y in suite.cases)


async def accuracy(suites: Sequence[Suite], build: Build, model: str) -> bool:
    header("Examples", *(s.name for s in suites), "Mean", "Best cosine", "p50 ms", "p95 ms")
    met = True

    def figures(runs: Sequence[Sequence[Answer]]) -> list[str]:
        pairs = [(accuracy_of(run), error_of(run)) for run in runs]
        pairs.append((fmean(a for a, _ in pairs), fmean(e for _, e in pairs)))
        return [f"{share:.1%} ({error:.3f})" for share, error in pairs]

    for count, least in LEAST_ACCURACY.items():
        runs = [await ask(build(suite.options(count)), suite.cases) for suite in suites]
        times = [answer.ms for run in runs for answer in run]
        cosine = fmean(best_cosine(suite, count, model) for suite in suites)
        p50, p95 = median(times), quantiles(times, n=20)[-1]
        row(count, *figures(runs), f"{cosine:.1%}", f"{p50:.1f}", f"{p95:.1f}")
        met &= fmean(map(accuracy_of, runs)) >= least and p50 <= MOST_MILLISECONDS
        met &= fmean(map(error_of, runs)) <= MOST_CALIBRATION_ERROR
    runs = [await ask(build(suite.options(0)), suite.examples) for suite in suites]
    row("0, on `examples.jsonl`", *figures(runs), "", "", "")
    return met


async def fairness(suites: Sequence[Suite], build: Build, model: str) -> bool:
    """Every other instance gets examples, and then the rest do."""
    header("Examples on half", "Right, instances with", "Right, instances without")
    for count in (0, 5, 20):
        having: list[Answer] = []
        lacking: list[Answer] = []
        for suite in suites:
            for half in (list(suite.descriptions)[start::2] for start in (0, 1)):
                for answer in await ask(build(suite.options(count, half)), suite.cases):
                    (having if answer.expected in half else lacking).append(answer)
        row(count, f"{accuracy_of(having):.1%}", f"{accuracy_of(lacking):.1%}")
    return True


class StandIn:
    """In place of System One: it reads the label, and is right on a fixed share of prompts."""

    def __init__(self, suite: Suite, share: float) -> None:
        self._labels = dict(suite.cases)
        self._share = share

    async def prepare(self) -> None:
        """There is nothing to load."""

    async def rank(self, text: str, deadline: float) -> Ranking:
        is_right = random.Random(text).random() < self._share
        return Ranking({self._labels[text] if is_right else "": 1}, "system_one", "stand-in")


class Remembered:
    """Spares the model from ranking a text again for each threshold."""

    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker
        self._known: dict[str, Ranking] = {}

    async def prepare(self) -> None:
        await self._ranker.prepare()

    async def rank(self, text: str, deadline: float) -> Ranking:
        if text not in self._known:
            self._known[text] = await self._ranker.rank(text, deadline)
        return self._known[text]


async def hybrid(suites: Sequence[Suite], build: Build, model: str) -> bool:
    columns = "Examples", "`hybrid_threshold`", "Calls saved", "Right among those"
    header(*columns, "Overall, stand-in 85%", "Overall, stand-in 100%")
    for count in LEAST_ACCURACY:
        rankers = [Remembered(build(suite.options(count))) for suite in suites]
        for sure in (0.6, 0.8, 0.9):
            overall = []
            for share in (0.85, 1):
                answers = []
                for suite, ranker in zip(suites, rankers, strict=True):
                    answers += await ask(Hybrid(ranker, StandIn(suite, share), sure), suite.cases)
                overall.append(f"{accuracy_of(answers):.1%}")
            saved = [answer for answer in answers if answer.by_embeddings]
            share_saved = f"{len(saved) / len(answers):.0%}"
            row(count, sure, share_saved, f"{accuracy_of(saved):.1%}", *overall)
    return True


async def fit(suites: Sequence[Suite], build: Build, model: str) -> bool:
    """One route ranks without pause while another, of 100 instances by 64 examples, is fitted."""
    prompts = [text for suite in suites for text, _ in suite.cases]
    pick = random.Random(0).choice
    options = [
        Option(f"i{at}", f"Subject {at}.", tuple(f"{pick(prompts)} {at}.{n}" for n in range(64)))
        for at in range(100)
    ]
    other = build(suites[0].options(5))
    await other.prepare()
    started, times = time.perf_counter(), []
    fitting = asyncio.create_task(build(options).prepare())
    while not fitting.done():
        times += [answer.ms for answer in await ask(other, [(pick(prompts), "")])]
    await fitting
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    header("Seconds to fit", "Other route: p50 ms", "p99 ms", "Longest ms", "Peak MB")
    spread = median(times), quantiles(times, n=100)[-1], max(times)
    row(f"{seconds:.0f}", *(f"{ms:.1f}" for ms in spread), f"{peak:.0f}")
    return max(times) <= MOST_STALL_MILLISECONDS


PARTS = {part.__name__: part for part in (accuracy, fairness, hybrid, fit)}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
def main(data: Path, model: str, only: tuple[str, ...]) -> None:
    suites = [Suite.read(path.parent) for path in sorted(data.glob("*/examples.jsonl"))]
    if not suites:
        raise click.UsageError(f"no folder in {data} has an examples.jsonl")
    conf = Embeddings(provider="local", model=model)

    async def run() -> list[str]:
        with closing(Client()) as client:

            def build(options: Sequence[Option]) -> Ranker:
                return EmbeddingRanker(conf, options, client, ssl_verify=True)

            return [name for name in only or PARTS if not await PARTS[name](suites, build, model)]

    if missed := asyncio.run(run()):
        sys.exit(f"A target was missed in: {', '.join(missed)}")


if __name__ == "__main__":
    main()

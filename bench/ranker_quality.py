"""How well and how honestly the local ranker ranks.

    python bench/ranker_quality.py DATA [--model NAME] [--only routes|suites|fairness|hybrid]

DATA/routes has `prompts.jsonl` (prompt and kinds) and `routes.yaml` (routes whose instances list
their kinds). Each other folder is a suite, with `instances.yaml` (a list of name and description),
`examples.jsonl` and `dev.jsonl` (prompt and expected). It prints Markdown, and exits with 1 if a
target is missed. docs/ranker-quality.md explains the figures.
"""

from __future__ import annotations

import asyncio
import json
import math
import random
import sys
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np
import yaml

from apisix_system_one.conversation.text import cut
from apisix_system_one.network.http_client import Client
from apisix_system_one.rankers.base import Option
from apisix_system_one.rankers.embeddings import DEFAULT_MODEL, EmbeddingRanker
from apisix_system_one.rankers.embeddings.local import load_model
from apisix_system_one.route.options import Embeddings

if TYPE_CHECKING:
    from collections.abc import Sequence

LEAST_MEAN_AND_WORST = {True: (0.85, 0.70), False: (0.90, 0.80)}  # by whether it is the default
MOST_CALIBRATION_ERROR = 0.04
LEAST_RIGHT_WHEN_SURE = 0.95
LEAST_ON_SUITES = {0: 0.614, 5: 0.700, 20: 0.780}  # by examples: 2 points below release 0.1.0
SURE = 0.9


@dataclass
class Task:
    """A route, and prompts with the option that each should reach."""

    name: str
    options: list[Option]
    fallback: str | None
    cases: list[tuple[str, str]]

    def taught(self, examples: Sequence[tuple[str, str]], count: int) -> Task:
        """Each option gets its first `count` examples, which are then no cases."""
        options = [
            replace(each, examples=tuple([t for t, name in examples if name == each.name][:count]))
            for each in self.options
        ]
        used = {text for each in options for text in each.examples}
        return replace(self, options=options, cases=[c for c in self.cases if c[0] not in used])


class Answer(NamedTuple):
    expected: str
    right: bool
    probability: float
    weight: float = 1


def read_lines(path: Path) -> list[dict[str, Any]]:
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    return [row | {"prompt": cut(row["prompt"], 2000)} for row in rows]


def read_routes(folder: Path) -> list[Task]:
    """A route is scored on the prompts whose kinds all belong to one instance."""
    prompts, tasks = read_lines(folder / "prompts.jsonl"), []
    for route in yaml.safe_load((folder / "routes.yaml").read_bytes()):
        owner = {kind: each["name"] for each in route["instances"] for kind in each["kinds"]}
        cases = []
        for prompt in prompts:
            owners = {owner.get(kind, route["fallback"]) for kind in prompt["kinds"]}
            if len(owners) == 1 and not set(prompt["kinds"]) & set(route.get("skip", ())):
                cases.append((prompt["prompt"], owners.pop()))
        random.Random(route["id"]).shuffle(cases)
        options = [Option(each["name"], each["description"]) for each in route["instances"]]
        tasks.append(Task(route["id"], options, route["fallback"], cases))
    return tasks


def read_suites(data: Path) -> list[tuple[Task, list[tuple[str, str]]]]:
    """Each with its examples. A catch-all instance is the fallback."""
    suites = []
    for folder in sorted(path.parent for path in data.glob("*/examples.jsonl")):
        listed = yaml.safe_load((folder / "instances.yaml").read_bytes())
        options = [Option(each["name"], each["description"]) for each in listed]
        examples, cases = (
            [(row["prompt"], row["expected"]) for row in read_lines(folder / name)]
            for name in ("examples.jsonl", "dev.jsonl")
        )
        fallback = next((o.name for o in options if o.name in ("other", "fallback")), None)
        suites.append((Task(folder.name, options, fallback, cases), examples))
    return suites


def ranker_for(task: Task, model: str, client: Client) -> EmbeddingRanker:
    conf = Embeddings(provider="local", model=model)
    return EmbeddingRanker(conf, task.options, client, ssl_verify=True, fallback=task.fallback)


async def ask(task: Task, model: str) -> list[Answer]:
    with closing(Client()) as client:
        ranker, answers = ranker_for(task, model, client), []
        await ranker.prepare()
        for text, expected in task.cases:
            ranking = await ranker.rank(text, math.inf)
            best, probability = max(ranking.probabilities.items(), key=lambda item: item[1])
            answers.append(Answer(expected, best == expected, probability))
    return answers


def balanced(answers: Sequence[Answer]) -> list[Answer]:
    """Each instance counts the same, and the route counts 1."""
    sizes = Counter(answer.expected for answer in answers)
    return [each._replace(weight=1 / sizes[each.expected] / len(sizes)) for each in answers]


def accuracy_of(answers: Sequence[Answer]) -> float:
    return fmean([each.right for each in answers], [each.weight for each in answers])


def error_of(answers: Sequence[Answer]) -> float:
    """The expected calibration error, over ten bins."""
    gaps = [0.0] * 10
    for each in answers:
        gaps[min(int(each.probability * 10), 9)] += each.weight * (each.probability - each.right)
    return sum(map(abs, gaps)) / sum(each.weight for each in answers)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


async def routes(data: Path, model: str) -> bool:
    tasks, met = read_routes(data / "routes"), True
    header("Routes", "Examples", "Mean", "Worst", "Calibration error", "Sure", "Right when sure")
    for count in (0, 5):
        for half, some in (("Held out", tasks[1::2]), ("Fitted on", tasks[::2])):
            runs = [balanced(await ask(task.taught(task.cases, count), model)) for task in some]
            answers = [each for run in runs for each in run]
            sure = [each for each in answers if each.probability >= SURE]
            mean, worst = accuracy_of(answers), min(map(accuracy_of, runs))
            error, share = error_of(answers), sum(each.weight for each in sure) / len(runs)
            figures = f"{mean:.1%}", f"{worst:.1%}", f"{error:.3f}", f"{share:.0%}"
            row(half, count, *figures, f"{accuracy_of(sure):.1%}")
            if (half, count) == ("Held out", 0):
                least_mean, least_worst = LEAST_MEAN_AND_WORST[model == DEFAULT_MODEL]
                met = mean >= least_mean and worst >= least_worst
                met &= error <= MOST_CALIBRATION_ERROR
                met &= accuracy_of(sure) >= LEAST_RIGHT_WHEN_SURE
    return met


def best_cosine(task: Task, model: str) -> float:
    """As APISIX's `semantic` algorithm ranks."""
    encode = load_model(model).encode
    texts = [(t, each.name) for each in task.options for t in (each.description, *each.examples)]
    vectors = np.stack([encode(text) for text, _ in texts])
    return fmean(texts[(vectors @ encode(text)).argmax()][1] == name for text, name in task.cases)


async def suites(data: Path, model: str) -> bool:
    found, met = read_suites(data), True
    header("Examples", *(task.name for task, _ in found), "Mean", "Best cosine")
    for count, least in LEAST_ON_SUITES.items():
        tasks = [task.taught(examples, count) for task, examples in found]
        runs = [await ask(task, model) for task in tasks]
        pairs = [(accuracy_of(run), error_of(run)) for run in runs]
        pairs.append((fmean(share for share, _ in pairs), fmean(error for _, error in pairs)))
        cosine = fmean(best_cosine(task, model) for task in tasks)
        row(count, *(f"{share:.1%} ({error:.3f})" for share, error in pairs), f"{cosine:.1%}")
        met &= model != DEFAULT_MODEL or pairs[-1][0] >= least
    return met


async def fairness(data: Path, model: str) -> bool:
    """Every other instance gets examples, and then the rest do."""
    header("Examples on half", "Right, instances with", "Right, instances without")
    for count in (5, 20):
        having: list[Answer] = []
        lacking: list[Answer] = []
        for task, examples in read_suites(data):
            for half in ({each.name for each in task.options[start::2]} for start in (0, 1)):
                own = [(text, name) for text, name in examples if name in half]
                for answer in await ask(task.taught(own, count), model):
                    (having if answer.expected in half else lacking).append(answer)
        row(count, f"{accuracy_of(having):.1%}", f"{accuracy_of(lacking):.1%}")
    return True


async def hybrid(data: Path, model: str) -> bool:
    """What the embeddings keep from System One, on the held-out routes."""
    header("`hybrid_threshold`", "Calls saved", "Right among those")
    tasks = read_routes(data / "routes")[1::2]
    answers = [each for task in tasks for each in balanced(await ask(task, model))]
    for sure in (0.6, 0.8, 0.9):
        saved = [each for each in answers if each.probability >= sure]
        share = sum(each.weight for each in saved) / len(tasks)
        row(sure, f"{share:.0%}", f"{accuracy_of(saved):.1%}")
    return True


PARTS = {part.__name__: part for part in (routes, suites, fairness, hybrid)}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
def main(data: Path, model: str, only: tuple[str, ...]) -> None:
    if not (data / "routes" / "routes.yaml").is_file() or not read_suites(data):
        raise click.UsageError(f"{data} needs routes/routes.yaml, and a suite with examples.jsonl")

    async def run() -> list[str]:
        kept = load_model(model)
        await kept.made_static()  # as a process has it after its first minutes
        return [name for name in only or PARTS if not await PARTS[name](data, model)]

    if missed := asyncio.run(run()):
        sys.exit(f"A target was missed in: {', '.join(missed)}")


if __name__ == "__main__":
    main()

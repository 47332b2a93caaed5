"""From a file of graded cases to the table that `tune --keep-quality` learns from."""

from __future__ import annotations

from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from apisix_system_one.policy.cost import ASSUMED_OUTPUT_TOKENS, text_tokens
from apisix_system_one.rankers.grouping import group_instances
from apisix_system_one.rankers.quality import features
from apisix_system_one.route.quality import MAX_GRADED

from ..console import Failure
from ..evaluation.cases import likeness, read_cases
from .trade_off import Table

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

    from apisix_system_one.route.router_conf import RouterConf

    from ..evaluation.cases import Case
    from ..evaluation.chance import Numbers
    from ..evaluation.trial import Trial
    from ..evaluation.vectors import Vectors

FEWEST_PROMPTS = 30
MOST_PROMPTS = 5000  # the time to learn grows with the cube of their number


def read_grades(path: Path, conf: RouterConf, notes: list[str]) -> list[Case]:
    """Each prompt once, in an order that does not depend on the file's."""
    cases = read_cases(path, [each.name for each in conf.instances])
    for case in cases:
        if case.scores is None:
            raise Failure(f"{path}: --keep-quality needs scores, as `apisixctl grade` writes them")
        if not all(0 <= score <= 1 for score in case.scores.values()):
            raise Failure(f"{path}:{case.line}: --keep-quality needs scores from 0 to 1")
    private = {likeness(case.prompt) for case in cases if case.private}
    distinct = {likeness(case.prompt): case for case in cases if case.scores}
    if repeats := sum(bool(case.scores) for case in cases) - len(distinct):
        notes.append(f"Repeated prompts, of which the last grades count: {repeats:,}")
    if len(distinct) > MOST_PROMPTS:
        notes.append(f"It learnt from {MOST_PROMPTS:,} of {len(distinct):,} prompts.")
    chosen = sorted(distinct)[:MOST_PROMPTS]
    return [replace(distinct[key], private=key in private) for key in chosen]


async def tabulate(
    conf: RouterConf, trials: Sequence[Trial], vectors: Vectors, notes: list[str]
) -> Table:
    """A column stands for an instance and its replicas."""
    columns = _columns(conf, trials, notes)
    scores = _numbers(trials, columns, [trial.case.scores for trial in trials])
    whole = int((~np.isnan(scores).any(axis=1)).sum())
    if whole < FEWEST_PROMPTS:
        problem = f"tune needs {FEWEST_PROMPTS} prompts with a score for each of "
        raise Failure("\n  ".join([f"{problem}{', '.join(columns)}, and found {whole}", *notes]))
    if partial := len(trials) - whole:
        notes.append(f"Prompts that lack a score, and so teach but do not judge: {partial:,}")

    prices = {each.name: each.price for each in conf.instances if each.price}
    if unpriced := [name for names in columns.values() for name in names if name not in prices]:
        raise Failure(f"--keep-quality weighs cost, so give a price to {', '.join(unpriced)}")

    lengths = _numbers(trials, columns, [trial.case.output_tokens for trial in trials])
    for name, column in zip(columns, lengths.T, strict=True):
        if (unknown := np.isnan(column)).all():
            notes.append(f"{name} has no output_tokens, so {ASSUMED_OUTPUT_TOKENS} are assumed.")
        column[unknown] = ASSUMED_OUTPUT_TOKENS if unknown.all() else np.nanmean(column)
    lengths[np.isnan(scores)] = np.nan

    texts = [trial.decision.conversation.text for trial in trials]
    await vectors.add(texts)
    return Table(
        names=list(columns),
        input_prices=np.array([fmean(prices[n].input for n in each) for each in columns.values()]),
        output_prices=np.array([fmean(prices[n].output for n in e) for e in columns.values()]),
        described=np.stack(list(map(features, texts, vectors.of(texts)))),
        scores=scores,
        output_tokens=lengths,
        input_tokens=np.array([text_tokens(trial.case.prompt) for trial in trials], float),
        ranked_tokens=np.array([text_tokens(text) for text in texts], float),
    )


def _columns(conf: RouterConf, trials: Sequence[Trial], notes: list[str]) -> dict[str, list[str]]:
    """The options that have a score for at least half of the prompts, each with its instances."""
    replicas: dict[str, list[str]] = {}
    for name, option in group_instances(conf).option_of.items():
        replicas.setdefault(option, []).append(name)
    scores = _numbers(trials, replicas, [trial.case.scores for trial in trials])
    columns = {}
    for (option, names), gaps in zip(replicas.items(), np.isnan(scores).sum(axis=0), strict=True):
        if 2 * gaps > len(trials):
            notes.append(f"{option} has scores for under half of the prompts, so it stands last.")
            continue
        columns[option] = names
        if names[1:]:
            notes.append(f"{', '.join(names)} have one description, so they count as replicas.")
    if not 2 <= len(columns) <= MAX_GRADED:
        problem = f"tune needs scores for 2 to {MAX_GRADED} instances, and found {len(columns)}"
        raise Failure("\n  ".join([problem, *notes]))
    return columns


def _numbers(
    trials: Sequence[Trial],
    columns: Mapping[str, Sequence[str]],
    given: Sequence[Mapping[str, float] | None],
) -> Numbers:
    """NaN where there is no number, or where a rule keeps the prompt from the instance."""
    numbers = np.full((len(trials), len(columns)), np.nan)
    for row, trial, values in zip(numbers, trials, given, strict=True):
        allowed = {n: v for n, v in (values or {}).items() if n not in trial.decision.dropped}
        for at, names in enumerate(columns.values()):
            if known := [allowed[name] for name in names if name in allowed]:
                row[at] = fmean(known)
    return numbers

"""What `tune` learns from: labelled cases, or the decisions of a log that got feedback.

A decision without feedback is never a label. That would teach one model another's answers.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..console import Failure
from ..evaluation.cases import MAX_CASES, Case, likeness, read_cases
from ..traffic.records import DecisionRecord, FeedbackRecord, LogReader, OutcomeRecord, is_log

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from pathlib import Path

    from apisix_system_one.route.router_conf import RouterConf

    from ..evaluation.trial import Trial

__all__ = ["Labels", "in_folds", "likeness", "read_labels", "set_aside", "teachable"]

FEWEST_CASES = 8


@dataclass
class Labels:
    cases: list[Case]
    notes: list[str] = field(default_factory=list)


def read_labels(path: Path, conf: RouterConf, log_route: str | None) -> Labels:
    """Each prompt once, with its last label."""
    names = [each.name for each in conf.instances]
    if is_log(path):
        labels = _from_log(path, names, log_route, conf.route)
    else:
        labels = Labels(read_cases(path, names))
        if labels.cases[0].expected is None:
            raise Failure(f"{path}: has scores and no expected; tune on scores with --keep-quality")
    distinct = list({likeness(case.prompt): case for case in labels.cases}.values())
    if repeats := len(labels.cases) - len(distinct):
        labels.notes.append(f"Repeated prompts, of which the last label counts: {repeats}")
    if len(distinct) < FEWEST_CASES:
        problem = f"{path}: tune needs {FEWEST_CASES} labelled prompts, and found {len(distinct)}"
        raise Failure("\n  ".join([problem, *labels.notes]))
    return Labels(distinct, labels.notes)


def set_aside(
    conf: RouterConf, cases: Sequence[Case], share: float
) -> tuple[list[Case], list[Case]]:
    """Cases to learn from, and that share of each instance's to judge by."""
    examples = {likeness(text) for each in conf.instances for text in each.examples or ()}
    learn, aside, owed = [], [], 0.0
    for case in sorted(cases, key=lambda case: (case.expected or "", likeness(case.prompt))):
        owed += share
        if owed >= 1 - 1e-9 and likeness(case.prompt) not in examples:
            owed -= 1
            aside.append(case)
        else:
            owed = min(owed, 1)
            learn.append(case)
    if share and not aside:
        raise Failure("no case can be set aside: give more that are not among the route's examples")
    return sorted(learn, key=lambda case: likeness(case.prompt)), aside


def in_folds(cases: Sequence[Case], count: int) -> Iterator[tuple[list[Case], list[Case]]]:
    """Cases to learn from and cases to judge by. Each case is judged by once."""
    ordered = sorted(cases, key=lambda case: (case.expected or "", likeness(case.prompt)))
    for fold in range(min(count, len(ordered))):
        rest = (case for at, case in enumerate(ordered) if at % count != fold)
        yield sorted(rest, key=lambda case: likeness(case.prompt)), ordered[fold::count]


def teachable(trials: Sequence[Trial], notes: list[str]) -> list[Trial]:
    """Private text stays out of a route file, and what no ranker decides can teach it nothing."""
    public = [trial for trial in trials if not trial.is_private]
    ranked = [trial for trial in public if trial.decision.ranking]
    if private := len(trials) - len(public):
        notes.append(f"Private cases, which are neither learnt from nor sent anywhere: {private:,}")
    if settled := len(public) - len(ranked):
        notes.append(f"Cases left out, since the route decides them with no ranking: {settled:,}")
    return ranked


def _from_log(path: Path, names: Sequence[str], log_route: str | None, own_id: str) -> Labels:
    """Two passes, so that only the decisions with feedback are held in memory."""
    reader = LogReader()
    feedback: dict[tuple[str, str | None, str | None], FeedbackRecord] = {}
    for _, record in reader.read(path):
        if isinstance(record, FeedbackRecord):
            feedback[record.route, record.id, record.consumer] = record
            if len(feedback) > MAX_CASES:
                raise Failure(f"{path}: has over {MAX_CASES:,} feedbacks, which is the limit")
    route = _choose_route(path, {key[0] for key in feedback}, log_route, own_id)

    decisions: dict[str | None, tuple[int, DecisionRecord]] = {}
    answered: dict[str | None, str | None] = {}
    ids = {id for _, id, _ in feedback}
    for line, record in LogReader().read(path):
        if record.route != route or record.id not in ids:
            continue
        # Only the consumer who asked can say where the prompt belonged.
        if isinstance(record, DecisionRecord) and (route, record.id, record.consumer) in feedback:
            decisions[record.id] = line, record
        elif isinstance(record, OutcomeRecord):
            answered[record.id] = record.instance if record.status < 400 else None
    if decisions and all(decision.prompt is None for _, decision in decisions.values()):
        raise Failure(f"{path}: holds no prompts; the router must run with --log-prompts")

    labels = Labels([])
    for id, (line, decision) in decisions.items():
        said = feedback[route, id, decision.consumer]
        served = answered.get(id, next(iter(decision.plan), None))
        label = said.instance or (served if said.good else None)
        if label in names and (prompt := (decision.prompt or "").strip()):
            labels.cases.append(Case(line, prompt, label))
    if unused := sum(key[0] == route for key in feedback) - len(labels.cases):
        labels.notes.append(
            f"Feedback that names no instance of the route, has no prompt in this log, or came"
            f" from another consumer: {unused}"
        )
    if reader.skipped:
        labels.notes.append(f"Unreadable lines: {reader.skipped}; first {reader.first_skipped}")
    return labels


def _choose_route(path: Path, routes: set[str], log_route: str | None, own_id: str) -> str:
    if not routes:
        raise Failure(f"{path}: holds no feedback, and tune never learns from a ranker's own picks")
    if (log_route or own_id) in routes:
        return log_route or own_id
    if log_route is None and len(routes) == 1:
        return routes.pop()
    known = ", ".join(sorted(routes)[:20])
    raise Failure(f"{path}: has feedback for {known}; choose one with --log-route")

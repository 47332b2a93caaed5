"""One run of `tune`: draft, search, and compare before and after on the cases set aside."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..console import Failure
from ..evaluation.accuracy import Accuracy, measure_accuracy
from ..evaluation.tables import decimal, facts, line, percent, table
from ..evaluation.trial import open_examiner
from .changes import Changes
from .drafts import WANTED, Drafter
from .labels import set_aside
from .rewrite import secret_values
from .search import Search

if TYPE_CHECKING:
    from collections.abc import Sequence

    from apisix_system_one.route.files import RouteObject
    from apisix_system_one.route.router_conf import RouterConf

    from ..evaluation.cases import Case
    from ..evaluation.trial import Examiner
    from .labels import Labels


@dataclass
class Tuning:
    conf: RouterConf
    changes: Changes = field(default_factory=Changes)
    learnt_from: int = 0
    set_aside: int = 0
    before: Accuracy | None = None
    after: Accuracy | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def is_worse(self) -> bool:
        return bool(self.before and self.after and self.after.accuracy < self.before.accuracy)

    def as_json(self) -> dict[str, Any]:
        return {
            "learnt_from": self.learnt_from,
            "set_aside": self.set_aside,
            "before": _figures(self.conf, self.before),
            "after": _figures(self.changes.applied_to(self.conf), self.after),
            "learnt_examples": {name: len(each) for name, each in self.changes.learnt.items()},
            "drafted_examples": {name: len(each) for name, each in self.changes.drafted.items()},
            "notes": self.notes,
        }


async def tune(
    route: RouteObject,
    conf: RouterConf,
    labels: Labels | None,
    *,
    drafter: str | None,
    share: float,
    concurrency: int,
    tier: str | None,
) -> Tuning:
    assert route.conf is not None
    found = Tuning(conf, notes=list(labels.notes) if labels else [])
    learn, aside = set_aside(conf, labels.cases, share) if labels else ([], [])
    found.learnt_from, found.set_aside = len(learn), len(aside)
    secrets = secret_values(route)
    async with open_examiner(concurrency, tier) as examiner:
        if aside:
            found.before = await _judge(examiner, conf, aside, "Before")
        drafted = {}
        if drafter is not None:
            drafted = await Drafter(route.conf, drafter, examiner.client).draft(conf, secrets)
            if not drafted:
                found.notes.append(f"No new drafts; they top an instance up to {WANTED} examples.")
        if aside:
            search = Search(Changes(drafted).applied_to(conf), examiner, secrets)
            found.changes = await search.run(learn)
            found.notes += search.notes
        found.changes.drafted = drafted
        if aside:
            found.after = await _judge(examiner, found.changes.applied_to(conf), aside, "After")
    if found.before and found.after and found.is_worse:
        more = len(found.after.misses) - len(found.before.misses)
        found.notes.append(f"It misses {more} more of the {len(aside)} cases set aside.")
    if found.changes == Changes():
        found.notes.append("It found nothing to change.")
    if found.changes.learnt:
        found.notes.append("The examples now quote prompts; read them before you share the file.")
    return found


async def _judge(
    examiner: Examiner, conf: RouterConf, cases: Sequence[Case], title: str
) -> Accuracy:
    trials = await examiner.run(conf, cases, title)
    failures = [trial.failure for trial in trials if trial.failure]
    if len(failures) > len(trials) / 10:
        raise Failure(f"{len(failures)} of {len(trials)} rankings failed: {failures[0]}")
    return measure_accuracy(conf, trials)


def _figures(conf: RouterConf, measured: Accuracy | None) -> dict[str, Any]:
    options = conf.system_one_opts
    names = ("accuracy", "top_3", "fallback_rate", "calibration_error")
    return {name: getattr(measured, name, None) for name in names} | {
        "examples": sum(len(each.examples or ()) for each in conf.instances),
        "temperature": options.embeddings.temperature if options.embeddings else None,
        "threshold": options.threshold,
    }


def show(found: Tuning) -> None:
    summary = found.as_json()
    counts = [("Learnt from", found.learnt_from), ("Set aside", found.set_aside)]
    top = [(label, f"{count:,} cases") for label, count in counts]
    if drafts := sum(summary["drafted_examples"].values()):
        top.append(("Drafted", f"{drafts:,} model-written examples"))
    facts(top)
    rows = [
        (label, shown(summary["before"][key]), shown(summary["after"][key]))
        for label, key, shown in (
            ("Accuracy", "accuracy", percent),
            ("Top-3", "top_3", percent),
            ("Fallback rate", "fallback_rate", percent),
            ("Calibration error", "calibration_error", decimal),
            ("Examples", "examples", str),
            ("Temperature", "temperature", "{:g}".format),
            ("Threshold", "threshold", "{:g}".format),
        )
        if summary["before"][key] is not None
    ]
    table("On the cases set aside" if found.set_aside else "", ["", ">Before", ">After"], rows)
    line()
    for note in found.notes:
        line(f"Note: {note}")

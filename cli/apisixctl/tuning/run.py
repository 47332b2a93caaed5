"""One run of `tune`: draft, search, and compare before and after by cross-validation."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ..console import Failure
from ..evaluation.accuracy import Accuracy, Miss, are_right, measure_accuracy, miss_of
from ..evaluation.chance import sign_test
from ..evaluation.offline import language_notes
from ..evaluation.seen import are_examples
from ..evaluation.tables import decimal, facts, line, one_line, percent, table, within
from ..evaluation.trial import Trial, open_examiner
from .changes import Changes
from .drafts import WANTED, Drafter
from .labels import FEWEST_CASES, in_folds, set_aside, teachable
from .rewrite import secret_values
from .search import Search

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from apisix_system_one.route.files import RouteObject
    from apisix_system_one.route.router_conf import RouterConf

    from ..evaluation.cases import Case
    from ..evaluation.trial import Examiner
    from .labels import Labels

FOLDS = 4

_CHANCE = 0.05
_WORSE_SHOWN = 10


@dataclass
class Tuning:
    conf: RouterConf
    changes: Changes = field(default_factory=Changes)
    learnt_from: int = 0
    set_aside: int = 0
    before: Accuracy | None = None
    after: Accuracy | None = None
    notes: list[str] = field(default_factory=list)
    judged: int = 0
    """The cases behind `before` and `after`. None was judged by a route that had learnt it."""
    better: int = 0
    worse: list[Miss] = field(default_factory=list)
    """The cases that were right before, and are wrong after."""

    @property
    def is_within_chance(self) -> bool:
        return sign_test(self.better, len(self.worse)) > _CHANCE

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
            "judged": self.judged,
            "better": self.better,
            "worse": [asdict(miss) for miss in self.worse],
            "within_chance": self.is_within_chance if self.judged else None,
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
    variables: Mapping[str, str] | None = None,
) -> Tuning:
    assert route.conf is not None
    found = Tuning(conf, notes=list(labels.notes) if labels else [])
    secrets = secret_values(route)
    async with open_examiner(concurrency, tier, variables) as examiner:
        cases = await _new_cases(examiner, found, labels.cases) if labels else []
        before = await _run(examiner, conf, cases, "Before") if cases else []
        drafted = {}
        if drafter is not None:
            drafted = await Drafter(route.conf, drafter, examiner.client).draft(conf, secrets)
            if not drafted:
                found.notes.append(f"No new drafts; they top an instance up to {WANTED} examples.")
        if cases:
            start = Changes(drafted).applied_to(conf)
            search, after = Search(start, examiner, secrets), dict[int, Trial]()
            for number, (rest, fold) in enumerate(in_folds(cases, FOLDS), 1):
                tuned = (await search.run(rest)).applied_to(start)
                trials = await _run(examiner, tuned, fold, f"After, part {number} of {FOLDS}")
                after |= {id(trial.case): trial for trial in trials}
            _compare(found, before, [after[id(case)] for case in cases])
            learn, aside = set_aside(conf, cases, share)
            found.learnt_from, found.set_aside = len(learn), len(aside)
            found.changes = await search.run(learn)
            found.notes += search.notes
        found.changes.drafted = drafted
    if found.changes == Changes():
        found.notes.append("It found nothing to change.")
    if found.changes.learnt:
        found.notes.append("The examples now quote prompts; read them before you share the file.")
    found.notes += language_notes(conf, [case.prompt for case in cases])
    return found


async def _new_cases(examiner: Examiner, found: Tuning, cases: Sequence[Case]) -> list[Case]:
    trials = teachable(await examiner.screen(found.conf, cases), found.notes)
    seen = are_examples(found.conf, trials)
    if any(seen):
        found.notes.append(f"Cases left out, since they are examples already: {sum(seen):,}")
    new = [trial.case for trial, is_seen in zip(trials, seen, strict=True) if not is_seen]
    if len(new) < FEWEST_CASES:
        problem = f"tune needs {FEWEST_CASES} labelled prompts, and {len(new)} are left"
        raise Failure("\n  ".join([problem, *found.notes]))
    return new


async def _run(
    examiner: Examiner, conf: RouterConf, cases: Sequence[Case], title: str
) -> list[Trial]:
    trials = await examiner.run(conf, cases, title)
    failures = [trial.failure for trial in trials if trial.failure]
    if len(failures) > len(trials) / 10:
        raise Failure(f"{len(failures)} of {len(trials)} rankings failed: {failures[0]}")
    return trials


def _compare(found: Tuning, before: Sequence[Trial], after: Sequence[Trial]) -> None:
    conf = found.conf
    found.before, found.after = measure_accuracy(conf, before), measure_accuracy(conf, after)
    found.judged = len(after)
    for was, is_now, trial in zip(
        are_right(conf, before), are_right(conf, after), after, strict=True
    ):
        found.better += is_now and not was
        if was and not is_now:
            found.worse.append(miss_of(trial))


def _figures(conf: RouterConf, measured: Accuracy | None) -> dict[str, Any]:
    options = conf.system_one_opts
    names = (
        "accuracy",
        "top_3",
        "fallback_rate",
        "calibration_error",
        "interval",
        "mean_over_instances",
    )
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
            ("Mean over instances", "mean_over_instances", percent),
            ("Top-3", "top_3", percent),
            ("Fallback rate", "fallback_rate", percent),
            ("Calibration error", "calibration_error", decimal),
            ("Examples", "examples", str),
            ("Temperature", "temperature", "{:g}".format),
            ("Threshold", "threshold", "{:g}".format),
        )
        if summary["before"][key] is not None
    ]
    if found.before and found.after:
        before, after = (within(e.accuracy, e.interval) for e in (found.before, found.after))
        title = f"On {found.judged:,} cases, each judged by a route that had not learnt it"
        table(title, ["", ">Before", ">After"], [("Accuracy", before, after), *rows])
        _show_changed(found)
    else:
        table("", ["", ">Before", ">After"], rows)
    line()
    for note in found.notes:
        line(f"Note: {note}")


def _show_changed(found: Tuning) -> None:
    if shown := found.worse[:_WORSE_SHOWN]:
        table(
            f"Right before, and wrong after ({len(shown)} of {len(found.worse)})",
            [">Line", "Expected", "Picked", "Prompt"],
            [(e.line, e.expected, e.picked or "(failed)", one_line(e.prompt, 70)) for e in shown],
        )
    verdict = "within chance" if found.is_within_chance else "more than chance would give"
    line(f"\n{found.better:,} got better and {len(found.worse):,} got worse, which is {verdict}.")

"""All that `eval` finds. The terminal, the JSON and the page each show this one thing."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass
from itertools import compress
from statistics import fmean
from typing import TYPE_CHECKING, Any

from .accuracy import Accuracy, are_right, measure_accuracy
from .offline import language_notes
from .quality import Quality, measure_quality
from .seen import are_examples, learned_from

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from apisix_system_one.route.router_conf import RouterConf

    from .shuffle import Shuffled
    from .trial import Trial

_UNCALIBRATED = ("semantic", "quality")  # they give cosines and scores, not probabilities


@dataclass
class Answered:
    ranker: str
    model: str
    cases: int


@dataclass
class AsExamples:
    """The cases that are among the route's examples."""

    cases: int
    accuracy: float


@dataclass
class Result:
    route: str
    cases: int
    failed: int
    failures: dict[str, int]
    """By cause."""
    models: list[Answered]
    notes: list[str]
    labelled: Accuracy | None
    """Without the cases that are examples, unless there are no others."""
    quality: Quality | None
    examples: AsExamples | None = None
    shuffled: Shuffled | None = None

    @property
    def unseen(self) -> int:
        return self.cases - (self.examples.cases if self.examples else 0)

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        labelled = fields.pop("labelled")
        return fields | (labelled or {})


def measure(conf: RouterConf, trials: Sequence[Trial]) -> Result:
    first = trials[0].case
    rankings = [ranking for trial in trials if (ranking := trial.decision.ranking)]
    models = Counter((ranking.ranker, ranking.model) for ranking in rankings)
    failures = Counter(failure for trial in trials if (failure := trial.failure))
    are_seen = are_examples(conf, trials)
    seen = list(compress(trials, are_seen))
    unseen = [trial for trial, is_seen in zip(trials, are_seen, strict=True) if not is_seen]
    result = Result(
        route=conf.route,
        cases=len(trials),
        failed=failures.total(),
        failures=dict(failures.most_common()),
        models=[Answered(*key, count) for key, count in models.most_common()],
        notes=[],
        labelled=measure_accuracy(conf, unseen or seen) if first.expected else None,
        quality=measure_quality(conf, trials) if first.scores is not None else None,
    )
    if seen and result.labelled:
        result.examples = AsExamples(len(seen), fmean(are_right(conf, seen)))
    if result.labelled and any(each.ranker in _UNCALIBRATED for each in result.models):
        result.labelled.calibration_error, result.labelled.reliability = None, []
    result.notes += _notes(conf, trials, result)
    return result


def _notes(conf: RouterConf, trials: Sequence[Trial], result: Result) -> Iterator[str]:
    options, cases = conf.system_one_opts, [trial.case for trial in trials]
    if degraded := sum(bool(t.decision.ranking and t.decision.ranking.degraded) for t in trials):
        yield f"System One failed on {degraded}, and the embeddings stood in."
    if result.examples:
        held = f"The route's examples hold {result.examples.cases} of the cases"
        if result.unseen:
            yield f"{held}. The figures are for the other {result.unseen}."
        else:
            yield f"{held}, which is all of them. The figures say nothing about new prompts."
    if options.quality and (count := learned_from(options.quality, cases)):
        yield (
            f"`quality` was learned from about {count:,} of these cases, so the figures flatter"
            " it. Use other prompts, or the held-out figures that tune printed."
        )
    if cases[0].scores is not None:
        compared = result.quality.cases if result.quality else 0
        if partial := result.cases - result.failed - compared:
            yield f"Cases left out of quality and cost, since they lack a score: {partial:,}"
    if ruled := Counter(name for trial in trials for name in trial.decision.rules):
        yield "Cases that matched a rule: " + ", ".join(f"{n} {c:,}" for n, c in ruled.items())
    if result.labelled and not result.labelled.fallback_cases:
        yield (
            f"No case expects the fallback, {conf.fallback}, so no threshold can gain anything."
            " Add prompts that fit no instance before you lower it."
        )
    yield from language_notes(conf, [case.prompt for case in cases])

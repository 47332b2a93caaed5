"""All that `eval` finds. The terminal, the JSON and the page each show this one thing."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from .accuracy import Accuracy, measure_accuracy
from .quality import Quality, measure_quality

if TYPE_CHECKING:
    from collections.abc import Sequence

    from apisix_system_one.route.router_conf import RouterConf

    from .trial import Trial


@dataclass
class Answered:
    ranker: str
    model: str
    cases: int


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
    quality: Quality | None

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        labelled = fields.pop("labelled")
        return fields | (labelled or {})


def measure(conf: RouterConf, trials: Sequence[Trial]) -> Result:
    first = trials[0].case
    rankings = [ranking for trial in trials if (ranking := trial.decision.ranking)]
    models = Counter((ranking.ranker, ranking.model) for ranking in rankings)
    failures = Counter(failure for trial in trials if (failure := trial.failure))
    result = Result(
        route=conf.route,
        cases=len(trials),
        failed=failures.total(),
        failures=dict(failures.most_common()),
        models=[Answered(*key, count) for key, count in models.most_common()],
        notes=[],
        labelled=measure_accuracy(conf, trials) if first.expected else None,
        quality=measure_quality(conf, trials) if first.scores else None,
    )
    if degraded := sum(ranking.degraded for ranking in rankings):
        result.notes.append(f"System One failed on {degraded}, and the embeddings stood in.")
    examples = {text.strip() for each in conf.instances for text in each.examples or ()}
    seen = sum(trial.case.prompt in examples for trial in trials)
    if seen and conf.system_one_opts.embeddings is not None:
        result.notes.append(f"The route's examples hold {seen} of the cases, which flatters it.")
    if result.labelled and not result.labelled.fallback_cases:
        result.notes.append(
            f"No case expects the fallback, {conf.fallback}, so no threshold can gain anything."
            " Add prompts that fit no instance before you lower it."
        )
    return result

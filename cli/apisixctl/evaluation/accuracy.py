"""How often labelled cases went where they should, and how honest the probabilities were."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING

from apisix_system_one.plan import Reason
from apisix_system_one.rankers.grouping import group_instances

from .chance import Interval, mean_share_interval, share_interval
from .offline import with_options
from .replay import replay
from .trial import WITHHELD

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from apisix_system_one.route.router_conf import RouterConf

    from .trial import Trial

BINS = 10
_THRESHOLDS = [step / 20 for step in range(20)]
_ANY = Interval(0, 1)


@dataclass
class Bin:
    lowest: float
    cases: int
    probability: float
    accuracy: float


@dataclass
class AtThreshold:
    threshold: float
    accuracy: float
    fallback_rate: float


@dataclass
class Confusion:
    expected: str
    picked: str
    cases: int


@dataclass
class OfInstance:
    instance: str
    cases: int
    accuracy: float
    interval: Interval


@dataclass
class Miss:
    line: int
    prompt: str
    expected: str
    picked: str | None
    probability: float | None
    expected_probability: float | None
    reason: str


@dataclass
class Accuracy:
    """Shares are of all cases, those that failed too. Replicas count as one instance."""

    accuracy: float
    top_3: float
    fallback_rate: float
    calibration_error: float | None
    threshold: float
    suggested_threshold: float
    fallback_cases: int
    """Cases that expect the fallback. Without any, a threshold can only lose."""
    thresholds: list[AtThreshold]
    reliability: list[Bin]
    confusion: dict[str, dict[str, int]]
    """By expected instance, then by picked one."""
    confused: list[Confusion]
    misses: list[Miss]
    interval: Interval = _ANY
    """Of `accuracy`."""
    mean_over_instances: float = 0
    """Each expected instance counts the same, however many cases it has."""
    mean_interval: Interval = _ANY
    instances: list[OfInstance] = field(default_factory=list)


def reliability(answers: Iterable[tuple[float, bool]]) -> list[Bin]:
    """From the best probability of each ranking, and whether that option was the right one."""
    bins: dict[int, list[tuple[float, bool]]] = {}
    for answer in answers:
        bins.setdefault(min(int(answer[0] * BINS), BINS - 1), []).append(answer)
    return [
        Bin(index / BINS, len(held), fmean(p for p, _ in held), fmean(right for _, right in held))
        for index, held in sorted(bins.items())
    ]


def calibration_error(bins: Sequence[Bin]) -> float | None:
    gaps = [abs(each.accuracy - each.probability) for each in bins]
    return fmean(gaps, [each.cases for each in bins]) if bins else None


def measure_accuracy(conf: RouterConf, trials: Sequence[Trial]) -> Accuracy:
    option_of = group_instances(conf).option_of
    confusion: dict[str, Counter[str]] = {option: Counter() for option in option_of.values()}
    labels = [option_of[trial.case.expected or ""] for trial in trials]
    misses, answers, in_top_3 = [], [], 0
    counts = Counter(labels)
    for trial, expected in zip(trials, labels, strict=True):
        probabilities = trial.decision.plan.probabilities
        best = list(dict.fromkeys(option_of[name] for name in probabilities))
        picked = option_of.get(trial.picked or "")
        if best:
            answers.append((probabilities[best[0]], best[0] == expected))
        if picked is not None:
            confusion[expected][picked] += 1
        # Options that tie at 0 are in no order.
        in_top_3 += picked == expected or (expected in best[:3] and probabilities[expected] > 0)
        if picked != expected:
            misses.append(miss_of(trial))

    current = conf.system_one_opts.threshold
    curve = [
        _at_threshold(conf, trials, labels, threshold)
        for threshold in sorted({*_THRESHOLDS, current})
    ]
    suggested = max(curve, key=lambda at: (at.accuracy, -abs(at.threshold - current)))
    pairs = [Confusion(e, p, n) for e, row in confusion.items() for p, n in row.items() if e != p]
    bins = reliability(answers)
    accuracy = (len(trials) - len(misses)) / len(trials)
    shares = {name: row[name] / counts[name] for name, row in confusion.items() if counts[name]}
    mean = fmean(shares.values())
    return Accuracy(
        accuracy=accuracy,
        top_3=in_top_3 / len(trials),
        fallback_rate=fmean(t.decision.plan.reason is Reason.BELOW_THRESHOLD for t in trials),
        calibration_error=calibration_error(bins),
        threshold=current,
        suggested_threshold=suggested.threshold,
        fallback_cases=labels.count(option_of[conf.fallback]),
        thresholds=curve,
        reliability=bins,
        confusion={expected: dict(row) for expected, row in confusion.items()},
        confused=sorted(pairs, key=lambda pair: -pair.cases),
        misses=sorted(misses, key=lambda miss: -(miss.probability or 0)),
        interval=share_interval(accuracy, len(trials)),
        mean_over_instances=mean,
        mean_interval=mean_share_interval(mean, list(counts.values())),
        instances=[
            OfInstance(name, counts[name], share, share_interval(share, counts[name]))
            for name, share in shares.items()
        ],
    )


def are_right(conf: RouterConf, trials: Sequence[Trial]) -> list[bool]:
    option_of = group_instances(conf).option_of
    return [option_of.get(t.picked or "") == option_of[t.case.expected or ""] for t in trials]


def miss_of(trial: Trial) -> Miss:
    case, plan = trial.case, trial.decision.plan
    return Miss(
        case.line,
        WITHHELD if trial.is_private else case.prompt,
        case.expected or "",
        trial.picked,
        plan.probabilities.get(trial.picked or ""),
        plan.probabilities.get(case.expected or ""),
        plan.reason.value,
    )


def _at_threshold(
    conf: RouterConf, trials: Sequence[Trial], labels: Sequence[str], threshold: float
) -> AtThreshold:
    option_of = group_instances(conf).option_of
    results = replay(with_options(conf, threshold=threshold), trials)
    picks = (option_of.get(result.picked or "") for result in results)
    return AtThreshold(
        threshold,
        sum(picked == label for picked, label in zip(picks, labels, strict=True)) / len(trials),
        fmean(result.picked is not None and not result.cleared for result in results),
    )

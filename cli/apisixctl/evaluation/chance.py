"""How far chance alone could have moved a figure. Every interval is one of 95%."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from collections.abc import Sequence

Numbers = NDArray[np.float64]

Z = NormalDist().inv_cdf(0.975)
Z_ONE_SIDED = NormalDist().inv_cdf(0.95)


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Share:
    value: float
    interval: Interval


def share_interval(share: float, cases: float) -> Interval:
    """Wilson's, which stays wide for a few cases even if all of them are right."""
    pull = Z * Z / cases
    half = Z * math.sqrt(share * (1 - share) / cases + pull / (4 * cases))
    middle = share + pull / 2
    return Interval(max((middle - half) / (1 + pull), 0), min((middle + half) / (1 + pull), 1))


def mean_share_interval(share: float, cases: Sequence[int]) -> Interval:
    """For the mean of several groups' shares, in which the smallest groups weigh as much."""
    return share_interval(share, len(cases) ** 2 / sum(1 / count for count in cases))


def standard_error(values: Numbers) -> float:
    """Of their mean."""
    return float(values.std() / math.sqrt(len(values)))


def ratio(above: Numbers, below: Numbers) -> tuple[float, float]:
    """The ratio of two means over the same cases, and its standard error."""
    if not (base := float(below.mean())):
        return 1.0, 0.0
    value = float(above.mean()) / base
    return value, standard_error(above - value * below) / abs(base)


def share_of(above: Numbers, below: Numbers) -> Share | None:
    """None if the mean of `below` is zero."""
    value, error = ratio(above, below)
    return Share(value, Interval(value - Z * error, value + Z * error)) if below.mean() else None


def sign_test(better: int, worse: int) -> float:
    """How often a change that does nothing would split the changed cases this unevenly."""
    total, ways, tail = better + worse, 1, 0
    for count in range(min(better, worse) + 1):
        tail += ways
        ways = ways * (total - count) // (count + 1)
    return min(2 * tail / (1 << total), 1.0)

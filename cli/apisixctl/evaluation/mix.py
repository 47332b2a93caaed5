"""The best that routing at random can do, which a router must beat to be worth having."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .chance import Numbers


def worth_mixing(quality: Numbers, cost: Numbers) -> list[int]:
    """The instances that no mix of the others beats, from the cheapest to the best."""
    chain = [int(np.lexsort((-quality, cost))[0])]
    while len(better := np.flatnonzero(quality > quality[chain[-1]])):
        prices = (cost[better] - cost[chain[-1]]) / (quality[better] - quality[chain[-1]])
        chain.append(int(better[prices.argmin()]))
    return chain


def best_mix(quality: Numbers, cost: Numbers, budget: float) -> Numbers:
    """Each instance's share of the traffic, for the most quality at no more than this cost."""
    chain, shares = worth_mixing(quality, cost), np.zeros(len(quality))
    for cheap, dear in pairwise(chain):
        if budget < cost[dear]:
            shares[dear] = max(budget - cost[cheap], 0) / (cost[dear] - cost[cheap])
            shares[cheap] = 1 - shares[dear]
            return shares
    shares[chain[-1]] = 1
    return shares


def gains_over_mix(scores: Numbers, costs: Numbers, picks: NDArray[np.intp]) -> Numbers:
    """Each prompt's score over what the best mix at the picks' mean cost would give it."""
    chosen = np.arange(len(picks)), picks
    shares = best_mix(scores.mean(axis=0), costs.mean(axis=0), float(costs[chosen].mean()))
    return scores[chosen] - scores @ shares

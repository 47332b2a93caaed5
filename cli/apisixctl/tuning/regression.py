"""Ridge regression from a prompt's features to each instance's score and output length."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from apisix_system_one.rankers.quality import Regression, expectations

if TYPE_CHECKING:
    from apisix_system_one.rankers.embeddings.encoder import Array

    from ..evaluation.chance import Numbers

_PENALTIES = (1, 3, 10, 20, 30, 50, 100, 300, 1000)
_ROUNDS = 4


class Fit(NamedTuple):
    regression: Regression
    scores: Array
    """What it would expect of each prompt, had it not seen that one."""
    output_tokens: Array


def fit(described: Array, scores: Numbers, output_tokens: Numbers, probe: Array) -> Fit:
    """There is a row for each prompt, and NaN where a call failed."""
    ridge = _Ridge(described)
    lengths = np.log(np.maximum(output_tokens, 1))
    # Only the differences between the instances' scores decide, so they choose the penalty.
    solved = ridge.best(scores, by_difference=True), ridge.best(lengths, by_difference=False)
    weights = np.concatenate([each.weights for each in solved])
    offsets = np.concatenate([each.offsets for each in solved])
    unseen = np.concatenate([each.unseen for each in solved], axis=1)

    # The mean of logarithms falls short of the mean length, which is what gets billed.
    count = scores.shape[1]
    expected = np.where(np.isnan(lengths), np.nan, np.exp(unseen[:, count:]))
    shortfall = np.log(np.nanmean(np.exp(lengths), axis=0) / np.nanmean(expected, axis=0))
    offsets[count:] += shortfall
    unseen[:, count:] += shortfall
    return Fit(Regression(weights, offsets, probe), *expectations(unseen))


class _Solved(NamedTuple):
    weights: Array
    offsets: Array
    unseen: Array


class _Ridge:
    """One decomposition gives the fit and its leave-one-out predictions for every penalty."""

    def __init__(self, described: Array) -> None:
        self._centre = described.mean(axis=0)
        self._centred = described - self._centre
        self._values, self._vectors = np.linalg.eigh(self._centred @ self._centred.T)

    def best(self, targets: Numbers, *, by_difference: bool) -> _Solved:
        """A gap starts as its column's mean, and is then filled with what the fit expects."""
        gaps, guess = np.isnan(targets), np.nanmean(targets, axis=0)
        for _ in range(_ROUNDS if gaps.any() else 1):
            solved = self._solve(np.where(gaps, guess, targets).astype(np.float32), by_difference)
            guess = solved.unseen
        return solved

    def _solve(self, targets: Array, by_difference: bool) -> _Solved:
        means = targets.mean(axis=0)
        turned, squares = self._vectors.T @ (targets - means), np.square(self._vectors)

        def solve(penalty: float) -> tuple[Array, Array]:
            inverse = 1 / (self._values + penalty)
            dual = self._vectors @ (turned * inverse[:, None])
            own_weight = squares @ inverse - 1 / (penalty * len(targets))  # less the mean's part
            return dual, dual / own_weight[:, None]

        def loss(solution: tuple[Array, Array]) -> float:
            errors = solution[1]
            return float(errors.var(axis=1).mean() if by_difference else np.square(errors).mean())

        dual, errors = min(map(solve, _PENALTIES), key=loss)
        weights = dual.T @ self._centred
        return _Solved(weights, means - weights @ self._centre, targets - errors)

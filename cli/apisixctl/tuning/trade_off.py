"""How much weight cost may have, and what that does on prompts that had no say in it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from apisix_system_one.rankers.quality import Regression
from apisix_system_one.route.quality import Graded, Learned, TradeOff

from ..evaluation.chance import Z_ONE_SIDED, ratio, standard_error
from ..evaluation.mix import gains_over_mix
from .regression import fit

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from numpy.typing import NDArray

    from apisix_system_one.rankers.embeddings.encoder import Array

    from ..evaluation.chance import Numbers

    Picks = NDArray[np.intp]

FOLDS = 5
SLACK = 0.01  # how far below the share that is asked for the quality may be, at 95% confidence

_KEEPS = (1, 0.995, 0.99, 0.985, 0.98, 0.97, 0.96, 0.95, 0.925, 0.9, 0.85, 0.8, 0.7, 0.5, 0)
_WEIGHTS = np.concatenate([np.linspace(0, 1.5, 301) ** 2, np.geomspace(2.3, 1000, 100)])
_SMOOTHING = 2  # neighbouring weights on each side
_UNSEEN_LOSSES = 2  # A few prompts that all went well say little, so the margin assumes these.
# Many alike prompts change sides at nearly one weight, and new ones may do so a little sooner.
# So a weight must stay this far from one at which the quality is lower by this much.
_HEADROOM, _MOST_FALL = 1.5, 0.1


@dataclass(frozen=True)
class Table:
    """A row for each prompt and a column for each instance. NaN stands for a failed call."""

    names: list[str]
    input_prices: Numbers
    output_prices: Numbers
    described: Array
    scores: Numbers
    output_tokens: Numbers
    input_tokens: Numbers
    ranked_tokens: Numbers
    """Of the text that is ranked, which is all that the router weighs."""

    def rows(self, chosen: NDArray[np.bool_]) -> Table:
        fields = ("described", "scores", "output_tokens", "input_tokens", "ranked_tokens")
        return replace(self, **{name: getattr(self, name)[chosen] for name in fields})

    def charge(self, input_tokens: Numbers, output_tokens: Numbers | Array) -> Numbers:
        return (
            input_tokens[:, None] * self.input_prices + output_tokens * self.output_prices
        ) / 1e6

    @property
    def costs(self) -> Numbers:
        return self.charge(self.input_tokens, self.output_tokens)

    @property
    def whole(self) -> NDArray[np.bool_]:
        """The prompts that every instance answered. Only on those can they be compared."""
        return np.asarray(~np.isnan(self.scores).any(axis=1))


def taken(values: Numbers, picks: Picks) -> Numbers:
    return values[np.arange(len(values)), picks]


def learn(
    table: Table, probe: Array, keep: float, embeddings: str = "any", samples: Sequence[int] = (0,)
) -> Learned:
    fitted, whole = fit(table.described, table.scores, table.output_tokens, probe), table.whole
    means, lengths = table.scores[whole].mean(axis=0), table.output_tokens[whole].mean(axis=0)
    learned = Learned(
        version=1,
        embeddings=embeddings,
        prompts=len(whole),
        samples=list(samples),
        input_tokens=round(float(table.ranked_tokens.mean()), 1),
        instances=[
            Graded(name=name, score=round(float(score), 4), output_tokens=round(float(length), 1))
            for name, score, length in zip(table.names, means, lengths, strict=True)
        ],
        trade_offs=[TradeOff(keep=0, cost_weight=0)],
        features=table.described.shape[1],
        weights=fitted.regression.pack(),
    )
    pick = _picker(learned, table.rows(whole), fitted.scores[whole], fitted.output_tokens[whole])
    assured = _assured_shares(table.scores[whole], [pick(weight) for weight in _WEIGHTS])
    trade_offs: list[TradeOff] = []
    for share in sorted({*_KEEPS, keep}, reverse=True):
        # Where the best falling curve through the shares crosses it: no lucky point decides.
        surplus = np.cumsum(assured - share)
        if surplus.max() >= 0:
            weight = round(float(_WEIGHTS[surplus.argmax()]), 4)
            if not trade_offs or weight > trade_offs[-1].cost_weight:
                trade_offs.append(TradeOff(keep=float(share), cost_weight=weight))
    return learned.model_copy(update={"trade_offs": trade_offs or learned.trade_offs})


def _assured_shares(scores: Numbers, picks: list[Picks]) -> Numbers:
    """For each weight, the share of the best instance's quality that can be promised."""
    best = scores[:, scores.mean(axis=0).argmax()]
    got = np.stack([taken(scores, each) for each in picks])
    assured = []
    for at in range(len(got)):
        reach = min(at, _SMOOTHING)
        share, error = ratio(got[at - reach : at + reach + 1].mean(axis=0), best)
        error = math.hypot(error, math.sqrt(_UNSEEN_LOSSES) / max(best.sum(), 1))
        beyond = min(int(np.searchsorted(_WEIGHTS, _HEADROOM * _WEIGHTS[at])), len(got) - 1)
        after_a_shift = ratio(got[beyond], best)[0] + _MOST_FALL
        assured.append(min(share, share - Z_ONE_SIDED * error + SLACK, after_a_shift))
    return np.array(assured)


def _picker(
    learned: Learned, table: Table, scores: Array, output_tokens: Array
) -> Callable[[float | None], Picks]:
    """The first pick of policy/quality.py, for many prompts at once."""
    lengths = np.array([each.output_tokens for each in learned.instances])
    typical = table.charge(np.array([learned.input_tokens]), lengths)[0]
    best = int(np.argmax([each.score for each in learned.instances]))
    costs = table.charge(table.ranked_tokens, output_tokens) / (typical[best] or typical.max() or 1)
    return lambda weight: (
        np.full(len(scores), best) if weight is None else (scores - weight * costs).argmax(axis=1)
    )


@dataclass
class HeldOut:
    """Each prompt's pick by a route that was learned, and given its weight, without that prompt."""

    table: Table
    picks: Picks
    sweep: list[Picks]
    """The same at weights from none to high."""

    def gains(self, picks: Picks) -> Numbers:
        return gains_over_mix(self.table.scores, self.table.costs, picks)

    @property
    def beats_chance(self) -> bool:
        """Judged along the whole curve, which takes fewer prompts than one point of it would."""
        gains = np.mean([self.gains(picks) for picks in self.sweep], axis=0)
        return bool(gains.mean() > Z_ONE_SIDED * standard_error(gains) + 1e-9)


def cross_validate(
    table: Table, probe: Array, keep: float, on_fold: Callable[[], None] = lambda: None
) -> HeldOut:
    whole = table.whole
    folds = np.where(whole, np.cumsum(whole) % FOLDS, -1)
    weights = np.linspace(0.1, 0.7, 13) ** 2
    picks = np.zeros((1 + len(weights), len(folds)), np.intp)
    for fold in range(FOLDS):
        aside = table.rows(folds == fold)
        learned = learn(table.rows(folds != fold), probe, keep)
        pick = _picker(learned, aside, *Regression.of(learned).predict(aside.described))
        picks[:, folds == fold] = [pick(each) for each in (learned.cost_weight(keep), *weights)]
        on_fold()
    return HeldOut(table.rows(whole), picks[0, whole], list(picks[1:, whole]))

"""Which kinds of request each option claims, by its description and by its examples."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .evidence import evidence_of, load_judge
from .prototypes import Wish
from .wording import load_wording

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from .encoder import Array
    from .prototypes import Prototypes
    from .space import Space
    from .wording import Reading

# These were fitted together. docs/ranker-quality.md says on what.
_EXAMPLE_ODDS = 0.25  # an example's claim on its own kind
_MOST_ODDS = 20.0  # between two claims that are both this sure, the descriptions' words decide
_MASS_POWER = 0.9  # an option that claims many kinds needs more evidence
_DOUBT = 0.002  # the share that any option keeps, since the library can be wrong
_UNCOVERED_DOUBT = 0.05  # and that of an option whose description the library does not cover
_COVERED_ODDS = 3.0  # the strongest claim of a description that it half covers

_FOREIGN_SHARE = 0.95  # of a foreign prompt, for an option that asks for those


class Shown(NamedTuple):
    """An example, as the library sees it."""

    option: int
    kinds: Array
    is_foreign: bool


class Claims:
    def __init__(self, odds: Array, fallback: int | None, shown: Sequence[Shown] = ()) -> None:
        """`odds` has a column for each option, with the rows of `evidence_of`."""
        rest, odds = _rest(odds[-1], fallback), odds[:-1]
        uncovered = (1 - rest) * _COVERED_ODDS / (_COVERED_ODDS + odds.max(axis=0))
        for example in shown:
            odds[:-1, example.option] += _EXAMPLE_ODDS * example.kinds
        claimed = 1 - 1 / (1 + odds.sum(axis=1, keepdims=True))
        contest = odds / (1 + odds / _MOST_ODDS)
        shares = claimed * contest / contest.sum(axis=1, keepdims=True)
        self.shares: Array = shares[:-1].astype(np.float16)
        """For each kind and option, the share that it claims."""
        self.heir = int(rest.argmax())
        """The option that gets what nobody claims."""
        self.foreign: Array | None = None
        """The same for all prompts that are not in English, if anyone claims those."""
        if claimed[-1] > 0.5:
            self.foreign = (shares[-1] * _FOREIGN_SHARE).astype(np.float32)
        given = (shares + (1 - claimed) * rest)[:-1]
        mass = (given.sum(axis=0) + 0.5) ** -_MASS_POWER
        self._given: Array = (given * mass / mass.mean()).astype(np.float32)
        self._doubt: Array = _DOUBT + _UNCOVERED_DOUBT * uncovered
        self.uncovered = float(uncovered.max())
        """From 0 to 1, how far the library fails the description that it covers least."""
        self.mistakes = sum(
            self.log_odds(kinds, is_foreign).argmax() != option
            for option, kinds, is_foreign in shown
        )
        """How many of the route's examples the library would send elsewhere."""

    def log_odds(self, kinds: Array, in_other_language: bool) -> Array:
        shares = kinds.dot(self._given)
        shares /= shares.sum()
        if in_other_language and self.foreign is not None:
            shares = shares * (1 - self.foreign.sum()) + self.foreign
        odds: Array = np.log(shares + self._doubt)
        return odds


def claims_of(
    prototypes: Prototypes,
    vectors: Mapping[str, Array],
    readings: Mapping[str, Reading],
    space: Space,
) -> Claims:
    odds = np.stack([_odds(wish, vectors, readings, space) for wish in prototypes.wishes], 1)
    shown = [
        Shown(option, space.kinds(readings[text], vectors[text]), readings[text].is_foreign)
        for option, text, _ in prototypes.examples
    ]
    return Claims(odds, prototypes.fallback, shown)


def _odds(
    wish: Wish, vectors: Mapping[str, Array], readings: Mapping[str, Reading], space: Space
) -> Array:
    """Of each claim. What an exclusion would claim as a description is given up."""

    def claimed_by(one: Wish) -> Array:
        evidence = evidence_of(one, vectors, readings, space, load_wording())
        return np.exp(load_judge().log_odds(evidence))

    odds = claimed_by(wish)
    if wish.excluded:
        excluded = [claimed_by(Wish(text, [text], text, [])) for text in wish.excluded]
        odds[:-1] /= 1 + np.max(excluded, axis=0)[:-1]
    return odds


def _rest(catches_all: Array, fallback: int | None) -> Array:
    """Each option's share of what nobody claims, from the odds that it says "everything else".

    Such words outweigh being the fallback, which is often just the first instance.
    """
    weights = np.minimum(catches_all, _MOST_ODDS) ** 2 + 1e-3
    if fallback is not None:
        weights[fallback] = 1 + 100 * weights[fallback]
    shares: Array = weights / weights.sum()
    return shares

"""Which kinds of request each option claims, by its description and by its examples."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .encoder import unit

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .encoder import Array
    from .prototypes import Prototypes, Wish
    from .space import Space
    from .wording import Reading

# These were fitted together, on half of the routes that bench/ranker_quality.py scores.
_CONTEXT = 0.68  # how far a phrase is read in the light of its whole description
_AS_PROMPT = 0.15  # added to a kind's cosine if the phrase, read as a prompt, is surely of it
_TOLERANCE = 0.06  # a label that is this much less alike than the best counts 1/e as much
_LEAST_LIKENESS = 0.6  # the cosine at which a phrase counts half
_LIKENESS_WIDTH = 0.04
_BREADTH = 0.08  # a heading's claim on each kind falls by this power of their number
_WHOLE_WEIGHT = 1.2
_NAME_WEIGHT = 0.8
_SHARPNESS = 1.5
_UNCLAIMED = 0.1  # the fallback's claim on every kind
_FALLBACK_WEIGHT = 1.0
_EXAMPLE_WEIGHT = 0.034
_MASS_POWER = 0.75  # an option that claims many kinds needs more evidence
_DOUBT = 0.001  # the share that any option keeps, since the library can be wrong
_UNCOVERED_DOUBT = 0.088  # and that of an option whose description the library does not cover
_COVERED = 0.55  # the cosine from which it does

_FOREIGN_SHARE = 0.95


class Claims:
    def __init__(
        self,
        prototypes: Prototypes,
        vectors: Mapping[str, Array],
        readings: Mapping[str, Reading],
        space: Space,
    ) -> None:
        found = [_claimed(wish, vectors, readings, space) for wish in prototypes.wishes]
        strengths = np.stack([each for each, _ in found], axis=1) ** _SHARPNESS
        uncovered = np.array([each for _, each in found], dtype=np.float32)
        rest = np.full(len(found), _UNCLAIMED / len(found), dtype=np.float32)
        if prototypes.fallback is not None:
            rest[:], uncovered[prototypes.fallback] = 0, 0
            rest[prototypes.fallback] = _UNCLAIMED
            strengths[:, prototypes.fallback] *= _FALLBACK_WEIGHT
        for example in prototypes.examples:
            kinds = space.kinds(readings[example.text], vectors[example.text])
            strengths[:-1, example.option] += _EXAMPLE_WEIGHT * kinds
        total = strengths.sum(axis=1, keepdims=True) + _UNCLAIMED
        self.shares: Array = (strengths / total)[:-1].astype(np.float16)
        """For each kind and option, the share that it claims. The rest goes to the fallback."""
        foreign = strengths[-1] / total[-1]
        self.foreign = foreign * _FOREIGN_SHARE if foreign.sum() > 0.5 else None
        given = ((strengths + rest) / total)[:-1]
        self._given: Array = given.astype(np.float32)
        mass = (given.sum(axis=0) + 1) ** -_MASS_POWER
        self._scale: Array = (mass / mass.mean()).astype(np.float32)
        self._doubt: Array = _DOUBT + _UNCOVERED_DOUBT * uncovered

    def log_odds(self, kinds: Array, is_foreign: bool) -> Array:
        shares = np.einsum("k,ko->o", kinds, self._given) * self._scale
        shares /= shares.sum()
        if is_foreign and self.foreign is not None:
            shares = shares * (1 - self.foreign.sum()) + self.foreign
        odds: Array = np.log(shares + self._doubt)
        return odds


def _claimed(
    wish: Wish, vectors: Mapping[str, Array], readings: Mapping[str, Reading], space: Space
) -> tuple[Array, float]:
    """A strength for each kind, and from 0 to 1 how far the library fails to cover the wish."""
    texts = [wish.whole, wish.name, *wish.phrases, *wish.excluded]
    end = 2 + len(wish.phrases)
    rows = np.stack([vectors[text] for text in texts])
    rows[2:end] = unit(rows[2:end] + _CONTEXT * rows[0])
    likeness = space.likeness(rows)
    kinds = np.stack([space.kinds(readings[t], row) for t, row in zip(texts, rows, strict=True)])
    likeness[:, : kinds.shape[1]] += _AS_PROMPT * kinds
    best = likeness.max(axis=1, keepdims=True)
    matches = np.exp((likeness - best) / _TOLERANCE) * _step(best - _LEAST_LIKENESS)

    members = space.library.members
    narrowness = np.maximum(members.sum(axis=1), 1) ** -_BREADTH
    weights = np.array([_WHOLE_WEIGHT, _NAME_WEIGHT, *[1] * len(wish.phrases)], dtype=np.float32)
    wanted = (matches[:end] * weights[:, None]).max(axis=0) * narrowness
    strengths = (wanted[:, None] * members).max(axis=0)
    if wish.excluded:
        strengths *= 1 - (matches[end:].max(axis=0)[:, None] * members).max(axis=0)
    covered = _step(np.delete(best[:end], 1) - _COVERED)
    return strengths, 1 - float(covered.mean())


def _step(excess: Array) -> Array:
    """From 0 well below zero to 1 well above it."""
    shares: Array = 1 / (1 + np.exp(-excess / _LIKENESS_WIDTH))
    return shares

"""Which kinds of request each option claims, by its description and by its examples."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .encoder import unit
from .language import is_foreign

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .encoder import Array
    from .prototypes import Prototypes, Wish
    from .space import Space
    from .wording import Reading

# These were fitted together. docs/ranker-quality.md says on what.
_CONTEXT = 1.0  # how far a phrase is read in the light of its whole description
_AS_PROMPT = 0.12  # added to a kind's cosine if the phrase, read as a prompt, is surely of it
_UNREAD_AS_PROMPT = 0.7  # the same in a language that only the n-grams know
_UNREAD_DISCOUNT = 0.08  # from every cosine there, since the model finds all such texts alike
_UNREAD_ROOT = 0.3  # added there to the cosine of a label that begins like one of the words
_TOLERANCE = 0.06  # a label that is this much less alike than the best counts 1/e as much
_WIDENING = 0.5  # and less still, if it stands for more kinds than the best does
_LEAST_LIKENESS = 0.6  # the cosine at which a phrase counts half
_LIKENESS_WIDTH = 0.03  # how far from there it takes to count 3/4
_BREADTH = 0.74  # a heading's claim on each kind falls by this power of their number
_NAME_WEIGHT = 0.8  # of the option's name, if the description claims nothing; a phrase weighs 1
_SHARPNESS = 1.5  # a weak claim counts less than in proportion
_UNCLAIMED = 0.11  # the fallback's claim on every kind
_CONTEST = 2.0  # rivals share a kind by this power of their claims
_LITERAL = 0.1  # added to the cosine of a label that stands in the phrase word for word
_SPREAD = 0.42  # the part of a claim that passes to kinds under the same headings
_NEAR_PRECEDENCE = 0.45  # and what that counts against a rival
_EXAMPLE_WEIGHT = 0.1  # an example's claim on its own kind
_MASS_POWER = 0.75  # an option that claims many kinds needs more evidence
_DOUBT = 0.001  # the share that any option keeps, since the library can be wrong
_UNCOVERED_DOUBT = 0.092  # and that of an option whose description the library does not cover
_COVERED = 0.51  # the cosine from which it does

_FOREIGN_SHARE = 0.95  # of a foreign prompt, for an option that asks for those


class _Claimed(NamedTuple):
    strengths: Array
    """For each kind."""
    precedence: Array
    """The same, but less for a kind that is claimed only under a broad heading."""
    uncovered: float
    """From 0 to 1, how far the library fails to cover the description."""


class Claims:
    def __init__(
        self,
        prototypes: Prototypes,
        vectors: Mapping[str, Array],
        readings: Mapping[str, Reading],
        space: Space,
    ) -> None:
        # One description can be too short to show its language, so they are judged together.
        is_unread = space.reads_foreign < 0.5 and is_foreign(
            " ".join(wish.whole for wish in prototypes.wishes)
        )
        found = [_claimed(wish, vectors, readings, space, is_unread) for wish in prototypes.wishes]
        strengths = np.stack([each.strengths for each in found], axis=1)
        precedence = np.stack([each.precedence for each in found], axis=1)
        uncovered = np.array([each.uncovered for each in found], dtype=np.float32)
        rest = np.full(len(found), 1 / len(found), dtype=np.float32)
        if prototypes.fallback is not None:
            rest[:], uncovered[prototypes.fallback] = 0, 0
            rest[prototypes.fallback] = 1
        shown = [space.kinds(readings[it.text], vectors[it.text]) for it in prototypes.examples]
        for example, kinds in zip(prototypes.examples, shown, strict=True):
            strengths[:-1, example.option] += _EXAMPLE_WEIGHT * kinds
            precedence[:-1, example.option] += _EXAMPLE_WEIGHT * kinds
        # The strongest claim says how far a kind is claimed at all, and the most exact one by whom.
        strongest = strengths.max(axis=1, keepdims=True) ** _SHARPNESS
        claimed = strongest / (strongest + _UNCLAIMED)
        contest = precedence.astype(np.float64) ** _CONTEST + 1e-30
        shares = claimed * contest / contest.sum(axis=1, keepdims=True)
        self.shares: Array = shares[:-1].astype(np.float16)
        """For each kind and option, the share that it claims. The rest goes to the fallback."""
        self.foreign: Array | None = None
        """The same for all prompts that are not in English, if anyone claims those."""
        if claimed[-1] > 0.5:
            self.foreign = (shares[-1] * _FOREIGN_SHARE).astype(np.float32)
        given = (shares + (1 - claimed) * rest)[:-1]
        self._given: Array = given.astype(np.float32)
        mass = (given.sum(axis=0) + 0.5) ** -_MASS_POWER
        self._scale: Array = (mass / mass.mean()).astype(np.float32)
        self._doubt: Array = _DOUBT + _UNCOVERED_DOUBT * uncovered
        self.uncovered = float(uncovered.max())
        """From 0 to 1, how far the library fails the description that it covers least."""
        self.mistakes = sum(
            self.log_odds(kinds, readings[example.text].is_foreign).argmax() != example.option
            for example, kinds in zip(prototypes.examples, shown, strict=True)
        )
        """How many of the route's examples the library would send elsewhere."""

    def log_odds(self, kinds: Array, in_other_language: bool) -> Array:
        shares = np.einsum("k,ko->o", kinds, self._given) * self._scale
        shares /= shares.sum()
        if in_other_language and self.foreign is not None:
            shares = shares * (1 - self.foreign.sum()) + self.foreign
        odds: Array = np.log(shares + self._doubt)
        return odds


def _claimed(
    wish: Wish,
    vectors: Mapping[str, Array],
    readings: Mapping[str, Reading],
    space: Space,
    is_unread: bool,
) -> _Claimed:
    """`is_unread` says that the route is in a language which the model reads badly."""
    library = space.library
    texts = [wish.whole, wish.name, *wish.phrases, *wish.excluded]
    end = 2 + len(wish.phrases)
    rows = np.stack([vectors[text] for text in texts])
    rows[2:end] = unit(rows[2:end] + _CONTEXT * rows[0])
    likeness = space.likeness(rows)
    for row, text, vector in zip(likeness, texts, rows, strict=True):
        if is_unread or (readings[text].is_foreign and space.reads_foreign < 0.5):
            kinds = space.kinds(readings[text]._replace(is_foreign=True), vector)
            row[: len(kinds)] += _UNREAD_AS_PROMPT * kinds
            row[library.groups_akin_to(text)] += _UNREAD_ROOT
            row -= _UNREAD_DISCOUNT
        else:
            row[: len(library.kinds)] += _AS_PROMPT * space.kinds(readings[text], vector)
        row[library.groups_named_in(text)] += _LITERAL
    best = likeness.max(axis=1, keepdims=True)
    sizes = np.maximum(library.members.sum(axis=1), 1)
    wider = np.log(np.maximum(sizes / sizes[likeness.argmax(axis=1), None], 1))
    matches = np.exp((likeness - best) * (1 + _WIDENING * wider) / _TOLERANCE)
    matches *= _step(best - _LEAST_LIKENESS)

    described = np.delete(matches[:end], 1, axis=0).max(axis=0)
    clarity = np.sqrt(described[library.members.any(axis=1)].max())
    # A name is often a nickname, so it counts only as far as the description says nothing.
    named = matches[1] * _NAME_WEIGHT * (1 - clarity)
    wanted = np.maximum(described, named)[:, None] * library.members
    narrowness = sizes[:, None] ** -_BREADTH
    strengths, precedence = wanted.max(axis=0), (wanted * narrowness).max(axis=0)
    near = _SPREAD * (strengths[:, None] * library.kinship).max(axis=0)
    kept = 1 - (matches[end:].max(axis=0, initial=0)[:, None] * library.members).max(axis=0)
    return _Claimed(
        np.maximum(strengths, near) * kept,
        np.maximum(precedence, near * _NEAR_PRECEDENCE) * kept,
        1 - float(_step(np.delete(best[:end], 1) - _COVERED).mean()),
    )


def _step(excess: Array) -> Array:
    """From 0 well below zero to 1 well above it."""
    shares: Array = 1 / (1 + np.exp(-excess / _LIKENESS_WIDTH))
    return shares

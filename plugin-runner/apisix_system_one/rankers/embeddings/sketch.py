"""A new route's ranking, for the time until it is fitted.

It makes rough claims from each description, each name and a few examples, without the model. That
takes a millisecond or two, so a route's first request need not queue behind other routes' fits.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...conversation.text import cut
from .claims import Claims
from .classifier import Verdict
from .prototypes import place_of, wish_of
from .wording import claim_chances, load_wording

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..base import Option
    from .encoder import Array
    from .static import Static
    from .wording import Reading

_MOST_EXAMPLES = 24  # of a whole route
_MOST_CHARS = 300  # of a description or an example
_MOST_EXCLUSIONS = 3

# These were fitted together. docs/ranker-quality.md says on what.
_EVEN_CLAIM = 0.3  # the score at which a claim is as likely as not
_STEEPNESS = 4
_NAME_WEIGHT = 0.8
_EXAMPLE_ODDS = 3.0
_LIBRARY_SCALE = 1.2
_NEARNESS_SCALE = 3.0


class Sketch:
    def __init__(self, options: Sequence[Option], fallback: str | None, static: Static) -> None:
        self.encode = static.tokens.encode
        self._space = space = static.space
        encode, wording = static.tokens.encode_whole, load_wording()

        def scores(texts: Sequence[str], vectors: Array) -> Array:
            by_words = np.stack([wording.claims(wording.counts(text)) for text in texts])
            return np.add(space.claims(vectors), np.sqrt(claim_chances(by_words))) * np.float32(0.5)

        cut_short = (replace(it, description=cut(it.description, _MOST_CHARS)) for it in options)
        wishes = [wish_of(each, brief=True) for each in cut_short]
        wholes = [wish.whole for wish in wishes]
        described = np.stack([*map(encode, wholes)])
        by_name = space.claims(np.stack([encode(wish.name) for wish in wishes]))
        rows = _odds(np.maximum(scores(wholes, described), by_name * _NAME_WEIGHT))
        for odds, option, wish in zip(rows, options, wishes, strict=True):
            if excluded := wish.excluded[:_MOST_EXCLUSIONS]:
                against = scores(excluded, np.stack([*map(encode, excluded)])).max(axis=0)
                odds[:-2] /= 1 + _odds(against[:-2]) ** _STEEPNESS
            weight = _EXAMPLE_ODDS / (1 + odds.max() / _EXAMPLE_ODDS)  # less beside clear words
            for text in option.examples[: _MOST_EXAMPLES // len(options)]:
                odds[:-2] += weight * space.kinds_by_vector(encode(cut(text, _MOST_CHARS)))
        self._claims = Claims(rows.T, place_of(fallback, options))
        self._described = space.centred(described) * _NEARNESS_SCALE

    def judge(self, reading: Reading, vector: Array) -> Verdict:
        kinds = self._space.kinds(reading, vector)
        odds = self._claims.log_odds(kinds, reading.is_foreign) * _LIBRARY_SCALE
        if not self._space.is_unread(reading, kinds):
            odds += self._described.dot(self._space.centred(vector))
        return Verdict(odds, self._space.emptiness(kinds))


def _odds(scores: Array) -> Array:
    odds: Array = (scores.clip(1e-3, 1) / _EVEN_CLAIM) ** _STEEPNESS
    return odds

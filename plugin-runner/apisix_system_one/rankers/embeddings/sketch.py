"""A new route's ranking, for the time until it is fitted.

It takes only the static vectors of the descriptions and a few examples. That is so little work
that it is done on the event loop, where it cannot queue behind other routes' fits.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .claims import Claims
from .classifier import Verdict
from .encoder import unit
from .prototypes import wish_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..base import Option
    from .encoder import Array
    from .static import Static
    from .wording import Reading

_MOST_EXAMPLES = 24  # of a whole route
_MOST_EXCLUSIONS = 3  # of each option

# These were fitted together. docs/ranker-quality.md says on what.
_EVEN_CLAIM = 0.2  # the score at which a claim is as likely as not
_STEEPNESS = 4
_LIBRARY_SCALE = 1.3
_NEARNESS_SCALE = 3.0


class Sketch:
    def __init__(self, options: Sequence[Option], fallback: str | None, static: Static) -> None:
        self.encode = static.tokens.encode
        self._space = space = static.space
        wishes, names = [*map(wish_of, options)], [each.name for each in options]

        def odds_of(vectors: Array) -> Array:
            found: Array = (space.claims(vectors).clip(1e-3, 1) / _EVEN_CLAIM) ** _STEEPNESS
            return found

        described = static.tokens.encode_all([wish.whole for wish in wishes])
        odds, centres = odds_of(described), space.centred(described)
        most = _MOST_EXAMPLES // len(options)
        for at, (option, wish) in enumerate(zip(options, wishes, strict=True)):
            if excluded := wish.excluded[:_MOST_EXCLUSIONS]:
                against = odds_of(static.tokens.encode_all(excluded)).max(axis=0)
                odds[at, :-1] /= 1 + against[:-1] ** 4  # it must outweigh a claim that is as sure
            if shown := option.examples[:most]:
                centres[at] += space.centred(static.tokens.encode_all(shown)).sum(axis=0)
        self._claims = Claims(odds.T, names.index(fallback) if fallback in names else None)
        self._centres = unit(centres) * _NEARNESS_SCALE

    def judge(self, reading: Reading, vector: Array) -> Verdict:
        kinds = self._space.kinds(reading, vector)
        odds = self._claims.log_odds(kinds, reading.is_foreign) * _LIBRARY_SCALE
        if not self._space.is_unread(reading.is_foreign, kinds):
            odds += self._centres.dot(self._space.centred(vector))
        return Verdict(odds, self._space.emptiness(kinds))

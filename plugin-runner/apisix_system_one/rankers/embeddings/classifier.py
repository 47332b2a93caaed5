"""From a prompt and its vector to a probability for each option.

Three voices add their log-odds. The library says which kind of request the prompt is, and the
options' claims say whose that kind is. A ridge regression on the descriptions tells apart options
that claim the same kinds, and covers subjects that the library lacks. A second regression knows
the examples too. The more examples there are, the less the first two count.
"""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import ngrams
from .claims import claims_of
from .encoder import softmax
from .prototypes import BACKGROUND
from .ridge import fit_ridge
from .wording import load_wording

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from .claims import Claims
    from .encoder import Array
    from .prototypes import Prototype, Prototypes
    from .space import Space
    from .wording import Reading

__all__ = ["Classifier", "Verdict", "softmax"]

# The scales turn scores into calibrated log-odds. bench/ranker_quality.py measures the result.
_DESCRIPTION_SCALE = 19.0
_EXAMPLE_SCALE = 20.5
_EXAMPLE_DECAY = 0.11  # scores grow with the number of examples, a little faster than accuracy
_HALF_TRUST = 1.5  # the number of examples at which the two regressions count about the same
_OWN_TRUST = 0.8  # how far an option goes by its own number of examples, not the route's mean

# With the library, the regressions keep these shares of their say.
_DESCRIPTION_SHARE = 0.45
_UNCOVERED_SHARE = 0.5  # added to that if the library does not cover one of the descriptions
_EXAMPLE_SHARE = 0.45
_LIBRARY_SCALE = 1.4
_CROWDING = 0.7  # more options draw finer lines, and the library is less sure of those
_LIBRARY_HALF_LIFE = 100.0  # the number of examples an option at which the library counts half

_MISTAKE_WEIGHT = 0.4  # it also does when it gets 1 / this many of them wrong

# The cheap stage is right less often than it says when it is very sure.
_HEDGED_FROM = math.log(4)  # odds of 4 to 1, a probability of 0.8
_HEDGE = 0.4  # the part of the log-odds beyond those that it gives up

_MOST_NGRAMS = 16_384  # a regression keeps those that most of its texts have
_MOST_CELLS = 40_000_000  # and fewer, if it has thousands of texts


class Verdict(NamedTuple):
    log_odds: Array
    emptiness: float
    """How likely it is that the text names no subject or task."""


class _Regression:
    """Over a text's embedding and its n-grams."""

    def __init__(
        self,
        prototypes: Sequence[Prototype],
        vectors: Mapping[str, Array],
        readings: Mapping[str, Reading],
        *,
        ngram_scale: float,
        penalty: float,
    ) -> None:
        options = np.array([each.option for each in prototypes])
        weights = np.array([each.weight for each in prototypes], dtype=np.float64)
        totals = np.bincount(options, weights)
        weights *= np.sqrt(totals.mean() / totals)[options]  # halfway to equal say for each option

        background = np.stack([vectors[text] for text in BACKGROUND])
        width = background.shape[1]
        # Some models crowd all texts into a narrow cone. This gives every model the same spread.
        stretch = 1 / max(float(np.sqrt(background.var(axis=0).sum())), 1e-3)
        counts = [readings[each.text].counts for each in prototypes]
        buckets, times = np.unique(np.concatenate([c.buckets for c in counts]), return_counts=True)
        most = min(_MOST_NGRAMS, _MOST_CELLS // len(counts))
        self._buckets = np.sort(buckets[np.argsort(-times, kind="stable")[:most]]).astype(np.uint16)
        rows = np.zeros((len(counts), width + len(self._buckets)), dtype=np.float32)
        for row, prototype, each in zip(rows, prototypes, counts, strict=True):
            row[:width] = vectors[prototype.text] * stretch
            columns, values = self._known(each)
            row[width + columns] = values * ngram_scale

        found, centre = fit_ridge(rows, options, weights.astype(np.float32), penalty)
        self._by_dimension = found[:width] * stretch
        self._by_ngram = (found[width:] * ngram_scale).astype(np.float16)
        self.at_centre = centre @ found
        self._usual_vector = background.mean(axis=0) @ self._by_dimension
        self.at_background = self.scores(None, _usual_counts())
        self._usual_words = self.at_background - self._usual_vector

    def scores(self, vector: Array | None, counts: ngrams.Counts) -> Array:
        columns, values = self._known(counts)
        scores: Array = values.dot(self._by_ngram.take(columns, axis=0).astype(np.float32))
        if vector is None:
            scores += self._usual_vector
        else:
            scores += vector.dot(self._by_dimension)
        return scores

    def scores_without_words(self, vector: Array) -> Array:
        """As if the text had a usual prompt's n-grams."""
        scores: Array = vector.dot(self._by_dimension) + self._usual_words
        return scores

    def _known(self, counts: ngrams.Counts) -> ngrams.Counts:
        """The n-grams that it has weights for, by column."""
        columns = self._buckets.searchsorted(counts.buckets.astype(np.uint16))
        is_known = self._buckets.take(columns, mode="clip") == counts.buckets
        return ngrams.Counts(columns[is_known], counts.values[is_known])


@cache
def _usual_counts() -> ngrams.Counts:
    """The mean of the background prompts' n-grams."""
    total = np.zeros(ngrams.BUCKETS, dtype=np.float32)
    for buckets, values in map(load_wording().counts, BACKGROUND):
        total[buckets] += values / len(BACKGROUND)
    return ngrams.Counts(total.nonzero()[0], total[total != 0])


def _hedge(odds: Array) -> None:
    """Shortens the best option's lead in place, and keeps the order."""
    *others, best = sorted(odds.tolist())
    if others:
        rest = others[-1] + math.log(sum(math.exp(each - others[-1]) for each in others))
        odds[odds.argmax()] -= _HEDGE * max(best - rest - _HEDGED_FROM, 0)


class Classifier:
    def __init__(
        self,
        prototypes: Prototypes,
        vectors: Array,
        library: Space | None = None,
        claims: Claims | None = None,
    ) -> None:
        """`vectors` has a row for each of `prototypes.texts`.

        Without `library`, only the regressions vote. `claims` are those of a better model.
        """
        self._wording = load_wording()
        self.library = library
        by_text = dict(zip(prototypes.texts, vectors, strict=True))
        readings = {text: self._wording.read(text) for text in prototypes.own_texts}
        if library is not None and claims is None:
            claims = claims_of(prototypes, by_text, readings, library)
        self.claims = claims
        described = prototypes.described
        self._described = _Regression(described, by_text, readings, ngram_scale=1, penalty=1)
        self._shown = None
        if prototypes.examples:
            everything = described + prototypes.examples
            self._shown = _Regression(everything, by_text, readings, ngram_scale=1.2, penalty=2)
        self._weigh(prototypes)

    def _weigh(self, prototypes: Prototypes) -> None:
        examples = np.bincount(
            np.array([each.option for each in prototypes.examples], dtype=np.intp),
            minlength=len(prototypes.wishes),
        )
        trust = examples / (examples + _HALF_TRUST)
        fading = _OWN_TRUST * trust + (1 - _OWN_TRUST) * trust.mean()
        self._description_scales: Array = (_DESCRIPTION_SCALE * (1 - fading)).astype(np.float32)
        self._example_scale = float(
            _EXAMPLE_SCALE * np.sqrt(trust.mean()) / (1 + examples.mean()) ** _EXAMPLE_DECAY
        )
        mistakes = self.claims.mistakes / len(examples) if self.claims else 0
        kept = float(1 / (1 + examples.mean() / _LIBRARY_HALF_LIFE + mistakes * _MISTAKE_WEIGHT))
        self._library_scale = _LIBRARY_SCALE * kept * (4 / min(len(examples), 16)) ** _CROWDING
        if self.library is not None and self.claims is not None:
            uncovered = self.claims.uncovered
            self._description_scales *= _DESCRIPTION_SHARE + _UNCOVERED_SHARE * uncovered
            self._example_scale *= 1 - (1 - _EXAMPLE_SHARE) * kept

    def judge(self, reading: Reading, vector: Array | None) -> Verdict:
        """Without a vector it goes by n-grams alone."""
        if self.library is None or self.claims is None:
            return Verdict(self._by_regressions(reading, vector), 0)
        kinds = self.library.kinds(reading, vector)
        is_unread = self.library.is_unread(reading, kinds)
        odds = self._by_regressions(reading, None if is_unread else vector)
        odds += self.claims.log_odds(kinds, reading.is_foreign) * self._library_scale
        if self.library.is_rough:
            _hedge(odds)
        return Verdict(odds, self.library.emptiness(kinds))

    def glance(self, vector: Array) -> Verdict:
        """For an English text, by its vector alone, which is quicker. It needs the library."""
        assert self.library is not None
        assert self.claims is not None
        kinds = self.library.kinds_by_vector(vector)
        odds = self.claims.log_odds(kinds, False) * self._library_scale
        odds += self._weighed(lambda each: each.scores_without_words(vector))
        return Verdict(odds, self.library.emptiness(kinds))

    def _by_regressions(self, reading: Reading, vector: Array | None) -> Array:
        return self._weighed(lambda each: each.scores(vector, reading.counts))

    def _weighed(self, scores: Callable[[_Regression], Array]) -> Array:
        # Against a usual prompt's scores, so that no description wins by sounding like a prompt.
        described = scores(self._described) - self._described.at_background
        odds: Array = described * self._description_scales
        if self._shown is not None:
            odds += (scores(self._shown) - self._shown.at_centre) * self._example_scale
        return odds

    def log_odds(self, text: str, vector: Array) -> Array:
        return self.judge(self._wording.read(text), vector).log_odds

    def probabilities(self, text: str, vector: Array, temperature: float = 1) -> Array:
        return softmax(self.log_odds(text, vector), temperature)

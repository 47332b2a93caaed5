"""From the prototypes' vectors to a probability for each option. No I/O.

Two ridge regressions over embeddings and character n-grams vote. The first knows descriptions
only, so it treats all options alike. The second knows the examples too. The more examples an
option has, the less the first counts for it; so an option without any keeps its prompts.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from . import ngrams
from .forms import FORMS
from .prototypes import BACKGROUND
from .ridge import fit_ridge

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .encoder import Array
    from .prototypes import Prototype, Prototypes

# The scales turn scores into calibrated log-odds. bench/ranker_quality.py measures the result.
_DESCRIPTION_SCALE = 19.0
_EXAMPLE_SCALE = 20.5
_EXAMPLE_DECAY = 0.11  # scores grow with the number of examples, a little faster than accuracy
_HALF_TRUST = 1.5  # the number of examples at which the two regressions count about the same
_OWN_TRUST = 0.8  # how far an option goes by its own number of examples, not the route's mean


class _Features:
    """A text as one row: its embedding, then its n-grams."""

    def __init__(self, prototypes: Prototypes, vectors: Array) -> None:
        self._vectors = dict(zip(prototypes.texts, vectors, strict=True))
        self._counts = {text: ngrams.count(text) for text in prototypes.texts}
        self.width = vectors.shape[1]
        # Some models crowd all texts into a narrow cone. This gives every model the same spread.
        spread = float(np.sqrt(self.embeddings(BACKGROUND).var(axis=0).sum()))
        self.stretch = 1 / max(spread, 1e-3)

    def embeddings(self, texts: Sequence[str]) -> Array:
        return np.stack([self._vectors[text] for text in texts])

    def rarity(self, texts: Sequence[str]) -> ngrams.Rarity:
        return ngrams.Rarity([self._counts[text] for text in (*texts, *BACKGROUND)])

    def rows(self, texts: Sequence[str], rarity: ngrams.Rarity, ngram_scale: float) -> Array:
        rows = np.zeros((len(texts), self.width + ngrams.BUCKETS), dtype=np.float32)
        for row, text in zip(rows, texts, strict=True):
            row[: self.width] = self._vectors[text] * self.stretch
            buckets, values = rarity.weigh(self._counts[text])
            row[self.width + buckets] = values * ngram_scale
        return rows


class _Regression:
    def __init__(
        self,
        features: _Features,
        prototypes: Sequence[Prototype],
        *,
        ngram_scale: float,
        penalty: float,
    ) -> None:
        texts = [each.text for each in prototypes]
        options = np.array([each.option for each in prototypes])
        weights = np.array([each.weight for each in prototypes], dtype=np.float64)
        totals = np.bincount(options, weights)
        weights *= np.sqrt(totals.mean() / totals)[options]  # halfway to equal say for each option
        self._rarity = features.rarity(texts)
        rows = features.rows(texts, self._rarity, ngram_scale)
        found, centre = fit_ridge(rows, options, weights.astype(np.float32), penalty)
        self._by_dimension = found[: features.width] * features.stretch
        self._by_ngram = found[features.width :] * ngram_scale
        self._embedding_centre = centre[: features.width] / features.stretch
        self.at_centre = centre @ found
        self.at_background = features.rows(BACKGROUND, self._rarity, ngram_scale).mean(0) @ found

    def scores(self, vector: Array, counts: ngrams.Counts) -> Array:
        # einsum, since `@` could make the event loop wait for BLAS threads that a fit is using.
        buckets, values = self._rarity.weigh(counts)
        scores: Array = np.einsum("d,do->o", vector, self._by_dimension)
        scores += np.einsum("g,go->o", values, self._by_ngram[buckets])
        return scores

    def scores_by_meaning(self, vectors: Array) -> Array:
        scores: Array = (vectors - self._embedding_centre) @ self._by_dimension
        return scores


class Classifier:
    def __init__(self, prototypes: Prototypes, vectors: Array) -> None:
        """`vectors` has a row for each of `prototypes.texts`."""
        features = _Features(prototypes, vectors)
        self._described = _Regression(features, prototypes.described, ngram_scale=1, penalty=1)
        self._by_form = self._described.scores_by_meaning(
            features.embeddings([form.words for form in FORMS])
        )
        self._shown = None
        if prototypes.examples:
            everything = prototypes.described + prototypes.examples
            self._shown = _Regression(features, everything, ngram_scale=1.2, penalty=2)

        examples = np.bincount(
            np.array([each.option for each in prototypes.examples], dtype=np.intp),
            minlength=self._by_form.shape[1],
        )
        trust = examples / (examples + _HALF_TRUST)
        fading = _OWN_TRUST * trust + (1 - _OWN_TRUST) * trust.mean()
        self._description_scales: Array = (_DESCRIPTION_SCALE * (1 - fading)).astype(np.float32)
        self._example_scale = float(
            _EXAMPLE_SCALE * np.sqrt(trust.mean()) / (1 + examples.mean()) ** _EXAMPLE_DECAY
        )

    def log_odds(self, text: str, vector: Array) -> Array:
        counts = ngrams.count(text)
        # Against a usual prompt's scores, so that no description wins by sounding like a prompt.
        described = self._described.scores(vector, counts) - self._described.at_background
        for form, scores in zip(FORMS, self._by_form, strict=True):
            if form.fits(text):
                described += scores
        odds: Array = described * self._description_scales
        if self._shown is not None:
            shown = self._shown.scores(vector, counts) - self._shown.at_centre
            odds += shown * self._example_scale
        return odds

    def probabilities(self, text: str, vector: Array, temperature: float = 1) -> Array:
        return softmax(self.log_odds(text, vector), temperature)


def softmax(log_odds: Array, temperature: float) -> Array:
    """Along the last axis."""
    odds = np.exp((log_odds - log_odds.max(axis=-1, keepdims=True)) / max(temperature, 1e-6))
    shares: Array = odds / odds.sum(axis=-1, keepdims=True)
    return shares

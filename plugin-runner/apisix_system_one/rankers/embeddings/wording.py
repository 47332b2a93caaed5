"""What a text's n-grams say of its kind. This part is the same for every embedding model."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...conversation.text import cut
from . import arrays, ngrams
from .encoder import softmax, views
from .language import is_foreign
from .library import read_library

if TYPE_CHECKING:
    from .arrays import Arrays
    from .encoder import Array
    from .library import Library

MOST_CHARS = 800  # about what the model reads

_PASSES = 4
_RATE = 6.0
_TERM_WEIGHT = 0.4  # of a term or a description; a prompt weighs 1
_STEP = 0.08  # weights are stored as multiples of it, so most are 0


class Reading(NamedTuple):
    """All that is taken from a text without a model."""

    counts: ngrams.Counts
    scores: Array
    """Log-odds for each kind."""
    is_foreign: bool


class Wording:
    def __init__(self, stored: Arrays) -> None:
        self._rarity = ngrams.Rarity.of(stored["rarity"].astype(np.float32))
        self._weights = stored["weights"]

    def counts(self, text: str) -> ngrams.Counts:
        return _counts(text, self._rarity)

    def read(self, text: str) -> Reading:
        counts = self.counts(text)
        rows = self._weights.take(counts.buckets, axis=0).astype(np.float32)
        scores = np.einsum("g,gk->k", counts.values, rows) * np.float32(_STEP)
        return Reading(counts, scores, is_foreign(cut(text, MOST_CHARS)))


@cache
def load_wording() -> Wording:
    library = read_library()
    stored = arrays.find("wording", library.digest, lambda it: it["digest"] == library.digest)
    if stored is None:
        stored = fit_wording(library)
        arrays.keep("wording", library.digest, stored)
    return Wording(stored)


def fit_wording(library: Library) -> Arrays:
    """Logistic regression by stochastic gradient descent. It takes some seconds."""
    lessons = []
    for at, kind in enumerate(library.kinds):
        terms = (term for line in kind.terms.values() for term in line.split(", "))
        lessons += [(text, at, 1.0) for text in kind.prompts]
        lessons += [(text, at, _TERM_WEIGHT) for text in (*terms, *kind.descriptions)]
    rarity = ngrams.Rarity([ngrams.count(text) for text, _, _ in lessons])
    rows = [_counts(text, rarity) for text, _, _ in lessons]
    weights = np.zeros((ngrams.BUCKETS, len(library.kinds)), dtype=np.float32)
    random = np.random.default_rng(0)
    for done in range(_PASSES):
        for index in random.permutation(len(rows)):
            (buckets, values), (_, at, weight) = rows[index], lessons[index]
            error = softmax(values @ weights[buckets], 1)
            error[at] -= 1
            weights[buckets] -= np.outer(values * (_RATE * weight * (1 - done / _PASSES)), error)
    return {
        "digest": np.array(library.digest),
        "rarity": rarity.weights.astype(np.float16),
        "weights": np.rint(weights / _STEP).clip(-127, 127).astype(np.int8),
    }


def _counts(text: str, rarity: ngrams.Rarity) -> ngrams.Counts:
    parts = (ngrams.count(cut(view, MOST_CHARS)) for view in views(text))
    return ngrams.merged([rarity.weigh(each) for each in parts])

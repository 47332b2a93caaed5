"""What n-grams say of a prompt's kind and a description's claims, whatever the model."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...conversation.text import cut
from . import arrays, ngrams
from .encoder import softmax, views
from .labelled import read_lessons
from .language import is_foreign
from .library import read_library

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from numpy.typing import NDArray

    from .arrays import Arrays
    from .encoder import Array
    from .labelled import Lessons
    from .library import Library

MOST_CHARS = 800  # about what the model reads

_PASSES = 4
_RATE = 6.0
_TERM_WEIGHT = 0.4  # of a term or a description; a prompt weighs 1
_CLAIM_RATE = 6.0
_CLAIM_PRIOR = -5.0  # the log-odds of a claim where the words say nothing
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
        self._claims = stored["claims"]

    def counts(self, text: str) -> ngrams.Counts:
        return _counts(text, self._rarity)

    def read(self, text: str) -> Reading:
        counts = self.counts(text)
        return Reading(counts, _scores(counts, self._weights), is_foreign(cut(text, MOST_CHARS)))

    def claims(self, counts: ngrams.Counts) -> Array:
        """For a description, the log-odds of each claim above the prior."""
        return _scores(counts, self._claims)


@cache
def load_wording() -> Wording:
    library = read_library()
    stored = arrays.find("wording", library.digest, lambda it: it["digest"] == library.digest)
    if stored is None:
        stored = fit_wording(library)
        arrays.keep("wording", library.digest, stored)
    return Wording(stored)


def fit_wording(library: Library) -> Arrays:
    """It takes some seconds."""
    lessons = []
    for at, kind in enumerate(library.kinds):
        terms = (term for line in kind.terms.values() for term in line.split(", "))
        lessons += [(text, at, 1.0) for text in kind.shown]
        lessons += [(text, at, _TERM_WEIGHT) for text in (*terms, *kind.descriptions)]
    described = read_lessons(library)
    texts = [text for text, _, _ in lessons]
    rarity = ngrams.Rarity([ngrams.count(text) for text in texts + described.texts])
    weights = _descend(
        [_counts(text, rarity) for text in texts],
        np.eye(len(library.kinds), dtype=np.float32)[[at for _, at, _ in lessons]],
        [_RATE * weight for _, _, weight in lessons],
        lambda scores: softmax(scores, 1),
    )
    return {
        "digest": np.array(library.digest),
        "rarity": rarity.weights.astype(np.float16),
        "weights": weights,
        "claims": fit_claims(described, rarity),
    }


def fit_claims(lessons: Lessons, rarity: ngrams.Rarity) -> NDArray[np.int8]:
    rows = [_counts(text, rarity) for text in lessons.texts]
    return _descend(rows, lessons.targets, [_CLAIM_RATE] * len(rows), claim_chances)


def claim_chances(scores: Array) -> Array:
    chances: Array = 1 / (1 + np.exp(-_CLAIM_PRIOR - scores))
    return chances


def _descend(
    rows: Sequence[ngrams.Counts],
    targets: Array,
    rates: Sequence[float],
    link: Callable[[Array], Array],
) -> NDArray[np.int8]:
    """Logistic regression by stochastic gradient descent."""
    weights = np.zeros((ngrams.BUCKETS, targets.shape[1]), dtype=np.float32)
    random = np.random.default_rng(0)
    for done in range(_PASSES):
        for at in random.permutation(len(rows)):
            buckets, values = rows[at]
            error = link(values @ weights[buckets]) - targets[at]
            weights[buckets] -= np.outer(values * (rates[at] * (1 - done / _PASSES)), error)
    steps: NDArray[np.int8] = np.rint(weights / _STEP).clip(-127, 127).astype(np.int8)
    return steps


def _scores(counts: ngrams.Counts, weights: NDArray[np.int8]) -> Array:
    rows = weights.take(counts.buckets, axis=0).astype(np.float32)
    scores: Array = counts.values.dot(rows) * np.float32(_STEP)
    return scores


def _counts(text: str, rarity: ngrams.Rarity) -> ngrams.Counts:
    parts = (ngrams.count(cut(view, MOST_CHARS)) for view in views(text))
    return ngrams.merged([rarity.weigh(each) for each in parts])

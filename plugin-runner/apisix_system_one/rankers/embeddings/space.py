"""The library in one model's vector space: a prompt's kind, and a description's claims."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .encoder import softmax, unit
from .labelled import read_lessons
from .language import is_foreign

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .arrays import Arrays
    from .encoder import Array
    from .library import Library
    from .wording import Reading

# How far the vector and the n-grams each count. bench/ranker_quality.py measures the result.
_BY_VECTOR = 1.05
_BY_VECTOR_ALONE = 1.6
_BY_WORDING = 0.9
_UNREAD_SHIFT = 1.05  # from the first to the second, for a language that the model cannot read
_LEAST_RECOGNISED = 0.2  # the likeliest kind's probability, for a foreign text that it can read

_PENALTY = 0.5
_STEPS = 50
_RATE = 0.25
_MOMENTUM = 0.85
_DAMPED_FROM = 300
_CLAIMS_PENALTY = 1.0
_BLOCKS = 32


class Space:
    def __init__(self, library: Library, stored: Arrays, *, is_rough: bool = False) -> None:
        self.library = library
        self.is_rough = is_rough
        """Whether these are the vectors of the cheap first stage."""
        self.probe = stored.get("probe", np.zeros(0))
        """Vectors that tell which model this is for."""
        self._centre: Array = stored["centre"].astype(np.float32)
        self._weights: Array = stored["weights"].astype(np.float32)
        self._claims: Array = stored["claims"].astype(np.float32)
        self.reads_foreign = float(stored["reads_foreign"])
        self._shift = _UNREAD_SHIFT * (1 - self.reads_foreign)

    def centred(self, vectors: Array) -> Array:
        return unit(vectors - self._centre)

    def kinds(self, reading: Reading, vector: Array | None) -> Array:
        """A probability for each kind."""
        shift = self._shift * reading.is_foreign
        scores = reading.scores * (_BY_WORDING + shift)
        if vector is not None:
            by_vector = self.centred(vector).dot(self._weights)
            scores += by_vector * (_BY_VECTOR - shift)
        return softmax(scores, 1)

    def kinds_by_vector(self, vector: Array) -> Array:
        return softmax(self.centred(vector).dot(self._weights) * _BY_VECTOR_ALONE, 1)

    def is_unread(self, reading: Reading, kinds: Array) -> bool:
        """Unknown scripts become the same few tokens, which lie near some description by chance."""
        return self.is_rough and reading.is_foreign and float(kinds.max()) < _LEAST_RECOGNISED

    def emptiness(self, kinds: Array) -> float:
        return float(kinds.dot(self.library.says_little))

    def claims(self, vectors: Array) -> Array:
        """For each description's vector, from about 0 to 1 for each kind."""
        found: Array = self.centred(vectors) @ self._claims[:-1] + self._claims[-1]
        return found


def texts_to_embed(library: Library) -> list[str]:
    return [text for text, _ in _lessons(library)] + read_lessons(library).texts


def fit_space(library: Library, vectors: Array) -> Arrays:
    """`vectors` has a row for each of `texts_to_embed`. It is overwritten, to save memory."""
    lessons = _lessons(library)
    prompts = sum(len(kind.shown) for kind in library.kinds)
    centre = vectors[:prompts].mean(axis=0)
    for block in np.array_split(vectors, _BLOCKS):
        block[:] = unit(block - centre)
    rows = vectors[: len(lessons)]
    targets = np.eye(len(library.kinds), dtype=np.float32)[[at for _, at in lessons]]
    foreign = np.array([is_foreign(text) for text, _ in lessons[:prompts]])
    return {
        "centre": centre,
        "weights": _logistic_regression(rows, targets).astype(np.float16),
        "claims": fit_claims(vectors[len(lessons) :], read_lessons(library).targets),
        "reads_foreign": np.array(_reads_foreign(rows[:prompts], targets[:prompts], foreign)),
    }


def fit_claims(rows: Array, targets: Array) -> NDArray[np.float16]:
    """Ridge regression. The last row is its intercept."""
    centre = rows.mean(axis=0)
    rows = rows - centre
    spread = rows.T @ rows + _CLAIMS_PENALTY * np.eye(len(centre), dtype=np.float32)
    weights = np.linalg.solve(spread, rows.T @ targets)
    return np.vstack([weights, targets.mean(axis=0) - centre @ weights]).astype(np.float16)


def _lessons(library: Library) -> list[tuple[str, int]]:
    """Texts with their kind. The prompts come first."""
    kinds = list(enumerate(library.kinds))
    prompts = [(text, at) for at, kind in kinds for text in kind.shown]
    return prompts + [(text, at) for at, kind in kinds for text in kind.descriptions]


def _logistic_regression(rows: Array, targets: Array) -> Array:
    weights = np.zeros((rows.shape[1], targets.shape[1]), dtype=np.float32)
    step = np.zeros_like(weights)
    # Short steps along the few directions that many texts share, where long ones would diverge.
    damping = np.linalg.inv(np.eye(len(weights), dtype=np.float32) + rows.T @ rows / _DAMPED_FROM)
    for _ in range(_STEPS):
        slope = rows.T @ (softmax(rows @ weights, 1) - targets) + _PENALTY * weights
        step = _MOMENTUM * step - _RATE * (damping @ slope)
        weights += step
    return weights


def _reads_foreign(rows: Array, targets: Array, foreign: NDArray[np.bool_]) -> float:
    """From 0 to 1: how often the English prompts lead to a foreign one's kind, against 60%."""
    centroids = unit(targets[~foreign].T @ rows[~foreign])
    right = (rows[foreign] @ centroids.T).argmax(axis=1) == targets[foreign].argmax(axis=1)
    return min(float(right.mean()) / 0.6, 1)

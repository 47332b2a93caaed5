"""The library in one model's vector space: a text's kind, and the labels that it resembles."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .arrays import small
from .encoder import softmax, unit
from .language import is_foreign

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .arrays import Arrays
    from .encoder import Array
    from .library import Library
    from .wording import Reading

# How far the vector and the n-grams each count. bench/ranker_quality.py measures the result.
_BY_VECTOR = 1.2
_BY_WORDING = 1.0
_UNREAD_SHIFT = 1.2  # from the first to the second, for a language that the model cannot read

_USUAL_GAP = 0.41  # with the default model, from a label to the nearest one of another group

_TERMS_A_TEXT = 3
_PENALTY = 0.5
_STEPS = 50
_RATE = 0.25
_MOMENTUM = 0.85
_DAMPED_FROM = 300


class Space:
    def __init__(self, library: Library, stored: Arrays, *, is_rough: bool = False) -> None:
        self.library = library
        self.is_rough = is_rough
        """Whether these are the vectors of the cheap first stage."""
        self.probe = stored.get("probe", np.zeros(0))
        """Vectors that tell which model this is for."""
        self._centre: Array = stored["centre"].astype(np.float32)
        self._weights: Array = stored["weights"].astype(np.float32)
        self._labels = unit(stored["labels"].astype(np.float32))
        self._stretch = _USUAL_GAP / max(self._usual_gap(), 0.01)
        self.reads_foreign = float(stored["reads_foreign"])
        self._shift = _UNREAD_SHIFT * (1 - self.reads_foreign)

    def kinds(self, reading: Reading, vector: Array | None) -> Array:
        """A probability for each kind."""
        shift = self._shift * reading.is_foreign
        scores = reading.scores * (_BY_WORDING + shift)
        if vector is not None:
            by_vector = np.einsum("d,dk->k", unit(vector - self._centre), self._weights)
            scores += by_vector * (_BY_VECTOR - shift)
        return softmax(scores, 1)

    def likeness(self, vectors: Array) -> Array:
        """For each row and each group of the library's labels, the best cosine.

        Some models find all texts more alike, so it is put on the default model's scale.
        """
        cosines = unit(vectors - self._centre) @ self._labels.T
        best: Array = np.maximum.reduceat(cosines, self.library.group_starts, axis=1)
        return 1 - (1 - best) * np.float32(self._stretch)

    def _usual_gap(self) -> float:
        sizes = np.diff([*self.library.group_starts, len(self._labels)])
        groups = np.repeat(np.arange(len(sizes)), sizes)
        cosines = self._labels[::5] @ self._labels.T
        return 1 - float(np.median((cosines * (groups[::5, None] != groups)).max(axis=1)))


def texts_to_embed(library: Library) -> list[str]:
    return [text for text, _ in _lessons(library)] + library.labels


def fit_space(library: Library, vectors: Array) -> Arrays:
    """`vectors` has a row for each of `texts_to_embed`."""
    lessons = _lessons(library)
    prompts = sum(len(kind.prompts) for kind in library.kinds)
    centre = vectors[:prompts].mean(axis=0)
    vectors = unit(vectors - centre)
    rows = vectors[: len(lessons)]
    targets = np.eye(len(library.kinds), dtype=np.float32)[[at for _, at in lessons]]
    foreign = np.array([is_foreign(text) for text, _ in lessons[:prompts]])
    return {
        "centre": centre,
        "weights": _logistic_regression(rows, targets).astype(np.float16),
        "labels": small(vectors[len(lessons) :], 31),
        "reads_foreign": np.array(_reads_foreign(rows[:prompts], targets[:prompts], foreign)),
    }


def _lessons(library: Library) -> list[tuple[str, int]]:
    """Texts with their kind. The prompts come first."""
    lessons = [(text, at) for at, kind in enumerate(library.kinds) for text in kind.prompts]
    for at, kind in enumerate(library.kinds):
        terms = kind.terms["en"].split(", ") if "en" in kind.terms else []
        starts = range(0, len(terms), _TERMS_A_TEXT)
        lessons += [(" ".join(terms[start : start + _TERMS_A_TEXT]), at) for start in starts]
        lessons += [(text, at) for text in kind.descriptions]
    return lessons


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

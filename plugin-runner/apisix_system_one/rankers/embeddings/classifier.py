"""From the options' prototypes to a probability for each option. No I/O."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .encoder import Array, unit

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..base import Option


class Prototypes:
    def __init__(self, options: Sequence[Option]) -> None:
        self.texts = [text for each in options for text in (each.description, *each.examples)]
        self.owners = np.repeat(range(len(options)), [1 + len(each.examples) for each in options])


class Classifier:
    def __init__(self, prototypes: Prototypes, vectors: Array) -> None:
        self._centre = vectors.mean(axis=0)
        rows = unit(vectors - self._centre)
        targets = np.eye(prototypes.owners[-1] + 1, dtype=np.float32)[prototypes.owners]
        self._weights = np.linalg.solve(rows.T @ rows + np.eye(rows.shape[1]), rows.T @ targets)

    def probabilities(self, text: str, vector: Array, temperature: float = 1) -> Array:
        logits = unit(vector - self._centre) @ self._weights * 14 / temperature
        odds: Array = np.exp(logits - logits.max())
        return odds / np.float32(odds.sum())

"""Weighted ridge regression from rows to their classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .encoder import Array

_TOLERANCE = 1e-3
_MOST_STEPS = 100


def fit_ridge(
    rows: Array, classes: NDArray[np.intp], weights: Array, penalty: float
) -> tuple[Array, Array]:
    """Coefficients, a column for each class, and the rows' centre. It overwrites `rows`."""
    shares = weights / weights.sum()
    targets = np.eye(classes.max() + 1, dtype=np.float32)[classes]
    centre = shares @ rows
    scale = np.sqrt(weights)[:, None]
    rows -= centre
    rows *= scale
    return rows.T @ _solve(rows, (targets - shares @ targets) * scale, penalty), centre


def _solve(rows: Array, targets: Array, penalty: float) -> Array:
    """Solve (rows·rowsᵀ + penalty·I)·x = targets by conjugate gradients.

    A direct solver needs that matrix, which for thousands of examples takes gigabytes.
    """
    solution = np.zeros_like(targets)
    residual, direction = targets.copy(), targets.copy()
    error = (residual**2).sum(axis=0)
    enough = error * _TOLERANCE**2
    tiny = np.float32(1e-20)
    for _ in range(_MOST_STEPS):
        if (error <= enough).all():
            break
        image = rows @ (rows.T @ direction) + np.float32(penalty) * direction
        step = error / ((direction * image).sum(axis=0) + tiny)
        solution += step * direction
        residual -= step * image
        error, before = (residual**2).sum(axis=0), error
        direction = residual + error / (before + tiny) * direction
    return solution

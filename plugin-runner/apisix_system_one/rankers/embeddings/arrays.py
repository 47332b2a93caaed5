"""Arrays that are slow to make: they ship with the package, or are kept in a cache folder."""

from __future__ import annotations

import logging
import os
import zlib
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from .encoder import Array

    Arrays = dict[str, NDArray[Any]]

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parent / "shipped"


def cache_folder() -> Path:
    """Beside the models if HF_HOME is set, so that one volume keeps both."""
    home = os.environ.get("HF_HOME") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(home)) / "apisix-system-one"


def find(name: str, variant: str, fits: Callable[[Arrays], bool]) -> Arrays | None:
    """The shipped arrays of this name if they fit, or else the cached ones."""
    for path in *sorted(SHIPPED.glob(f"{name}*.npz")), cache_folder() / f"{name}-{variant}.npz":
        try:
            with path.open("rb") as file, np.load(file) as stored:
                arrays = dict(stored)
            if fits(arrays):
                return arrays
        except (OSError, EOFError, KeyError, ValueError, BadZipFile, zlib.error):
            continue  # a missing or damaged file is made again
    return None


def keep(name: str, variant: str, arrays: Arrays) -> None:
    try:
        write(cache_folder() / f"{name}-{variant}.npz", arrays)
    except OSError as error:
        log.warning(
            "cannot cache the library's vectors in %s (%s), so each start makes them again. "
            "HF_HOME sets the folder",
            cache_folder(),
            error.strerror,
        )


def write(path: Path, arrays: Arrays) -> None:
    """Other processes see the whole file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as file:
        part = Path(file.name)
    try:
        with part.open("wb") as out:
            np.savez_compressed(out, **arrays)  # type: ignore[arg-type]
        part.chmod(0o644)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def small(rows: Array, levels: int = 127) -> NDArray[np.int8]:
    """Each row's direction in a byte a number. Fewer levels compress better."""
    largest = np.maximum(np.abs(rows).max(axis=-1, keepdims=True), 1e-9)
    rounded: NDArray[np.int8] = np.rint(rows / largest * levels).astype(np.int8)
    return rounded

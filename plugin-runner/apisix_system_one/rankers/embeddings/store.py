"""Finds the library in a model's vector space: shipped, cached, or embedded now."""

from __future__ import annotations

import asyncio
import logging
from functools import cache
from hashlib import blake2b
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from . import arrays
from .encoder import unit
from .library import read_library
from .space import Space, fit_space, texts_to_embed
from .threads import in_background

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

    from .arrays import Arrays
    from .encoder import Array, Encoder

log = logging.getLogger(__name__)

_PROBE_PAIRS = 24
_LEAST_MATCHED = 0.5
_SAME_MODEL = 0.95  # the cosine between two runs of one model, on other CPUs or quantised

_spaces: WeakValueDictionary[str, Space] = WeakValueDictionary()
_making: dict[tuple[asyncio.AbstractEventLoop, str], asyncio.Task[Space]] = {}


@cache
def probe_texts() -> list[str]:
    """Titles of kinds, and then a prompt of each. Their vectors tell one model from another."""
    kinds = read_library().kinds
    chosen = kinds[:: max(len(kinds) // _PROBE_PAIRS, 1)][:_PROBE_PAIRS]
    return [kind.title for kind in chosen] + [kind.sample for kind in chosen]


def same_model(probe: Array, other: Array) -> bool:
    if probe.shape != other.shape:
        return False
    first, second = (unit(each - each.mean(axis=0)) for each in (probe, np.float32(other)))
    return bool((first * second).sum(axis=1).mean() > _SAME_MODEL)


async def open_library(
    encoder: Encoder, meanwhile: Callable[[], Awaitable[None]] | None = None
) -> Space | None:
    """None for a model that cannot match prompts with their kinds. Raises RankerError.

    `meanwhile` is awaited first if the library has to be embedded, which takes a while.
    """
    probe = await encoder.encode_prototypes(await in_background(probe_texts))
    if not _understands(probe):
        return None
    for space in list(_spaces.values()):
        if same_model(probe, space.probe):
            return space
    variant = variant_of(encoder.model, probe)
    if (found := await in_background(lambda: _find(variant, probe))) is not None:
        return _spaces.setdefault(variant, found)
    if meanwhile is not None:
        await meanwhile()
    key = asyncio.get_running_loop(), variant
    if key not in _making:  # routes with one model share the work
        task = _making[key] = asyncio.create_task(_make(encoder, variant, probe))
        task.add_done_callback(lambda _: _making.pop(key).cancelled() or task.exception())
    return await asyncio.shield(_making[key])


def variant_of(model: str, probe: Array) -> str:
    """What tells this model's files in the cache from others'."""
    identity = f"{model} {probe.shape[1]} {read_library().digest}"
    return blake2b(identity.encode(), digest_size=8).hexdigest()


def stamped(stored: Arrays, probe: Array) -> Arrays:
    return stored | {"digest": np.array(read_library().digest), "probe": probe.astype(np.float16)}


def is_for(probe: Array) -> Callable[[Arrays], bool]:
    """Whether stored arrays were made from today's library, by the model that gave `probe`."""
    return lambda it: it["digest"] == read_library().digest and same_model(probe, it["probe"])


def _understands(probe: Array) -> bool:
    titles, prompts = (unit(half - half.mean(axis=0)) for half in np.split(probe, 2))
    nearest = np.einsum("pd,td->pt", prompts, titles).argmax(axis=1)
    return bool((nearest == np.arange(len(titles))).mean() >= _LEAST_MATCHED)


def _find(variant: str, probe: Array) -> Space | None:
    stored = arrays.find("space", variant, is_for(probe))
    return None if stored is None else Space(read_library(), stored)


async def _make(encoder: Encoder, variant: str, probe: Array) -> Space:
    library = read_library()
    texts = await in_background(lambda: texts_to_embed(library))
    log.info("embedding the library of kinds with %s: %d texts, once", encoder.model, len(texts))
    vectors = await encoder.encode_prototypes(texts)

    def fit() -> Space:
        stored = stamped(fit_space(library, vectors), probe)
        arrays.keep("space", variant, stored)
        return Space(library, stored)

    space = _spaces[variant] = await in_background(fit)
    return space

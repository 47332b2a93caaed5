"""Fits one route's classifiers in the background, and holds each as soon as it is made."""

from __future__ import annotations

import asyncio
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from ..base import RankerError
from .classifier import Classifier
from .local import LocalEncoder
from .prototypes import Prototypes
from .sketch import Sketch
from .store import open_library
from .threads import FITS, in_background, turn_to_fit

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..base import Option
    from .claims import Claims
    from .encoder import Array, Encoder
    from .static import Static

_LONGEST_PAUSE_SECONDS = 60.0
_MOST_SKETCHED_ON_THE_LOOP = 24  # options; a thread would cost a small route more than it saves


class Quick:
    """The cheap first stage: a classifier on static token vectors."""

    def __init__(self, prototypes: Prototypes, static: Static, claims: Claims) -> None:
        self.encode = static.tokens.encode
        vectors = static.tokens.encode_all(prototypes.texts)
        self.classifier = Classifier(prototypes, vectors, static.space, claims)


class Fitting:
    """It never refers to its ranker, so that a ranker which is dropped can stop it."""

    def __init__(
        self, encoder: Encoder, options: Sequence[Option], fallback: str | None, pause: float
    ) -> None:
        self._encoder = encoder
        self._options = options
        self._fallback = fallback
        self.full: Classifier | None = None
        """While a new model embeds the library, it is one without the library."""
        self.quick: Quick | None = None
        self.is_done = False
        self._vectors: Array | None = None
        self._attempt: asyncio.Task[RankerError | None] | None = None
        self._sketch: Sketch | asyncio.Task[Sketch] | None = None
        self._later: asyncio.Task[None] | None = None
        self._usable = asyncio.Event()
        self._retry_at = float("inf")
        self._pause = pause

    def start(self) -> asyncio.Task[RankerError | None]:
        """All callers share one attempt, which outlives them. A failure stands for a while."""
        if self._attempt is None or asyncio.get_running_loop().time() >= self._retry_at:
            self._retry_at = float("inf")
            self._usable.clear()
            self._attempt = asyncio.create_task(self._try())
        return self._attempt

    def stop(self) -> None:
        """From any thread."""
        for task in (self._attempt, self._later):
            if task is not None and not task.done() and not task.get_loop().is_closed():
                task.get_loop().call_soon_threadsafe(task.cancel)

    async def finished(self) -> Classifier:
        error = await asyncio.shield(self.start())
        if error is None:
            assert self.full is not None
            return self.full
        if error.status == 429:
            wait = max(self._retry_at - asyncio.get_running_loop().time(), 0)
            raise RankerError(str(error), status=429, retry_after=wait)
        # Without its status: a 400 here is not the fault of the caller's prompt.
        raise RankerError(str(error), reason=error.reason)

    async def usable(self) -> Classifier:
        self.start()
        await self._usable.wait()
        return self.full or await self.finished()

    async def sketch(self, encoder: LocalEncoder) -> Sketch | None:
        """What ranks until the route is fitted, if the model has a cheap stage."""
        try:
            static = (await encoder.load()).static
        except RankerError:
            return None  # the attempt meets the same error, and reports it
        if static is None or self.is_done:
            return None
        if self._sketch is None:
            make = partial(Sketch, self._options, self._fallback, static)
            if len(self._options) > _MOST_SKETCHED_ON_THE_LOOP:
                self._sketch = asyncio.create_task(in_background(make))
            else:
                self._sketch = make()
        sketch = self._sketch
        return sketch if isinstance(sketch, Sketch) else await asyncio.shield(sketch)

    async def _try(self) -> RankerError | None:
        try:
            async with turn_to_fit() if isinstance(self._encoder, LocalEncoder) else nullcontext():
                await self._fit()
        except RankerError as error:
            self._retry_at = asyncio.get_running_loop().time() + (error.retry_after or self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            return error
        finally:
            self._usable.set()
        self.is_done, self._vectors, self._sketch = True, None, None
        return None

    async def _fit(self) -> None:
        lane = id(self)
        prototypes = await FITS.run(lane, partial(Prototypes, self._options, self._fallback))
        if self._vectors is None:
            self._vectors = await self._encoder.encode_prototypes(prototypes.texts)
        fit = partial(Classifier, prototypes, self._vectors)

        async def fit_without_library() -> None:
            self.full = self.full or await FITS.run(lane, fit)
            self._usable.set()

        try:
            library = await open_library(self._encoder, fit_without_library)
        except RankerError:
            await fit_without_library()
            raise
        full = await FITS.run(lane, partial(fit, library))
        if isinstance(self._encoder, LocalEncoder) and (claims := full.claims) is not None:
            model = await self._encoder.load()

            async def fit_quick() -> None:
                static = await model.made_static()
                self.quick = await FITS.run(lane, partial(Quick, prototypes, static, claims))

            if model.static is None:
                self._later = asyncio.create_task(fit_quick())
            else:
                await fit_quick()
        self.full = full

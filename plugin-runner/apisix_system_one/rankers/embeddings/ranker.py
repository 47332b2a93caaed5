"""The embeddings ranker: it is fitted once, in the background, and then ranks each text."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from ..base import RankerError, Ranking
from .api import ApiEncoder
from .classifier import Classifier
from .hub import DEFAULT_MODEL
from .local import LocalEncoder
from .prototypes import Prototypes
from .threads import in_background

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...network.http_client import Client
    from ...route.options import Embeddings, Options
    from ..base import Option
    from ..grouping import Grouping
    from .encoder import Encoder

FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 60.0


def build(options: Options, grouping: Grouping, client: Client) -> EmbeddingRanker:
    conf = options.embeddings
    assert conf is not None
    verify = options.ssl_verify if conf.ssl_verify is None else conf.ssl_verify
    return EmbeddingRanker(conf, grouping.flat_options(), client, ssl_verify=verify)


def open_encoder(conf: Embeddings, client: Client, ssl_verify: bool) -> Encoder:
    if conf.provider == "local":
        return LocalEncoder(conf.model or DEFAULT_MODEL)
    return ApiEncoder(conf, client, ssl_verify)


class EmbeddingRanker:
    def __init__(
        self,
        conf: Embeddings,
        options: Sequence[Option],
        client: Client,
        *,
        ssl_verify: bool,
    ) -> None:
        self._encoder = open_encoder(conf, client, ssl_verify)
        self._options = options
        self._temperature = conf.temperature
        self._classifier: Classifier | None = None
        self._fitting: asyncio.Task[Classifier | RankerError] | None = None
        self._retry_at = float("inf")
        self._pause = FIRST_PAUSE_SECONDS

    async def prepare(self) -> None:
        await self._fitted()

    async def rank(self, text: str, deadline: float) -> Ranking:
        """The breaker around every ranker enforces the deadline."""
        classifier = self._classifier or await self._fitted()
        vector, tokens = await self._encoder.encode_prompt(text)
        probabilities = classifier.probabilities(text, vector, self._temperature).tolist()
        return Ranking(
            {option.name: p for option, p in zip(self._options, probabilities, strict=True)},
            ranker="embeddings",
            model=self._encoder.model,
            tokens=tokens,
        )

    async def _fitted(self) -> Classifier:
        """All callers share one attempt, which outlives them. A failure stands for a while."""
        if self._fitting is None or asyncio.get_running_loop().time() >= self._retry_at:
            self._retry_at = float("inf")
            self._fitting = asyncio.create_task(self._fit())
        result = await asyncio.shield(self._fitting)
        if isinstance(result, RankerError):
            message = str(result)
            if result.status == 429:
                wait = max(self._retry_at - asyncio.get_running_loop().time(), 0)
                raise RankerError(message, status=429, retry_after=wait)
            # Without its status: a 400 here is not the fault of the caller's prompt.
            raise RankerError(message, reason=result.reason)
        return result

    async def _fit(self) -> Classifier | RankerError:
        try:
            prototypes = await in_background(lambda: Prototypes(self._options))
            vectors = await self._encoder.encode_prototypes(prototypes.texts)
            self._classifier = await in_background(lambda: Classifier(prototypes, vectors))
        except RankerError as error:
            self._retry_at = asyncio.get_running_loop().time() + (error.retry_after or self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            return error
        return self._classifier

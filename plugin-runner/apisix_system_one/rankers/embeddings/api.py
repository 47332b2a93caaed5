"""Embeddings from OpenAI, Azure OpenAI, or any server that speaks their protocol."""

from __future__ import annotations

import asyncio
import re
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
from cachetools import LRUCache

from ...plan import Reason
from ..base import RankerError
from ..http import JsonEndpoint
from .encoder import Array, unit, views
from .threads import in_background

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ...network.http_client import Client
    from ...route.options import Embeddings

OPENAI_URL = "https://api.openai.com/v1/embeddings"

# OpenAI and Azure take 8192 tokens a text, and 2048 texts and 300,000 tokens a call. A token is
# at least a byte, so limits in bytes keep within theirs. Batches are smaller still, so that
# parsing one answer holds the event loop for only milliseconds.
MAX_TEXT_BYTES = 8000
MAX_BATCH_TEXTS = 64
MAX_BATCH_BYTES = 100_000

_MAX_REPLY_BYTES = 16 * 1024 * 1024
_BATCH_SECONDS = 30
_CACHE_BYTES = 16 * 1024 * 1024


class ApiEncoder:
    def __init__(
        self,
        conf: Embeddings,
        client: Client,
        ssl_verify: bool,
        keeps_prompts: bool = True,
        *,
        whole: bool = False,
    ) -> None:
        url = conf.endpoint or OPENAI_URL
        self.model = conf.model or conf.provider
        self._fields = {"model": conf.model} if conf.model else {}
        self._seconds = conf.timeout / 1000 if conf.timeout else None
        self._endpoint = JsonEndpoint(
            client,
            re.sub(r"/v1/?$", "/v1/embeddings", url),
            conf.auth,
            default_path="/v1/embeddings",
            ssl_verify=ssl_verify,
            max_bytes=_MAX_REPLY_BYTES,
        )
        self._batch_texts = MAX_BATCH_TEXTS
        self._width: int | None = None
        self._so_far: dict[str, Array] = {}
        """Prototypes of an attempt that failed, so that the next goes on from there."""
        self._keeps_prompts = keeps_prompts
        self._views = (lambda text: [text]) if whole else views
        self._prompts: LRUCache[bytes, Array] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda vector: vector.nbytes + 256
        )

    async def encode_prototypes(self, texts: Sequence[str]) -> Array:
        seen_as = [self._views(text) for text in texts]
        wanted = dict.fromkeys(view for each in seen_as for view in each)
        found = {text: self._so_far[text] for text in wanted if text in self._so_far}
        while missing := [text for text in wanted if text not in found]:
            for batch in _batches(missing, self._batch_texts):
                try:
                    vectors, _ = await self._call(batch, max(self._seconds or 0, _BATCH_SECONDS))
                except RankerError as error:
                    if not error.blames_prompt or len(batch) == 1:
                        raise
                    self._batch_texts = len(batch) // 2  # other servers have lower limits
                    break
                for kept in (found, self._so_far):
                    kept.update(zip(batch, vectors, strict=True))
        for text in wanted:
            self._so_far.pop(text, None)
        # For the library that is over 100 MB, and too much work for the event loop.
        rows = (unit(np.sum([found[view] for view in each], axis=0)) for each in seen_as)
        row_type = np.dtype((np.float32, (self._width or 0,)))
        return await in_background(lambda: np.fromiter(rows, row_type, len(texts)))

    async def encode_prompt(self, text: str) -> tuple[Array, int]:
        key = blake2b(text.encode(), digest_size=16).digest()
        if (known := self._prompts.get(key)) is not None:
            return known, 0
        vectors, tokens = await self._call(self._views(text)[: self._batch_texts], self._seconds)
        vector = unit(vectors.sum(axis=0))
        if self._keeps_prompts:
            self._prompts[key] = vector
        return vector, tokens

    async def _call(self, texts: Sequence[str], seconds: float | None) -> tuple[Array, int]:
        body = orjson.dumps({**self._fields, "input": [_within_limit(text) for text in texts]})
        try:
            async with asyncio.timeout(seconds):
                reply = await self._endpoint.post(body)
        except TimeoutError:
            message = "the embeddings provider did not answer in time"
            raise RankerError(message, reason=Reason.RANKER_TIMEOUT) from None
        vectors = _vectors(reply, len(texts))
        if self._width not in (None, vectors.shape[1]):
            raise RankerError("the embeddings provider changed the size of its vectors")
        self._width = vectors.shape[1]
        if isinstance(model := reply.get("model"), str) and model:
            self.model = model[:200]
        usage = reply.get("usage")
        tokens = usage.get("prompt_tokens") if isinstance(usage, dict) else None
        return vectors, tokens if type(tokens) is int and tokens > 0 else 0


def _within_limit(text: str) -> str:
    raw, half = text.encode(), MAX_TEXT_BYTES // 2
    if len(raw) <= MAX_TEXT_BYTES:
        return text
    return (raw[: half - 1] + b"\n" + raw[-half:]).decode(errors="ignore")


def _batches(texts: Sequence[str], most: int) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for text in texts:
        size = min(len(text.encode()), MAX_TEXT_BYTES)
        if len(batch) == most or total + size > MAX_BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(text)
        total += size
    yield batch


def _vectors(reply: Any, count: int) -> Array:
    """The rows in the order of the texts, which the answer need not keep."""
    problem = RankerError("the embeddings provider's answer has no usable vector for each text")
    try:
        rows = {row.get("index", at): row["embedding"] for at, row in enumerate(reply["data"])}
        vectors = np.array([rows[index] for index in range(count)], dtype=np.float64)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise problem from None
    # The comparison is false for NaN too, which is what a null becomes.
    if vectors.ndim != 2 or not (np.abs(vectors) < 1e15).all() or not vectors.any(axis=1).all():
        raise problem
    return unit(vectors.astype(np.float32))

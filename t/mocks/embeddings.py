"""An embeddings server with OpenAI's and Azure's paths, keys and limits.

A vector is the sum of one random direction for each word, so texts that share words are close.
"""

import asyncio
import functools
import re
import uuid
import zlib

import numpy as np
from aiohttp import web

from t.mocks.server import MockServer

MODEL = "mock-embedding-1"
WIDTH = 256


@functools.cache
def _direction(word):
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(WIDTH)


def embed(text):
    vector = sum(map(_direction, re.findall(r"\w+", text.lower()) or [""]))
    return vector / np.linalg.norm(vector)


class MockEmbeddings(MockServer):
    def __init__(self):
        super().__init__()
        unique = uuid.uuid4().hex  # so that no two tests share a ranker's cache or breaker
        self.endpoint = f"{self.url}/{unique}/v1/embeddings"
        self.azure_endpoint = (
            f"{self.url}/openai/deployments/{unique}/embeddings?api-version=2024-10-21"
        )
        self.key = None
        self.most_texts = 2048
        self.status = 200
        """A status, or a function of the texts that returns one. Errors quote the request."""
        self.headers = {}
        self.delay = 0.0
        self.raw = None
        """Bytes to send in place of the answer."""
        self.embed = embed

    @property
    def conf(self):
        """A route's `embeddings` for this server."""
        return {"provider": "openai", "model": "small", "endpoint": self.endpoint}

    @property
    def texts(self):
        return [text for received in self.requests for text in received.json["input"]]

    async def answer(self, request, received):
        texts = received.json["input"]
        status = self._refusal(received, texts) or self.status
        status = status(texts) if callable(status) else status
        await asyncio.sleep(self.delay)
        if status != 200:
            error = {"error": {"message": received.body.decode()}}
            return web.json_response(error, status=status, headers=self.headers)
        if self.raw is not None:
            return web.Response(body=self.raw, content_type="application/json")
        data = [
            {"object": "embedding", "index": index, "embedding": self.embed(text).round(5).tolist()}
            for index, text in enumerate(texts)
        ]
        tokens = sum(len(text.split()) for text in texts)
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        # Backwards, since only `index` ties a vector to its text.
        reply = {"object": "list", "model": MODEL, "data": data[::-1], "usage": usage}
        return web.json_response(reply)

    def _refusal(self, received, texts):
        is_azure = received.path.startswith("/openai/deployments/")
        if not received.path.endswith("/embeddings"):
            return 404
        if is_azure and "api-version" not in received.query:
            return 404
        header, key = ("api-key", self.key) if is_azure else ("Authorization", f"Bearer {self.key}")
        if self.key and received.headers.get(header) != key:
            return 401
        sizes = [len(text.encode()) for text in texts]  # at worst, each byte is a token
        fits = len(texts) <= self.most_texts and sum(sizes) <= 300_000
        is_whole = (is_azure or "model" in received.json) and 0 < min(sizes) <= max(sizes) <= 8192
        return None if fits and is_whole else 400

"""An ONNX sentence model in this process. Routes that name the same model share it."""

from __future__ import annotations

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np
import orjson
from cachetools import LRUCache

from ..base import RankerError
from .encoder import Array, unit
from .hub import NEEDS_EXTRA, POOLING, TOKENIZER, fetch_model, weights_in
from .threads import in_background

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

MAX_TOKENS = 128
_TAIL_TOKENS = 32  # of those; a question stands before or after what was pasted
_PROTOTYPES_KEPT = 10_000
_TEXTS_A_TURN = 16  # then another route's prototypes get the thread

# Prompts have threads of their own, so they never queue behind a route that is being fitted.
_PROMPTS = ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "embeddings-prompt")
_PROTOTYPES = ThreadPoolExecutor(1, "embeddings-prototype")


class OnnxModel:
    def __init__(self, folder: Path) -> None:
        try:
            import onnxruntime
            from tokenizers import Tokenizer
        except ImportError:
            raise RankerError(NEEDS_EXTRA) from None
        self._prototypes: LRUCache[bytes, Array] = LRUCache(_PROTOTYPES_KEPT)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER)).compile()
            self._session = onnxruntime.InferenceSession(
                str(weights_in(folder)), options, providers=["CPUExecutionProvider"]
            )
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._output = [self._session.get_outputs()[0].name]
            pooling = orjson.loads(path.read_bytes()) if (path := folder / POOLING).exists() else {}
            self._pools_first_token = bool(pooling.get("pooling_mode_cls_token"))
            self.encode("A text, to see that the model runs.")
        except Exception as error:  # neither library has a base class for its errors
            raise RankerError(f"cannot load the model in {folder}: {error}") from None

    def encode(self, text: str) -> Array:
        """One text at a time: a quantised model's vectors depend on the rest of their batch."""
        ids = self._tokenizer.encode(text, padding=None, truncation=None).ids
        if len(ids) > MAX_TOKENS:
            ids = ids[: MAX_TOKENS - _TAIL_TOKENS] + ids[-_TAIL_TOKENS:]
        tokens = np.array([ids], dtype=np.int64)
        known = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        output = self._session.run(self._output, {name: known[name] for name in self._inputs})[0][0]
        if output.ndim == 2:  # a vector for each token
            output = output[0] if self._pools_first_token else output.mean(axis=0)
        return unit(output.astype(np.float32))

    def encode_all(self, texts: Sequence[str]) -> list[Array]:
        """For prototypes, so that a variant or a changed route embeds only what is new."""
        vectors = []
        for text in texts:
            key = blake2b(text.encode(), digest_size=16).digest()
            if key not in self._prototypes:
                self._prototypes[key] = self.encode(text)
            vectors.append(self._prototypes[key])
        return vectors


_loaded: WeakValueDictionary[Path, OnnxModel] = WeakValueDictionary()
_loading = threading.Lock()


def load_model(name: str) -> OnnxModel:
    folder = fetch_model(name).resolve()
    with _loading:
        model = _loaded[folder] = _loaded.get(folder) or OnnxModel(folder)
    return model


class LocalEncoder:
    _onnx: OnnxModel

    def __init__(self, model: str) -> None:
        self.model = model

    async def encode_prototypes(self, texts: Sequence[str]) -> Array:
        self._onnx = await in_background(lambda: load_model(self.model))
        loop = asyncio.get_running_loop()
        vectors: list[Array] = []
        for start in range(0, len(texts), _TEXTS_A_TURN):
            turn = texts[start : start + _TEXTS_A_TURN]
            vectors += await loop.run_in_executor(_PROTOTYPES, self._onnx.encode_all, turn)
        return np.stack(vectors)

    async def encode_prompt(self, text: str) -> tuple[Array, int]:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(_PROMPTS, self._onnx.encode, text), 0

"""An ONNX sentence model in this process. Routes that name the same model share it."""

from __future__ import annotations

import asyncio
import math
import threading
import time
from functools import cached_property, partial
from hashlib import blake2b
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
import orjson
from cachetools import LRUCache

from ..base import RankerError
from .encoder import Array, unit, views
from .hub import NEEDS_EXTRA, POOLING, TOKENIZER, fetch_model, weights_in
from .pause import LONGEST_PAUSE_SECONDS, Pause
from .prototypes import BACKGROUND
from .static import Static, find_static, make_static
from .store import probe_texts, variant_of
from .threads import FITS, NATIVE, PROMPTS, in_background
from .wording import load_wording

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from numpy.typing import NDArray

MAX_TOKENS = 128
_TAIL_TOKENS = 32  # of those; a question stands before or after what was pasted
_TO_FINISH = 1.5  # times the patience, by which the model must also have finished
_PROTOTYPES_KEPT = 10_000
_TEXTS_A_TURN = 32  # then another route's prototypes get the thread


class OnnxModel:
    def __init__(self, folder: Path) -> None:
        try:
            with NATIVE:
                import onnxruntime
                from tokenizers import Tokenizer
        except ImportError:
            raise RankerError(NEEDS_EXTRA) from None
        self.identity = blake2b(bytes(folder), digest_size=8).hexdigest()
        self._prototypes: LRUCache[bytes, Array] = LRUCache(_PROTOTYPES_KEPT)
        self._keeping = threading.Lock()
        self.static: Static | None = None
        self._making_static: asyncio.Task[Static] | None = None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            with NATIVE:
                self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER)).compile()
                self._session = onnxruntime.InferenceSession(
                    str(weights_in(folder)), options, providers=["CPUExecutionProvider"]
                )
            self.vocabulary: int = self._tokenizer.get_vocab_size()
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._output = [self._session.get_outputs()[0].name]
            pooling = orjson.loads(path.read_bytes()) if (path := folder / POOLING).exists() else {}
            self._pools_first_token = bool(pooling.get("pooling_mode_cls_token"))
            self.mark = np.stack(self.encode_all(BACKGROUND[:16]))
            """Vectors that tell this model from others, whatever the library holds."""
        except Exception as error:  # neither library has a base class for its errors
            raise RankerError(f"cannot load the model in {folder}: {error}") from None

    @cached_property
    def probe(self) -> Array:
        return np.stack(self.encode_all(probe_texts()))

    @cached_property
    def variant(self) -> str:
        return variant_of(self.identity, self.probe)

    def tokenize(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, padding=None, truncation=None).ids
        if len(ids) > MAX_TOKENS:
            return ids[: MAX_TOKENS - _TAIL_TOKENS] + ids[-_TAIL_TOKENS:]
        return ids

    def encode(self, text: str) -> Array:
        """One text at a time: a quantised model's vectors depend on the rest of their batch."""
        return unit(self._run(np.array([self.tokenize(text)], dtype=np.int64))[0])

    def encode_each(self, texts: Sequence[str]) -> list[Array]:
        return list(map(self.encode, texts))

    def encode_views(self, text: str) -> Array:
        return unit(np.sum([self.encode(view) for view in views(text)], axis=0))

    def encode_tokens(self, ids: NDArray[np.intp]) -> NDArray[np.float16]:
        """Each token as a text of its own."""
        frame = self.tokenize("a")
        tokens = np.tile(np.array(frame, dtype=np.int64), (len(ids), 1))
        tokens[:, (len(frame) - 1) // 2] = ids
        return self._run(tokens).astype(np.float16)

    def encode_all(self, texts: Sequence[str]) -> list[Array]:
        """For prototypes, so that a variant or a changed route embeds only what is new."""
        vectors = []
        for text in texts:
            key = blake2b(text.encode(), digest_size=16).digest()
            with self._keeping:
                vector = self._prototypes.get(key)
            if vector is None:
                vector = self.encode_views(text)
                with self._keeping:
                    self._prototypes[key] = vector
            vectors.append(vector)
        return vectors

    async def made_static(self) -> Static:
        """Makes the token vectors if they are neither shipped nor cached. Routes share the work."""
        if self.static is None:
            if self._making_static is None or self._making_static.cancelled():
                self._making_static = asyncio.create_task(make_static(self))
            self.static = await asyncio.shield(self._making_static)
        return self.static

    def _run(self, tokens: NDArray[np.int64]) -> Array:
        known = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        with NATIVE:
            rows: Any = self._session.run(self._output, {it: known[it] for it in self._inputs})[0]
        if rows.ndim == 3:  # a vector for each token
            rows = rows[:, 0] if self._pools_first_token else rows.mean(axis=1)
        vectors: Array = rows.astype(np.float32)
        return vectors


_loaded: WeakValueDictionary[Path, OnnxModel] = WeakValueDictionary()
_named: WeakValueDictionary[str, OnnxModel] = WeakValueDictionary()
_loading = threading.Lock()


def load_model(name: str) -> OnnxModel:
    folder = fetch_model(name).resolve()
    with _loading:
        if (model := _loaded.get(folder)) is None:
            load_wording()
            model = _loaded[folder] = OnnxModel(folder)
            model.static = find_static(model)
        _named[name] = model
    return model


class LocalEncoder:
    def __init__(self, model: str, *, whole: bool = False) -> None:
        self.model = model
        self._whole = whole
        self._onnx: OnnxModel | None = None
        self._lane = object()
        self._pause = Pause()

    async def load(self) -> OnnxModel:
        if self._onnx is None:
            name = self.model
            self._onnx = _named.get(name) or await in_background(lambda: load_model(name))
        return self._onnx

    async def encode_prototypes(self, texts: Sequence[str]) -> Array:
        onnx = await self.load()
        vectors: list[Array] = []
        for start in range(0, len(texts), _TEXTS_A_TURN):
            turn = texts[start : start + _TEXTS_A_TURN]
            encode = onnx.encode_each if self._whole else onnx.encode_all
            vectors += await FITS.run(self._lane, partial(encode, turn))
        return np.stack(vectors)

    async def encode_prompt(self, text: str) -> tuple[Array, int]:
        return await self._encode(text, math.inf), 0

    def is_flooded(self, patience: float) -> bool:
        """Whether this route's prompts have put the event loop behind. Ask for each prompt."""
        self._pause.note_prompt()
        return self._is_paused(patience)

    def _is_paused(self, patience: float) -> bool:
        return patience < LONGEST_PAUSE_SECONDS and self._pause.holds()

    async def encode_soon(self, text: str, patience: float) -> Array | None:
        """None if the model cannot start on it within `patience` seconds, or is stuck."""
        if self._is_paused(patience):
            return None
        if PROMPTS.expected_wait(self._lane) >= patience:
            self._pause.note_overflow()
            return None
        late_from = time.monotonic() + patience * _TO_FINISH
        try:
            async with asyncio.timeout(patience * _TO_FINISH):
                return await self._encode(text, patience)
        except TimeoutError:
            return None
        finally:
            # A late timer shows that the event loop is behind, and needs the cores itself.
            self._pause.note(lag=time.monotonic() - late_from)

    async def _encode(self, text: str, patience: float) -> Array:
        onnx = await self.load()
        encode = onnx.encode if self._whole else onnx.encode_views
        return await PROMPTS.run(self._lane, partial(encode, text), patience)

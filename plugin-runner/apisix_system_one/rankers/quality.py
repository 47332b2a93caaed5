"""The quality ranker: each instance's expected score and output length, by a learned regression.

Route files hold weights for exactly these features. Any change to them needs a new
`Learned.version`.
"""

from __future__ import annotations

import asyncio
import base64
import re
import zlib
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..route.quality import MAX_WEIGHTS_CHARS, PROBE_NUMBERS
from .base import RankerError, Ranking
from .embeddings.encoder import Array, unit
from .embeddings.hub import DEFAULT_MODEL, model_name
from .embeddings.ranker import open_encoder
from .embeddings.token_encoder import TokenEncoder

if TYPE_CHECKING:
    from ..network.http_client import Client
    from ..route.options import Options
    from ..route.quality import Learned
    from .embeddings.encoder import Encoder
    from .grouping import Grouping

PROBE = "Which model should answer this question about 3 apples, a contract and Python?"

_SAME_MODEL = 0.9  # cosine; one model differs a little between processors, and two by far more
_BUCKET_BITS = 11
_BUCKETS = 1 << _BUCKET_BITS
_MIX = np.uint32(2654435761)
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_WORD = re.compile(rb"[\w\x80-\xff]+|\S")
_COUNTED = [
    re.compile(pattern)
    for pattern in (
        *(rb"\d", rb"\d+", rb"\d\.\d", rb"[$%]", rb"[=+*/^<>\\]", rb"[(){}\[\]]", rb"_"),
        *(rb"\?", rb",", rb":", rb"\.\s", rb"[\"']", rb"[A-Z]", rb"[\xc0-\xff]"),
    )
]
_KNOTS = np.arange(12) * 0.7  # on the logarithm of a count, so each is twice the last
_LONGEST_ANSWER = 12  # as a logarithm


def features(text: str, vector: Array) -> Array:
    """The embedding, which gives the subject, and then the text's shape, letters and words."""
    raw = text.encode(errors="replace")
    plain = b" ".join(raw.lower().translate(_ZEROS).split())
    return np.concatenate([vector, _shape(raw), _letters(plain), _words(plain)], dtype=np.float32)


def _shape(raw: bytes) -> Array:
    """Each count both as a number and spread over the nearest knots, so that it can bend."""
    lines = raw.split(b"\n")
    counts = [len(raw), len(lines), len(lines[0]), len(lines[-1])]
    sizes = np.log1p(counts + [len(pattern.findall(raw)) for pattern in _COUNTED])
    near = np.maximum(0, 1 - np.abs(sizes[:, None] - _KNOTS) / _KNOTS[1])
    return np.concatenate([0.08 * sizes, 0.24 * near.ravel()], dtype=np.float32)


def _letters(plain: bytes) -> Array:
    """Runs of 2 to 4 bytes, hashed."""
    letters = np.frombuffer(b" " + plain + b" ", np.uint8).astype(np.uint32)
    runs, counts = letters, np.zeros(_BUCKETS, np.float32)
    for length in range(2, 5):
        runs = np.uint32(256) * runs[:-1] + letters[length - 1 :]
        counts += np.bincount((runs * _MIX) >> (32 - _BUCKET_BITS), minlength=_BUCKETS)
    return unit(np.log1p(counts))


def _words(plain: bytes) -> Array:
    """Words and pairs of words, hashed with a sign so that collisions cancel out."""
    words = _WORD.findall(plain)
    hashes = np.fromiter(map(zlib.crc32, {*words, *map(b" ".join, pairwise(words))}), np.int64)
    signs = 2.0 * (hashes >> 31) - 1
    return unit(np.bincount(hashes % _BUCKETS, signs, _BUCKETS).astype(np.float32))


@dataclass(frozen=True)
class Regression:
    """A row for each instance's score, and then one for the logarithm of its output length."""

    weights: Array
    offsets: Array
    probe: Array
    """From the vector of PROBE, by `probe_of`."""

    def predict(self, described: Array) -> tuple[Array, Array]:
        """Scores and output tokens, from the features of one prompt or a row for each of many."""
        return expectations(described @ self.weights.T + self.offsets)

    def pack(self) -> str:
        """Offsets, steps and probe as float32, then the weights as int8 multiples of a step.

        The steps grow until the text fits. At the first, rounding adds 0.5% to the variance.
        """
        spread = np.sqrt(np.square(self.weights).mean(axis=1))
        steps = np.maximum(spread / 4, np.abs(self.weights).max(axis=1) / 127) + 1e-12
        while True:
            floats = np.concatenate([self.offsets, steps, self.probe]).astype("<f4")
            multiples = np.round(self.weights / steps[:, None]).astype(np.int8)
            data = zlib.compress(floats.tobytes() + multiples.tobytes())
            if len(text := base64.b64encode(data)) <= MAX_WEIGHTS_CHARS:
                return text.decode()
            steps *= 1.25

    @classmethod
    def of(cls, learned: Learned) -> Regression:
        data, rows = learned.unpacked(), 2 * len(learned.instances)
        floats = np.nan_to_num(np.frombuffer(data, "<f4", 2 * rows + PROBE_NUMBERS))
        offsets, steps, probe = np.split(floats, [rows, 2 * rows])
        multiples = np.frombuffer(data, np.int8, offset=floats.nbytes).reshape(rows, -1)
        return cls(multiples * steps[:, None], offsets, probe)


def expectations(predicted: Array) -> tuple[Array, Array]:
    """A regression's raw output as scores from 0 to 1, and as output tokens."""
    scores, lengths = np.split(predicted, 2, axis=-1)
    return scores.clip(0, 1), np.exp(np.minimum(lengths, _LONGEST_ANSWER))


def probe_of(vector: Array) -> Array:
    """Any vector folded to PROBE_NUMBERS numbers."""
    places = np.arange(len(vector)) % PROBE_NUMBERS
    return unit(np.bincount(places, vector, PROBE_NUMBERS).astype(np.float32))


def encoder_for(options: Options, client: Client, *, whole: bool = True) -> Encoder:
    """Of whole texts by default, so that stored weights outlive a change to `views`."""
    conf = options.embeddings
    assert conf is not None
    if whole and conf.provider == "local" and model_name(conf.model) == DEFAULT_MODEL:
        return TokenEncoder()
    verify = options.ssl_verify if conf.ssl_verify is None else conf.ssl_verify
    return open_encoder(conf, client, verify, keeps_prompts=bool(options.cache_ttl), whole=whole)


def build(options: Options, grouping: Grouping, client: Client) -> QualityRanker:
    assert options.quality is not None
    return QualityRanker(options.quality, grouping, encoder_for(options, client))


class QualityRanker:
    """It ranks the options that have grades. Replicas have those of whichever of them has any."""

    def __init__(self, learned: Learned, grouping: Grouping, encoder: Encoder) -> None:
        self._encoder = encoder
        self._regression = Regression.of(learned)
        self._rows = {
            grouping.option_of[each.name]: row
            for row, each in enumerate(learned.instances)
            if each.name in grouping.option_of
        }
        self._check: asyncio.Task[RankerError | None] | None = None

    async def prepare(self) -> None:
        """All callers share one check, which outlives them. One that failed is made again."""
        if self._check is None or (self._check.done() and self._check.result()):
            self._check = asyncio.create_task(self._objection())
        if error := await asyncio.shield(self._check):
            # Without any other status, since a 400 here is not the fault of the caller's prompt.
            status = 429 if error.status == 429 else None
            raise RankerError(
                str(error), reason=error.reason, status=status, retry_after=error.retry_after
            )

    async def rank(self, text: str, deadline: float) -> Ranking:
        await self.prepare()
        vector, tokens = await self._encoder.encode_prompt(text)
        scores, lengths = self._regression.predict(features(text, vector))
        return Ranking(
            {option: float(scores[row]) for option, row in self._rows.items()},
            ranker="quality",
            model=self._encoder.model,
            tokens=tokens,
            output_tokens={option: float(lengths[row]) for option, row in self._rows.items()},
        )

    async def _objection(self) -> RankerError | None:
        """A folder or a provider can serve another model under the same name."""
        try:
            vector = (await self._encoder.encode_prototypes([PROBE]))[0]
        except RankerError as error:
            return error
        fits = len(features(PROBE, vector)) == self._regression.weights.shape[1]
        if not fits or probe_of(vector) @ self._regression.probe < _SAME_MODEL:
            return RankerError(
                f"{self._encoder.model} is not the embedding model that `quality` was learned"
                " with; run `apisixctl tune` again"
            )
        return None

"""`system_one_opts.quality`: what `apisixctl tune --keep-quality` learned from graded prompts."""

from __future__ import annotations

import base64
import zlib
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from .base import FieldError, Model, Name, Probability

MAX_GRADED = 32
MAX_WEIGHTS_CHARS = 90_000  # which keeps the whole block under 100 KB
DEFAULT_KEEP_QUALITY = 0.99
PROBE_NUMBERS = 32  # of the vector of a fixed text, by which the embedding model is recognised

Amount = Annotated[float, Field(ge=0)]


class Graded(Model):
    name: Name
    score: Probability
    """Its mean over the graded prompts."""
    output_tokens: Amount
    """The mean length of its answers."""


class TradeOff(Model):
    keep: Probability
    """A share of the best instance's quality."""
    cost_weight: Amount
    """The score to give up to save the price of a typical request to the best instance."""


class Learned(Model):
    version: Literal[1]
    """Of the features and of the layout of `weights`."""
    embeddings: Annotated[str, Field(min_length=1, max_length=1000)]
    """The provider and the model that it was learned with. It works with no other."""
    prompts: Annotated[int, Field(ge=1)]
    """How many graded prompts it was learned from."""
    samples: Annotated[list[int], Field(min_length=1, max_length=64)]
    """Three-byte hashes of a few of them, by which `eval` notices them among its cases."""
    input_tokens: Amount
    """Their mean length."""
    instances: Annotated[list[Graded], Field(min_length=1, max_length=MAX_GRADED)]
    trade_offs: Annotated[list[TradeOff], Field(min_length=1, max_length=32)]
    """For each `keep_quality`, the highest weight of cost that kept it on held-out prompts."""
    features: Annotated[int, Field(ge=1, le=32_768)]
    """How many numbers describe a prompt."""
    weights: Annotated[str, Field(min_length=1, max_length=MAX_WEIGHTS_CHARS, repr=False)]
    """The regression, compressed and in base64."""

    def cost_weight(self, keep: float) -> float | None:
        """Of the nearest trade-off that keeps at least as much. None if none does."""
        enough = [each for each in self.trade_offs if each.keep >= keep]
        return min(enough, key=lambda each: each.keep).cost_weight if enough else None

    def unpacked(self) -> bytes:
        """The bytes of `weights`, whose layout is in rankers/quality.py."""
        size = 2 * len(self.instances) * (8 + self.features) + 4 * PROBE_NUMBERS
        inflater = zlib.decompressobj()
        try:
            data = inflater.decompress(base64.b64decode(self.weights), size + 1)
        except (ValueError, zlib.error):
            data = b""
        if len(data) != size or not inflater.eof:
            message = "is damaged, or does not fit `instances`; run `apisixctl tune` again"
            raise FieldError(("weights",), message)
        return data

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        self.unpacked()
        return self


def summary(block: object) -> str:
    """One line for a block as it is written or stored. It differs whenever the block does."""
    try:
        learned = Learned.model_validate(block)
    except ValidationError:
        return f"not a valid block ({zlib.crc32(repr(block).encode()):08x})"
    names = ", ".join(each.name for each in learned.instances)
    checksum = zlib.crc32(learned.model_dump_json().encode())
    return f"learned from {learned.prompts:,} graded prompts for {names} ({checksum:08x})"

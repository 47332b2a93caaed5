"""The cheap first stage's encoder: a text's vector is the weighted mean of its tokens' vectors.

Each token has been through the local model once, alone. So a prompt needs no run of the model.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...conversation.text import cut
from . import arrays
from .encoder import unit, views
from .library import read_library
from .prototypes import BACKGROUND
from .space import Space, fit_space, texts_to_embed
from .store import is_for, same_model, stamped
from .threads import FITS, in_background
from .wording import MOST_CHARS

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .arrays import Arrays
    from .encoder import Array
    from .local import OnnxModel

_WIDTH = 128
_LEVELS = 7  # to either side of zero, for each number
_MOST_TOKENS = 50_000  # besides the library's; large vocabularies list the common ones first
_TOKENS_A_TURN = 64


class Tokens:
    def __init__(self, tokenize: Callable[[str], list[int]], stored: Arrays) -> None:
        self._tokenize = tokenize
        self._row_of = stored["row_of"]
        self._rows = stored["rows"]
        self._weights: Array = stored["weights"].astype(np.float32)
        self._background = {text: self.encode(text) for text in BACKGROUND}

    def encode(self, text: str) -> Array:
        first, *others = (self.encode_whole(cut(view, MOST_CHARS)) for view in views(text))
        return unit(sum(others, first)) if others else first

    def encode_whole(self, text: str) -> Array:
        at = self._row_of.take(self._tokenize(text))
        rows = self._rows.take(at, axis=0).astype(np.float32)
        return unit(self._weights.take(at).dot(rows))

    def encode_all(self, texts: Sequence[str]) -> Array:
        known = self._background
        return np.stack([known[text] if text in known else self.encode(text) for text in texts])


class Static:
    """A model's token vectors, and the library in their space."""

    def __init__(self, tokens: Tokens, space: Space) -> None:
        self.tokens = tokens
        self.space = space


def find_static(model: OnnxModel) -> Static | None:
    """If it is shipped or cached."""
    tokens, stored = find_tokens(model), arrays.find("static", model.variant, is_for(model.probe))
    if tokens is None or stored is None:
        return None
    return Static(Tokens(model.tokenize, tokens), Space(read_library(), stored, is_rough=True))


async def make_static(model: OnnxModel) -> Static:
    stored = await in_background(lambda: find_tokens(model))
    table = await make_tokens(model) if stored is None else stored

    def finish() -> Static:
        tokens = Tokens(model.tokenize, table)
        fitted = fit_static(tokens, model.probe)
        arrays.keep("tokens", model.identity, table)
        arrays.keep("static", model.variant, fitted)
        return Static(tokens, Space(read_library(), fitted, is_rough=True))

    return await in_background(finish)


def fit_static(tokens: Tokens, probe: Array) -> Arrays:
    library = read_library()
    return stamped(fit_space(library, tokens.encode_all(texts_to_embed(library))), probe)


async def make_tokens(model: OnnxModel) -> Arrays:
    """Runs the vocabulary through the model, in turns with the routes that are being fitted."""
    prompts = [text for kind in read_library().kinds for text in kind.prompts]
    seen = await in_background(lambda: [token for t in prompts for token in {*model.tokenize(t)}])
    found = np.bincount(seen, minlength=model.vocabulary)
    ids = np.flatnonzero((np.arange(len(found)) < _MOST_TOKENS) | (found > 0))
    vectors = []
    for turn in np.array_split(ids, len(ids) // _TOKENS_A_TURN + 1):
        vectors.append(await FITS.run("tokens", partial(model.encode_tokens, turn)))

    def reduce() -> Arrays:
        rows = np.concatenate(vectors, dtype=np.float32)
        rows -= rows.mean(axis=0)
        rows = rows @ np.linalg.eigh(rows.T @ rows)[1][:, -_WIDTH:]
        rarity = np.log((len(prompts) + 1) / (found[ids] + 1))  # 0 for the marks around each text
        row_of = np.full(len(found), len(ids), dtype=np.int32)  # a last row, which weighs nothing
        row_of[ids] = np.arange(len(ids))
        return {
            "row_of": row_of,
            "rows": arrays.small(np.vstack([rows, rows[:1]]), _LEVELS),
            "weights": np.append(rarity * np.abs(rows).max(axis=1), 0).astype(np.float16),
            "mark": model.mark.astype(np.float16),
        }

    return await in_background(reduce)


def find_tokens(model: OnnxModel) -> Arrays | None:
    """They stay good when the library changes."""

    def fits(stored: Arrays) -> bool:
        return len(stored["row_of"]) == model.vocabulary and same_model(model.mark, stored["mark"])

    return arrays.find("tokens", model.identity, fits)

"""The evidence that a description claims each kind, and the small network that weighs it.

The network sees one kind at a time and not which one, so it holds for any library and any model.
training/claims.py makes it.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .arrays import SHIPPED
from .wording import claim_chances

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .encoder import Array
    from .prototypes import Wish
    from .space import Space
    from .wording import Reading, Wording

JUDGE = SHIPPED / "judge.npz"


class Judge(NamedTuple):
    first: Array
    first_bias: Array
    second: Array
    second_bias: Array

    def hidden(self, evidence: Array) -> Array:
        return np.maximum(evidence @ self.first + self.first_bias, 0)

    def log_odds(self, evidence: Array) -> Array:
        """Of a claim, against leaving the kind to the fallback."""
        return (self.hidden(evidence) @ self.second + self.second_bias).clip(-20, 20)


@cache
def load_judge() -> Judge:
    with np.load(JUDGE) as stored:
        return Judge(**stored)


def evidence_of(
    wish: Wish,
    vectors: Mapping[str, Array],
    readings: Mapping[str, Reading],
    space: Space,
    wording: Wording,
) -> Array:
    """A row for each kind, and then for "not English" and "the rest"."""
    texts = [wish.whole, wish.name, *(wish.phrases or [wish.whole]), *wish.excluded]
    end = len(texts) - len(wish.excluded)
    by_vector = space.claims(np.stack([vectors[text] for text in texts]))
    scores = np.stack([wording.claims(readings[text].counts) for text in texts])
    by_words = np.sqrt(claim_chances(scores))
    # A description may name a subject's own words, or quote a request, as only prompts do.
    as_prompt = by_words.copy()  # for the last two columns, which are no prompt's kind
    as_prompt[:, :-2] = np.sqrt([space.kinds(readings[text], vectors[text]) for text in texts])
    found = []
    for rows in by_vector, by_words, as_prompt:
        found += [rows[0], rows[1], rows[2:end].max(axis=0), rows[end:].max(axis=0, initial=0)]
    described = ((found[0] + found[2] + found[4] + found[6]) / 4).clip(0)
    clarity, breadth = described[:-1].max(), np.log1p(described @ described) / 2
    is_unread = readings[wish.whole].is_foreign * (1 - space.reads_foreign)
    found += [described / (clarity + 0.05), np.arange(len(described)) == len(described) - 1]
    found += [np.full_like(described, it) for it in (clarity, breadth, described[-1], is_unread)]
    return np.stack(found, axis=1, dtype=np.float32)

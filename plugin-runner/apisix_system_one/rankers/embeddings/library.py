"""The library of kinds of request, as kinds/*.yaml have it."""

from __future__ import annotations

import random
import string
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

FOLDER = Path(__file__).parent

_ALPHABETS = (
    *[string.ascii_lowercase] * 3,
    string.ascii_letters + string.digits,
    string.punctuation,
)


@dataclass(frozen=True)
class Kind:
    name: str
    descriptions: Sequence[str] = field(repr=False)
    """How operators would describe an instance for it. The first is its title."""
    prompts: Sequence[str] = field(repr=False)
    terms: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By language, a comma-separated list of words that give it away."""
    says_little: bool = False
    """Its prompts name no subject or task."""
    gibberish: int = 0
    """How many strings of random characters it is taught with, beside its prompts."""

    @property
    def shown(self) -> list[str]:
        return [*self.prompts, *map(_gibberish, range(self.gibberish))]

    @property
    def title(self) -> str:
        return self.descriptions[0]

    @property
    def sample(self) -> str:
        """A prompt that fits on one line, and is as near to a full sentence as any."""
        lines = (each for each in self.prompts if "\n" not in each and each.isascii())
        return min(lines, key=lambda each: abs(len(each) - 55), default=self.prompts[0])

    def __hash__(self) -> int:
        return hash(self.name)


def _gibberish(seed: int) -> str:
    draw = random.Random(seed)
    letters = draw.choice(_ALPHABETS)
    words = (draw.choices(letters, k=draw.randint(2, 9)) for _ in range(draw.randint(1, 5)))
    return " ".join(map("".join, words))


NOT_ENGLISH = Kind("not-english", ["Any prompt that is not in English"], ["Wie geht das?"])
"""A description may claim it like a kind, but a prompt is known for it by its language alone."""


class Library:
    def __init__(self, files: Mapping[str, Sequence[Kind]], digest: str) -> None:
        self.kinds = [kind for kinds in files.values() for kind in kinds]
        self.files = {name: [kind.name for kind in kinds] for name, kinds in files.items()}
        self.says_little = np.array([kind.says_little for kind in self.kinds], dtype=np.float32)
        self.digest = digest
        """It changes with any file that the ranker learns from."""


@cache
def read_library() -> Library:
    paths = sorted(FOLDER.glob("kinds/*.yaml"))
    files = {
        path.stem: [Kind(name, **fields) for name, fields in read_yaml(path).items()]
        for path in paths
    }
    paths += [FOLDER / "headings.yaml", *sorted(FOLDER.glob("routes/*.txt"))]
    content = "".join(path.read_text("utf-8") for path in paths)
    return Library(files, blake2b(content.encode(), digest_size=8).hexdigest())


def read_yaml(path: Path | str) -> Any:
    return yaml.load((FOLDER / path).read_bytes(), yaml.CSafeLoader)

"""The library of kinds of request, as kinds/*.yaml and headings.yaml have it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np
import yaml

from .encoder import unit

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

_ROOT_LETTERS = 6


@dataclass(frozen=True)
class Kind:
    name: str
    descriptions: Sequence[str] = field(repr=False)
    """How operators would describe an instance for it. The first is its title."""
    broader: Sequence[str] = field(repr=False)
    """Headings under which operators would expect it."""
    prompts: Sequence[str] = field(repr=False)
    terms: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By language, a comma-separated list of words that give it away."""
    says_little: bool = False
    """Its prompts name no subject or task."""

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


NOT_ENGLISH = Kind("not-english", ["Any prompt that is not in English"], [], ["Wie geht das?"])
"""A heading may name it like a kind, but a prompt is known for it by its language alone."""


class Library:
    def __init__(self, kinds: Sequence[Kind], headings: Sequence[Mapping[str, Any]]) -> None:
        self.kinds = kinds
        self.says_little = np.array([kind.says_little for kind in kinds], dtype=np.float32)
        groups = _groups(kinds, headings)
        self.labels = [text for texts, _ in groups for text in texts]
        """What an operator's words are compared with, one group after the other."""
        self.group_starts = np.cumsum([0, *(len(texts) for texts, _ in groups[:-1])])
        column = {kind.name: at for at, kind in enumerate(kinds)} | {NOT_ENGLISH.name: len(kinds)}
        self.members = np.zeros((len(groups), len(column)), dtype=np.float32)
        """For each group, the kinds that it stands for. The first groups are the kinds' own."""
        for row, (_, names) in zip(self.members, groups, strict=True):
            row[[column[name] for name in names]] = 1
        under = self.members[len(kinds) :].T
        under = unit(under / np.maximum(under.sum(axis=0), 1) ** np.float32(0.25))
        self.kinship = (under @ under.T) ** 2
        """For two kinds, from 0 to 1, how far they stand under the same headings."""
        self._named: dict[tuple[str, ...], list[int]] = {}
        self._rooted: dict[str, list[int]] = {}
        for at, (texts, names) in enumerate(groups):
            for text in texts if names else ():
                self._named.setdefault(_stems(text), []).append(at)
                if " " not in text and len(text) >= _ROOT_LETTERS:
                    self._rooted.setdefault(_root(text), []).append(at)
        content = [(kind.name, kind.descriptions, kind.prompts, kind.terms) for kind in kinds]
        self.digest = blake2b(ascii((content, self.labels)).encode(), digest_size=8).hexdigest()

    def groups_named_in(self, text: str) -> list[int]:
        """Those that have a label of up to three words which the text holds."""
        stems = _stems(text)
        runs = {stems[at : at + length] for length in (1, 2, 3) for at in range(len(stems))}
        return [group for run in runs for group in self._named.get(run, ())]

    def groups_akin_to(self, text: str) -> list[int]:
        """Those that have a one-word label which begins like a word of the text."""
        roots = map(_root, re.findall(r"\w+", text))
        return [group for root in roots for group in self._rooted.get(root, ())]


def _root(word: str) -> str:
    return normalize("NFD", word.lower()).encode("ascii", "ignore").decode()[:_ROOT_LETTERS] or word


def _stems(text: str) -> tuple[str, ...]:
    return tuple(word.removesuffix("s") for word in re.findall(r"[\w+#]+", text.lower()))


def _groups(
    kinds: Sequence[Kind], headings: Sequence[Mapping[str, Any]]
) -> list[tuple[Sequence[str], Sequence[str]]]:
    """Texts that mean the same, each time with the names of the kinds that they cover."""
    groups: list[tuple[Sequence[str], Sequence[str]]] = [
        (kind.descriptions, [kind.name]) for kind in kinds
    ]
    groups += [(each["wordings"].split(", "), each["kinds"]) for each in headings]
    worded = {text.lower() for texts, _ in groups[len(kinds) :] for text in texts}
    broader: dict[str, list[str]] = {}
    for kind in kinds:
        for heading in kind.broader:
            if heading.lower() not in worded:
                broader.setdefault(heading, []).append(kind.name)
    return groups + [([heading], names) for heading, names in broader.items()]


@cache
def read_library() -> Library:
    folder = Path(__file__).parent
    kinds = [
        Kind(name, **fields)
        for path in sorted(folder.glob("kinds/*.yaml"))
        for name, fields in _read(path).items()
    ]
    return Library(kinds, _read(folder / "headings.yaml"))


def _read(path: Path) -> Any:
    return yaml.load(path.read_bytes(), yaml.CSafeLoader)

"""What an import has to tell the operator: what it left out, changed, or turned into a variable.

It names fields and never quotes a value, since any value may be a key.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING

from ..masking import MASK

if TYPE_CHECKING:
    from collections.abc import Iterable

DRAFT = "\ue000"
"""Starts a description that was made up. In the output it turns into a comment."""

THRESHOLD = 0.3  # as in the starter routes

_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.IGNORECASE)
_NO_SECRETS = {"none", "dummy", "empty", "not-needed", "ollama", "lm-studio"}


def draft(subject: str) -> str:
    return DRAFT + " ".join(subject.split())[:1000]


@dataclass
class Ledger:
    taken: set[str]
    """The variables that the file uses already."""
    _lost: list[str] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _secrets: dict[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    """By value, its variable and what to set that to."""

    def lose(self, where: str, why: str = "") -> None:
        self._lost.append(f"{where}: {why}" if why else where)

    def note(self, text: str) -> None:
        self._notes.append(text)

    def secret(self, value: str, name: str, where: str) -> str:
        """`value` with a variable in place of its key. Equal keys share one variable."""
        scheme = match[0] if (match := _SCHEME.match(value)) else ""
        key = value.removeprefix(scheme)
        if not key or "${{" in key or re.match(r"\$(env|secret)://", key, re.IGNORECASE):
            return value
        identity = where if MASK in key else key  # masks all look alike
        if identity not in self._secrets:
            base = re.sub(r"[^A-Z0-9]+", "_", name.upper()).strip("_")
            base = base if base[:1].isalpha() else f"LLM_{base}"
            names = (base if number == 1 else f"{base}_{number}" for number in count(1))
            variable = next(each for each in names if each not in self.taken)
            self.taken.add(variable)
            self._secrets[identity] = (
                variable,
                f"the {'whole value of' if MASK in key else 'secret in'} {where}",
            )
        default = f":={key}" if key.lower() in _NO_SECRETS else ""
        return f"{scheme}${{{{{self._secrets[identity][0]}{default}}}}}"

    def messages(self, needed: Iterable[str], drafts: int) -> list[str]:
        lines = [f"not carried over: {each}" for each in self._lost]
        lines += [f"note: {each}" for each in self._notes]
        if drafts:
            lines.append(
                f"note: descriptions marked DRAFT: {drafts}. The ranker chooses by these"
                " sentences, so rewrite them"
            )
        origins = dict(self._secrets.values())
        for name in needed:
            origin = f", to {origins[name]}" if name in origins else ""
            lines.append(f"set: {name}{origin}")
        return list(dict.fromkeys(lines))

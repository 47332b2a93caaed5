"""Cases: prompts with the instance that should get each, or with a score for each instance."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from apisix_system_one.route.base import did_you_mean

from ..console import Failure
from .rows import Row, read_rows

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

MAX_CASES = 100_000

_FAULTS_SHOWN = 10
_COLUMNS = {
    "scores": re.compile(r"scores?[.:_ ]\s*(.+)"),
    "output_tokens": re.compile(r"output[_ ]tokens[.:_ ]\s*(.+)"),
}
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")  # 1,234 may be a thousand and more
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")  # and so may 1.234, in a count


@dataclass(frozen=True)
class Case:
    line: int
    prompt: str
    expected: str | None = None
    scores: Mapping[str, float] | None = None
    """An instance whose call failed is missing, here and in `output_tokens`."""
    output_tokens: Mapping[str, float] | None = None
    private: bool = False
    """A private rule matched it when it was graded."""


def likeness(prompt: str) -> bytes:
    """The same for prompts that differ only in case or spacing. It also gives a fixed shuffle."""
    return blake2b(" ".join(prompt.casefold().split()).encode(), digest_size=16).digest()


class _Fault(Exception):
    pass


def read_cases(path: Path, instances: Sequence[str]) -> list[Case]:
    """All have `expected` if one has, and the same goes for `scores`."""
    names = _Names(instances)
    cases: list[Case] = []
    faults: list[str] = []
    for line, row in read_rows(path):
        try:
            cases.append(_case(line, row, names))
            _check_like(cases[-1], cases[0])
        except _Fault as fault:
            faults.append(f"{path}:{line}: {fault}")
        if len(faults) == _FAULTS_SHOWN:
            raise Failure("\n".join([*faults, f"{path}: the rest was not read"]))
        if len(cases) > MAX_CASES:
            raise Failure(f"{path}: has over {MAX_CASES:,} cases, which is the limit")
    if faults or not cases:
        raise Failure("\n".join(faults) or f"{path}: holds no cases")
    return cases


class _Names:
    """An instance by its name, in any case unless that is ambiguous."""

    def __init__(self, instances: Sequence[str]) -> None:
        self._instances = instances
        self._folded: dict[str, list[str]] = {}
        for name in instances:
            self._folded.setdefault(_fold(name), []).append(name)

    def find(self, written: str) -> str | None:
        alike = self._folded.get(_fold(written), [])
        return alike[0] if len(alike) == 1 else next((n for n in alike if n == written), None)

    def get(self, field: str, written: str) -> str:
        if (name := self.find(written.strip())) is None:
            hint = did_you_mean(written[:100], self._instances)
            raise _Fault(f"{field}: the route has no instance {written[:100]!r}{hint}")
        return name


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _case(line: int, row: Row, names: _Names) -> Case:
    prompt, expected = row.get("prompt"), row.get("expected")
    if not isinstance(prompt, str) or not prompt.strip():
        raise _Fault("prompt is missing or empty" if _is_blank(prompt) else "prompt must be text")
    scores = _by_instance(row, "scores", names)
    if _is_blank(expected) and scores is None:
        raise _Fault("expected is missing or empty; give an instance's name, or scores")
    label = None if _is_blank(expected) else names.get("expected", str(expected))
    tokens = _by_instance(row, "output_tokens", names) if scores else None
    if tokens and min(tokens.values()) < 0:
        raise _Fault("output_tokens cannot be negative")
    prompt = unicodedata.normalize("NFC", prompt).strip()
    return Case(line, prompt, label, scores, tokens, private=row.get("private") is True)


def _by_instance(row: Row, field: str, names: _Names) -> dict[str, float] | None:
    """From an object such as `scores`, or from columns such as `score:NAME`."""
    given = row.get(field)
    if not isinstance(given, dict):
        if field == "scores" and not _is_blank(given):
            raise _Fault("scores must be an object; in CSV, give each instance a column score:NAME")
        columns = ((_COLUMNS[field].fullmatch(key), value) for key, value in row.items())
        given = {column[1]: value for column, value in columns if column and names.find(column[1])}
        if not given:
            return None
    return {
        names.get(field, name): _number(field, name, value)
        for name, value in given.items()
        if not _is_blank(value)
    }


def _number(field: str, name: str, value: Any) -> float:
    text = str(value).strip()
    try:
        number = float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        number = math.nan
    if not abs(number) < 1e12 or (field == "output_tokens" and _THOUSANDS.fullmatch(text)):
        raise _Fault(f"{field}: {name} has {text[:40]!r}; write a plain number, such as 0.5")
    return number


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _check_like(case: Case, first: Case) -> None:
    if (case.expected is None) != (first.expected is None):
        raise _Fault(f"give expected in all cases or in none; line {first.line} differs")
    if (case.scores is None) != (first.scores is None):
        raise _Fault(f"give scores in all cases or in none; line {first.line} differs")

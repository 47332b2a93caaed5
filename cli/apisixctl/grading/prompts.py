"""The prompts to grade, from a cases file or from a decision log."""

from __future__ import annotations

import heapq
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from apisix_system_one.plan import Reason

from ..console import Failure
from ..evaluation.cases import MAX_CASES
from ..evaluation.rows import MAX_BYTES, read_rows
from ..traffic.records import DecisionRecord, LogReader, is_log

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

_REFERENCE_FIELDS = ("reference", "reference_answer", "reference answer", "answer")


@dataclass
class Prompt:
    text: str = field(repr=False)
    line: int
    references: tuple[str, ...] = field(default=(), repr=False)
    """Any one of them is a right answer."""
    is_private: bool = False
    rules: set[str] = field(default_factory=set)
    """Those that the log says it matched."""
    rulebooks: set[str | None] = field(default_factory=set)
    """The digests of the rules that it was logged under. None stands for unknown rules."""
    tiers: set[str] = field(default_factory=set)

    @property
    def lot(self) -> int:
        """Its place in a shuffle that is the same in every run."""
        return int.from_bytes(blake2b(self.text.encode(), digest_size=16).digest())

    def absorb(self, twin: Prompt) -> None:
        """A text that was sent twice keeps the restrictions of both times."""
        self.references = tuple(dict.fromkeys(self.references + twin.references))
        self.is_private |= twin.is_private
        self.rules |= twin.rules
        self.rulebooks |= twin.rulebooks
        self.tiers |= twin.tiers


def read_prompts(
    path: Path, own_route: str, log_route: str | None, limit: int | None
) -> tuple[list[Prompt], Counter[str]]:
    """Each text once, in the order of their lots, and a count of what was left out, by cause.

    With `limit` they are a random sample, which a larger limit contains.
    """
    left_out: Counter[str] = Counter()
    if is_log(path):
        found = _from_log(path, log_route or _route_in(path, own_route), left_out)
    elif log_route is not None:
        raise Failure(f"--log-route: {path} is no decision log")
    else:
        found = (_from_row(path, line, row) for line, row in read_rows(path))
    kept: dict[int, Prompt] = {}
    highest_first: list[int] = []
    size = 0
    for prompt in found:
        if (lot := prompt.lot) in kept:
            kept[lot].absorb(prompt)
            left_out["repeats of a prompt"] += 1
            continue
        kept[lot] = prompt
        size += len(prompt.text)
        heapq.heappush(highest_first, -lot)
        if limit is not None and len(kept) > limit:
            size -= len(kept.pop(-heapq.heappop(highest_first)).text)
            left_out["beyond --limit"] += 1
        if len(kept) > MAX_CASES or size > MAX_BYTES:
            raise Failure(
                f"{path}: has over {MAX_CASES:,} prompts or {MAX_BYTES // 2**20} MiB of them;"
                " take a sample with --limit"
            )
    if not kept:
        causes = "".join(f"\n  left out, {cause}: {count:,}" for cause, count in left_out.items())
        raise Failure(f"{path}: holds no prompts to grade{causes}")
    return [kept[lot] for lot in sorted(kept)], left_out


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _from_row(path: Path, line: int, row: dict[str, Any]) -> Prompt:
    text = row.get("prompt")
    if not isinstance(text, str) or not text.strip():
        raise Failure(f"{path}:{line}: prompt must be text, and not empty")
    given: Any = next(
        (row[name] for name in _REFERENCE_FIELDS if row.get(name) not in (None, "")), []
    )
    given = given if isinstance(given, list) else [given]
    if not all(isinstance(each, str | int | float) for each in given):
        raise Failure(f"{path}:{line}: reference must be text, a number, or a list of those")
    references = tuple(filter(None, (_clean(str(each)) for each in given)))
    is_private = str(row.get("private")).strip().lower() in ("true", "yes", "1")
    return Prompt(_clean(text), line, references, is_private, rulebooks={None})


def _route_in(path: Path, own_route: str) -> str:
    """Another route has other rules, so its prompts are taken only from a log of that one alone."""
    others: set[str] = set()
    for _, record in LogReader().read(path):
        if record.route == own_route:
            return own_route
        if len(others) < 20:
            others.add(record.route)
    if len(others) > 1:
        raise Failure(f"{path}: has routes {', '.join(sorted(others))}; choose with --log-route")
    return next(iter(others), own_route)


def _from_log(path: Path, route: str, left_out: Counter[str]) -> Iterator[Prompt]:
    reader = LogReader()
    for line, record in reader.read(path):
        if not isinstance(record, DecisionRecord):
            continue
        if cause := _why_not(record, route):
            left_out[cause] += 1
            continue
        tiers = {record.tier} if record.tier else set()
        text = _clean(record.prompt or "")
        yield Prompt(text, line, (), False, set(record.rules), {record.rules_digest}, tiers)
    if reader.skipped:
        left_out["unreadable lines"] = reader.skipped


def _why_not(record: DecisionRecord, route: str) -> str | None:
    """A client who pinned an instance may have done so to keep the text from the others."""
    causes = {
        "of another route": record.route != route,
        "private": record.private,
        "logged without --log-prompts": record.prompt is None,
        "pinned by the client": record.reason == Reason.PINNED,
        "refused by the router": not record.plan,
        "a client's own side calls": record.side_call,
        "without text": not (record.prompt or "").strip(),
    }
    return next((cause for cause, holds in causes.items() if holds), None)

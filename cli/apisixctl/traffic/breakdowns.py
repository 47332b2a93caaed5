"""Requests, tokens, spend and votes by consumer, tier, rule and day."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from .ledger import Caller
from .period import DAY, moment

if TYPE_CHECKING:
    from .records import DecisionRecord, FeedbackRecord, OutcomeRecord, Record

KINDS = ("consumers", "tiers", "rules", "days")
MAX_GROUPS = 20_000  # of each kind. Those that turn up later are summed as OTHERS

NONE = "(none)"
UNKNOWN = "(unknown)"  # the log has no decision for the request
OTHERS = "(others)"

_NAME_CHARS = 256


class Tally:
    """What became of some requests."""

    def __init__(self) -> None:
        self.requests = self.errors = self.unpriced = 0
        self.input_tokens = self.output_tokens = self.spend = 0.0
        self.cached_tokens = self.cache_write_tokens = 0.0

    def add(self, outcome: OutcomeRecord) -> None:
        spend = outcome.spend
        self.requests += 1
        self.input_tokens += outcome.input_tokens or 0
        self.output_tokens += outcome.output_tokens or 0
        self.cached_tokens += outcome.cached_tokens or 0
        self.cache_write_tokens += outcome.cache_write_tokens or 0
        self.spend += spend or 0
        if outcome.status >= 400:
            self.errors += 1
        elif spend is None:
            self.unpriced += 1

    def summary(self) -> dict[str, Any]:
        return {
            "requests": self.requests,
            "errors": self.errors,
            "input_tokens": round(self.input_tokens),
            "cached_tokens": round(self.cached_tokens),
            "cache_write_tokens": round(self.cache_write_tokens),
            "output_tokens": round(self.output_tokens),
            "spend": round(self.spend, 9),
            "unpriced": self.unpriced,
        }


class _Group(Tally):
    def __init__(self) -> None:
        super().__init__()
        self.refused = self.good = self.bad = 0

    def summary(self) -> dict[str, Any]:
        feedback = {"good": self.good, "bad": self.bad}
        return super().summary() | {"refused": self.refused, "feedback": feedback}


class Breakdowns:
    """For all routes of a log, so that the bound on groups holds for them together."""

    def __init__(self) -> None:
        self._groups: defaultdict[tuple[str, str], dict[str, _Group]] = defaultdict(dict)
        self._counts: Counter[str] = Counter()

    def add_decision(self, record: DecisionRecord) -> None:
        """A refused request has no outcome, so it is counted here."""
        if not record.plan:
            for group in self._of(record, Caller.of(record)):
                group.refused += 1

    def add_outcome(self, record: OutcomeRecord, caller: Caller | None) -> None:
        for group in self._of(record, caller):
            group.add(record)

    def add_vote(self, record: FeedbackRecord, caller: Caller) -> None:
        for group in self._of(record, caller):
            group.good += bool(record.good)
            group.bad += not record.good

    def summary(self, route: str) -> dict[str, Any]:
        """Days are in their order, and the other groups by spend."""
        found = {}
        for kind in KINDS:
            groups = sorted(self._groups[route, kind].items())
            if kind != "days":
                groups.sort(key=lambda item: (-item[1].spend, -item[1].requests))
            found[kind] = {name: group.summary() for name, group in groups}
        return found

    def _of(self, record: Record, caller: Caller | None) -> list[_Group]:
        day = UNKNOWN if record.time is None else _date(record.time // DAY)
        consumer = (caller.consumer or NONE)[:_NAME_CHARS] if caller else UNKNOWN
        tier = caller.tier or NONE if caller else UNKNOWN
        route, find = record.route, self._find
        groups = [find(route, "days", day), find(route, "consumers", consumer)]
        groups.append(find(route, "tiers", tier))
        if caller and caller.rules:
            groups += {find(route, "rules", rule) for rule in caller.rules}
        return groups

    def _find(self, route: str, kind: str, name: str) -> _Group:
        groups = self._groups[route, kind]
        if name not in groups:
            name = name if self._counts[kind] < MAX_GROUPS else OTHERS
            self._counts[kind] += 1
            groups.setdefault(name, _Group())
        return groups[name]


@lru_cache(maxsize=64)
def _date(day: float) -> str:
    return moment(day * DAY)[:10]

"""Sums over a decision log. Their size depends on the names in it, and not on its length."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from apisix_system_one.plan import FAIL_OPEN, Reason

from ..console import Failure
from .breakdowns import Breakdowns, Tally
from .ledger import Caller, Ledger
from .period import ALWAYS, Period, moment
from .records import DecisionRecord, FeedbackRecord, OutcomeRecord, Record, ShadowRecord
from .spread import Spread

MAX_NAMES = 20_000

_LED_BY_FALLBACK = FAIL_OPEN | {Reason.BELOW_THRESHOLD, Reason.NO_TEXT}
_VOTES = ("good", "bad")
_IGNORED = ("repeated", "foreign", "unknown_decision")


class _Answers(Tally):
    """With durations, for one instance or one variant."""

    def __init__(self) -> None:
        super().__init__()
        self.duration, self.first_token = Spread(), Spread()

    def add(self, outcome: OutcomeRecord) -> None:
        super().add(outcome)
        if outcome.status < 400:
            self.duration.add(outcome.duration_ms)
            if outcome.stream:
                self.first_token.add(outcome.first_byte_ms)

    def summary(self) -> dict[str, Any]:
        times = {"duration_ms": self.duration, "first_token_ms": self.first_token}
        return super().summary() | {name: each.summary() for name, each in times.items()}


class _Instance(_Answers):
    def __init__(self) -> None:
        super().__init__()
        self.first_picks = 0

    def summary(self) -> dict[str, Any]:
        answered = self.requests - self.errors
        return {"first_picks": self.first_picks, "answered": answered, **super().summary()}


class _Variant(_Answers):
    def __init__(self) -> None:
        super().__init__()
        self.reasons: Counter[str] = Counter()
        self.unplanned = 0
        self.decision = Spread()

    def summary(self) -> dict[str, Any]:
        return {
            "decisions": self.reasons.total(),
            "failed_open": sum(self.reasons[reason] for reason in FAIL_OPEN) + self.unplanned,
            "unplanned": self.unplanned,
            "reasons": dict(self.reasons.most_common()),
            "decision_ms": self.decision.summary(),
            **super().summary(),
        }


class _Shadow:
    def __init__(self) -> None:
        self.results: Counter[str] = Counter()
        self.pairs: Counter[tuple[str, str]] = Counter()

    def summary(self) -> dict[str, Any]:
        counts = {result: self.results[result] for result in ("agreed", "disagreed", "failed")}
        decided = counts["agreed"] + counts["disagreed"]
        return {
            **counts,
            "disagreement": counts["disagreed"] / decided if decided else None,
            "pairs": [
                {"served": served, "shadow": shadow, "requests": count}
                for (served, shadow), count in self.pairs.most_common(5)
            ],
        }


class _Alternative:
    """The requests that have a cost both where they went and on one other instance."""

    def __init__(self) -> None:
        self.requests = 0
        self.spend = self.baseline_spend = 0.0


class _Route:
    def __init__(self) -> None:
        self.total = Tally()
        self.instances: defaultdict[str, _Instance] = defaultdict(_Instance)
        self.variants: defaultdict[str, _Variant] = defaultdict(_Variant)
        self.shadows: defaultdict[str, _Shadow] = defaultdict(_Shadow)
        self.alternatives: defaultdict[str, _Alternative] = defaultdict(_Alternative)
        self.votes: Counter[tuple[str, str]] = Counter()
        """By variant, and good or bad."""
        self.ignored_votes: Counter[str] = Counter()
        self.fallback: str | None = None
        self._fallback_seen = False, 0.0

    def size(self) -> int:
        pairs = sum(len(each.pairs) + len(each.results) for each in self.shadows.values())
        reasons = sum(len(each.reasons) + 1 for each in self.variants.values())
        return 1 + len(self.instances) + len(self.alternatives) + pairs + reasons

    def add_decision(self, record: DecisionRecord) -> None:
        variant = self.variants[record.variant]
        variant.reasons[record.reason] += 1
        variant.decision.add(record.ms)
        if record.plan:
            self.instances[record.plan[0]].first_picks += 1
        # The latest one counts, and one that the log names counts before one that a plan shows.
        seen = record.fallback is not None, record.time or 0
        if seen >= self._fallback_seen and (name := record.fallback or _shown_fallback(record)):
            self.fallback, self._fallback_seen = name, seen

    def add_outcome(self, outcome: OutcomeRecord) -> None:
        self.total.add(outcome)
        variant = self.variants[outcome.variant]
        variant.add(outcome)
        variant.unplanned += outcome.is_unplanned
        for attempt in outcome.failed:
            instance = self.instances[attempt.instance]
            instance.requests += 1
            instance.errors += 1
        if outcome.instance is None:
            return
        self.instances[outcome.instance].add(outcome)
        if (spent := outcome.spend) is not None:
            for name, cost in outcome.costs.items():
                alternative = self.alternatives[name]
                alternative.requests += 1
                alternative.spend += spent
                alternative.baseline_spend += cost

    def add_shadow(self, record: ShadowRecord) -> None:
        shadow = self.shadows[record.variant]
        shadow.results[record.result] += 1
        if record.result == "disagreed" and record.plan:
            shadow.pairs[record.served, record.plan[0]] += 1

    def saving(self, baseline: str | None) -> dict[str, Any] | None:
        if baseline is None or baseline not in self.alternatives:
            return None
        other = self.alternatives[baseline]
        saved = other.baseline_spend - other.spend
        return {
            "baseline": baseline,
            "requests": other.requests,
            "spend": round(other.spend, 9),
            "baseline_spend": round(other.baseline_spend, 9),
            "saved": round(saved, 9),
            "share": saved / other.baseline_spend if other.baseline_spend else None,
        }

    def summary(self, baseline: str | None) -> dict[str, Any]:
        busiest = sorted(self.instances.items(), key=lambda item: (-item[1].requests, item[0]))
        priced = sorted(self.alternatives, key=lambda n: -self.alternatives[n].baseline_spend)
        feedback = {
            name: {vote: self.votes[name, vote] for vote in _VOTES} for name in self.variants
        }
        return {
            "total": self.total.summary(),
            "instances": {name: each.summary() for name, each in busiest},
            "variants": {
                name: each.summary() | {"feedback": feedback[name]}
                for name, each in sorted(self.variants.items())
            },
            "shadows": {name: each.summary() for name, each in sorted(self.shadows.items())},
            "feedback": {vote: sum(each[vote] for each in feedback.values()) for vote in _VOTES},
            "ignored_feedback": {cause: self.ignored_votes[cause] for cause in _IGNORED},
            "fallback": self.fallback,
            "saving": self.saving(baseline or next(iter(priced), None)),
            "saving_against_fallback": self.saving(self.fallback),
            "savings": [self.saving(name) for name in priced],
        }


def _shown_fallback(record: DecisionRecord) -> str | None:
    """Older logs do not name the fallback, but it leads a plan that has no pick.

    That does not hold if it was dropped. The plan then takes in all reserves.
    """
    is_telling = record.reason in _LED_BY_FALLBACK and (record.reserves or not record.dropped)
    return record.plan[0] if is_telling and record.plan else None


class Sums:
    """A line counts if its own time is in the period. Its decision may be from outside it."""

    def __init__(self, period: Period = ALWAYS) -> None:
        self.routes: defaultdict[str, _Route] = defaultdict(_Route)
        self._period = period
        self._ledger = Ledger()
        self._breakdowns = Breakdowns()
        self._first, self._last = float("inf"), 0.0
        self._added = 0

    def add(self, record: Record) -> None:
        if isinstance(record, DecisionRecord):
            self._ledger.add_decision(record)
        if not self._period.holds(record.time):
            return
        route = self.routes[record.route]
        if record.time:
            self._first, self._last = min(self._first, record.time), max(self._last, record.time)
        if isinstance(record, DecisionRecord):
            route.add_decision(record)
            self._breakdowns.add_decision(record)
        elif isinstance(record, OutcomeRecord):
            route.add_outcome(record)
            if (caller := self._ledger.add_outcome(record)) or record.id is None:
                self._breakdowns.add_outcome(record, caller)
        elif isinstance(record, ShadowRecord):
            route.add_shadow(record)
        else:
            self._ledger.add_vote(record)
        self._added += 1
        if self._added % 4096 == 0 and sum(r.size() for r in self.routes.values()) > MAX_NAMES:
            raise Failure(
                f"the log names over {MAX_NAMES:,} routes, instances and variants;"
                " choose one route with --route"
            )

    def _add_vote(self, vote: FeedbackRecord, times: int, caller: Caller | None) -> None:
        route = self.routes[vote.route]
        if caller is None:
            route.ignored_votes["unknown_decision"] += times
        elif caller.consumer != (vote.consumer or None):
            route.ignored_votes["foreign"] += times
        else:
            route.ignored_votes["repeated"] += times - 1
            route.variants.setdefault(caller.variant, _Variant())
            route.votes[caller.variant, vote.vote] += 1
            self._breakdowns.add_vote(vote, caller)

    def summary(self, baseline: str | None) -> dict[str, Any]:
        for record, times, caller in self._ledger.settle():
            if isinstance(record, OutcomeRecord):
                self._breakdowns.add_outcome(record, caller)
            else:
                self._add_vote(record, times, caller)
        first, last = (moment(time) if self._last else None for time in (self._first, self._last))
        routes = {
            name: route.summary(baseline) | self._breakdowns.summary(name)
            for name, route in sorted(self.routes.items())
        }
        return {"from": first, "to": last, "routes": routes}

    def close(self) -> None:
        self._ledger.close()

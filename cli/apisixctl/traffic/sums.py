"""Sums over a decision log. Their size follows its routes and instances, not its length."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict
from datetime import UTC, datetime
from typing import Any

from apisix_system_one.plan import FAIL_OPEN

from ..console import Failure
from .records import DecisionRecord, FeedbackRecord, OutcomeRecord, Record, ShadowRecord
from .spread import Spread

MAX_NAMES = 20_000
RECENT_DECISIONS = 50_000  # that feedback is traced back to, for their variant


class _Answers:
    """What became of requests, for one instance or one variant."""

    def __init__(self) -> None:
        self.requests = self.errors = self.unpriced = 0
        self.input_tokens = self.output_tokens = self.spend = 0.0
        self.duration, self.first_token = Spread(), Spread()

    def add(self, outcome: OutcomeRecord) -> None:
        self.requests += 1
        self.input_tokens += outcome.input_tokens or 0
        self.output_tokens += outcome.output_tokens or 0
        cost = outcome.costs.get(outcome.instance or "")
        self.spend += cost or 0
        if outcome.status >= 400:
            self.errors += 1
            return
        self.unpriced += cost is None
        self.duration.add(outcome.duration_ms)
        if outcome.stream:
            self.first_token.add(outcome.first_byte_ms)

    def summary(self) -> dict[str, Any]:
        return {
            "requests": self.requests,
            "errors": self.errors,
            "duration_ms": self.duration.summary(),
            "first_token_ms": self.first_token.summary(),
            "input_tokens": round(self.input_tokens),
            "output_tokens": round(self.output_tokens),
            "spend": round(self.spend, 9),
            "unpriced": self.unpriced,
        }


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
        self.feedback: Counter[str] = Counter()
        self.decision = Spread()

    def summary(self) -> dict[str, Any]:
        return {
            "decisions": self.reasons.total(),
            "failed_open": sum(self.reasons[reason] for reason in FAIL_OPEN),
            "reasons": dict(self.reasons.most_common()),
            "decision_ms": self.decision.summary(),
            "feedback": {kind: self.feedback[kind] for kind in ("good", "bad")},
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
        self.instances: defaultdict[str, _Instance] = defaultdict(_Instance)
        self.variants: defaultdict[str, _Variant] = defaultdict(_Variant)
        self.shadows: defaultdict[str, _Shadow] = defaultdict(_Shadow)
        self.alternatives: defaultdict[str, _Alternative] = defaultdict(_Alternative)
        self.feedback: Counter[str] = Counter()

    def size(self) -> int:
        pairs = sum(len(each.pairs) + len(each.results) for each in self.shadows.values())
        reasons = sum(len(each.reasons) + 1 for each in self.variants.values())
        return 1 + len(self.instances) + len(self.alternatives) + pairs + reasons

    def add_outcome(self, outcome: OutcomeRecord) -> None:
        self.variants[outcome.variant].add(outcome)
        for attempt in outcome.failed:
            instance = self.instances[attempt.instance]
            instance.requests += 1
            instance.errors += 1
        if outcome.instance is None:
            return
        self.instances[outcome.instance].add(outcome)
        if (spent := outcome.costs.get(outcome.instance)) is not None:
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
        known = self.alternatives
        baseline = baseline or max(known, key=lambda n: known[n].baseline_spend, default=None)
        if baseline is None or baseline not in known:
            return None
        other = known[baseline]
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
        return {
            "instances": {name: each.summary() for name, each in busiest},
            "variants": {name: each.summary() for name, each in sorted(self.variants.items())},
            "shadows": {name: each.summary() for name, each in sorted(self.shadows.items())},
            "feedback": {kind: self.feedback[kind] for kind in ("good", "bad")},
            "saving": self.saving(baseline),
        }


class Sums:
    def __init__(self) -> None:
        self.routes: defaultdict[str, _Route] = defaultdict(_Route)
        self._recent: OrderedDict[str | None, _Variant] = OrderedDict()
        self._first, self._last = float("inf"), 0.0
        self._added = 0

    def add(self, record: Record) -> None:
        route = self.routes[record.route]
        if record.time:
            self._first, self._last = min(self._first, record.time), max(self._last, record.time)
        if isinstance(record, DecisionRecord):
            self._add_decision(route, record)
        elif isinstance(record, OutcomeRecord):
            route.add_outcome(record)
        elif isinstance(record, ShadowRecord):
            route.add_shadow(record)
        else:
            self._add_feedback(route, record)
        self._added += 1
        if self._added % 4096 == 0 and sum(r.size() for r in self.routes.values()) > MAX_NAMES:
            raise Failure(
                f"the log names over {MAX_NAMES:,} routes, instances and variants;"
                " choose one route with --route"
            )

    def _add_decision(self, route: _Route, record: DecisionRecord) -> None:
        variant = self._recent[record.id] = route.variants[record.variant]
        if len(self._recent) > RECENT_DECISIONS:
            self._recent.popitem(last=False)
        variant.reasons[record.reason] += 1
        variant.decision.add(record.ms)
        if record.plan:
            route.instances[record.plan[0]].first_picks += 1

    def _add_feedback(self, route: _Route, record: FeedbackRecord) -> None:
        kind = "good" if record.good else "bad"
        route.feedback[kind] += 1
        if (variant := self._recent.get(record.id)) is not None:
            variant.feedback[kind] += 1

    def summary(self, baseline: str | None) -> dict[str, Any]:
        first, last = (
            datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds") if self._last else None
            for time in (self._first, self._last)
        )
        routes = {name: route.summary(baseline) for name, route in sorted(self.routes.items())}
        return {"from": first, "to": last, "routes": routes}

"""`report --id`: what happened to one request, from its lines in the log."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from ..console import Failure
from ..evaluation.tables import facts, line
from .layout import money
from .period import moment
from .records import DecisionRecord, FeedbackRecord, OutcomeRecord, Record, ShadowRecord

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

MOST_LINES = 100  # of each type; of votes, the most voters

Fact = tuple[str, str]


class Story:
    def __init__(self, id: str, records: Iterable[Record]) -> None:
        self.id = id
        self.decision: DecisionRecord | None = None
        self.outcome: OutcomeRecord | None = None
        self.shadows: list[ShadowRecord] = []
        self.vote: FeedbackRecord | None = None
        """The one that counts."""
        self.ignored_votes = 0
        votes: dict[tuple[str, str | None], FeedbackRecord] = {}
        for record in records:
            if record.id != id:
                continue
            if isinstance(record, DecisionRecord):
                self.decision = record
            elif isinstance(record, OutcomeRecord):
                self.outcome = record
            elif isinstance(record, ShadowRecord):
                self.shadows += [record][: MOST_LINES - len(self.shadows)]
            else:
                self._add_vote(record, votes)
        if not (self.decision or self.outcome or self.shadows):
            raise Failure(
                f"--id: the log has no request {id[:100]!r}."
                " An id is the value of the header X-AI-System-One-Decision-Id"
            )
        self.vote = votes.get(self._owner()) if self.decision else None
        self.ignored_votes -= self.vote is not None

    def _owner(self) -> tuple[str, str | None]:
        return (self.decision.route, self.decision.consumer or None) if self.decision else ("", "")

    def _add_vote(
        self, vote: FeedbackRecord, votes: dict[tuple[str, str | None], FeedbackRecord]
    ) -> None:
        self.ignored_votes += 1
        voter = vote.route, vote.consumer or None
        has_room = voter in votes or len(votes) < MOST_LINES or voter == self._owner()
        if has_room and (vote.time or 0) >= (votes.get(voter, vote).time or 0):
            votes[voter] = vote

    def as_json(self) -> dict[str, Any]:
        parts = {"decision": self.decision, "shadows": self.shadows, "outcome": self.outcome}
        feedback = {"feedback": self.vote, "ignored_feedback": self.ignored_votes}
        found: dict[str, Any] = msgspec.to_builtins({"id": self.id, **parts, **feedback})
        return found

    def show(self) -> None:
        missing = "is not in this log"
        asked = _decision(self.decision) if self.decision else [("Decision", missing)]
        rows = [("Request", self.id), *asked]
        rows += (("Shadow", _shadow(shadow)) for shadow in self.shadows)
        if self.outcome:
            rows += _outcome(self.outcome, self.decision.fallback if self.decision else None)
        elif self.decision and not self.decision.plan:
            rows.append(("Outcome", "refused, so no instance was called"))
        else:
            rows.append(("Outcome", missing))
        if self.vote:
            belongs = f"; it belonged to {self.vote.instance}" if self.vote.instance else ""
            rows.append(("Feedback", self.vote.vote + belongs))
        facts(rows)
        if self.ignored_votes:
            line(f"Votes that were replaced, or came from another consumer: {self.ignored_votes:,}")


def _decision(decision: DecisionRecord) -> Iterator[Fact]:
    ranker = " ".join(filter(None, [decision.ranker, decision.model]))
    best = islice(decision.probabilities.items(), 8)
    prompt = "private, so it was not logged" if decision.private else decision.prompt
    rows = {
        "Time": decision.time and moment(decision.time, "milliseconds"),
        "Route": f"{decision.route}, variant {decision.variant}",
        "Consumer": decision.consumer,
        "Tier": decision.tier,
        "Protocol": decision.protocol,
        "Prompt": prompt,
        "Side call": decision.side_call and "a client's own request, such as for a title",
        "Rules": ", ".join(decision.rules),
        "Dropped": "\n".join(f"{name} {cause}" for name, cause in decision.dropped.items()),
        "Ranker": ranker and ranker + ", from the cache" * decision.cached,
        "Ranking": ", ".join(f"{name} {probability:.3f}" for name, probability in best),
        "Reason": f"{decision.reason}, decided in {decision.ms:,.1f} ms",
        "Plan": ", then ".join(decision.plan),
        "Reserves": ", ".join(decision.reserves),
    }
    return ((label, str(value)) for label, value in rows.items() if value)


def _shadow(shadow: ShadowRecord) -> str:
    would = f"; it would have begun with {shadow.plan[0]}" if shadow.plan else ""
    return f"{shadow.variant} {shadow.result}{would * (shadow.result == 'disagreed')}"


def _outcome(outcome: OutcomeRecord, fallback: str | None) -> Iterator[Fact]:
    for number, attempt in enumerate(outcome.failed, 1):
        yield f"Attempt {number}", f"{attempt.instance} failed with {attempt.status}"
    verb = "answered" if outcome.status < 400 else "failed"
    took = "" if outcome.duration_ms is None else f" after {outcome.duration_ms:,.0f} ms"
    if outcome.stream and outcome.first_byte_ms is not None:
        took += f", as a stream that began after {outcome.first_byte_ms:,.0f} ms"
    yield "Outcome", f"{outcome.instance or 'the gateway'} {verb} with {outcome.status}{took}"
    if outcome.response_id:
        yield "Response", outcome.response_id
    tokens = {
        "input": outcome.input_tokens,
        "of them read from the cache": outcome.cached_tokens or None,
        "of them written to the cache": outcome.cache_write_tokens or None,
        "output": outcome.output_tokens,
    }
    if counted := [f"{count:,.0f} {kind}" for kind, count in tokens.items() if count is not None]:
        yield "Tokens", ", ".join(counted)
    if outcome.spend is not None:
        yield "Cost", money(outcome.spend)
    if others := [
        f"{name}{' (the fallback)' * (name == fallback)} {money(cost)}"
        for name, cost in outcome.costs.items()
        if name != outcome.instance
    ]:
        yield "Elsewhere", ", ".join(others)

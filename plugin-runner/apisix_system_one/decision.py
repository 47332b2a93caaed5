"""A plan with all that led to it, and the ticket that ties its outcome back to it."""

from __future__ import annotations

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from .conversation import Conversation
from .policy.rules import NO_VERDICT, Verdict
from .policy.variants import DEFAULT

if TYPE_CHECKING:
    from .plan import Plan
    from .policy.step import Record, Situation
    from .rankers.base import RankerError, Ranking


class Decision(msgspec.Struct):
    plan: Plan
    conversation: Conversation = msgspec.field(default_factory=Conversation)
    """`conversation.text` is what was, or would have been, ranked."""
    variant: str = DEFAULT
    tier: str | None = None
    dropped: dict[str, str] = msgspec.field(default_factory=dict)
    """Why each instance that is in neither the list nor the reserves is not."""
    situation: Situation | None = None
    """None for a refusal."""
    ranking: Ranking | None = None
    error: RankerError | None = None
    """Why there is no ranking, if one was asked for."""
    ms: float = 0
    turn_key: str = ""
    """Where the pick is remembered; empty if nothing identifies the turn."""
    session_key: str = ""
    """Where it is remembered for `affinity`; empty if that does not apply."""
    verdict: Verdict = NO_VERDICT
    records: list[Record] = msgspec.field(default_factory=list)
    """What each step did, in order. They are written only for a decision that is explained."""

    @property
    def steps(self) -> list[str]:
        """A sentence for each policy step that took part."""
        return [*map(str, self.records)]

    @property
    def rules(self) -> list[str]:
        """The names of the rules that matched."""
        return self.verdict.names


class Notes(msgspec.Struct, array_like=True, frozen=True, omit_defaults=True):
    """What only some outcomes need of their decision."""

    is_responses: bool = False
    session_key: str = ""
    state_keys: tuple[str, ...] = ()
    """Of the state that the request named, which the instance that answers then holds."""
    holders: tuple[str, ...] = ()
    foreign: str = ""
    """For `Pick.foreign`, if a holder answers."""
    seal: str = ""
    """For `Pick.foreign`, if another instance does."""
    matched: tuple[str, ...] = ()
    cleared: tuple[str, ...] = ()
    made: float = 0
    """When the plan was made, if an instance has been failing."""


NO_NOTES = Notes()
_read_notes = msgspec.msgpack.Decoder(Notes).decode


class Ticket(NamedTuple):
    """All that an outcome needs of its decision, since another process may receive it."""

    id: str
    scope: str
    """Stands for the route and the consumer."""
    turn_key: str
    first: int
    """The first pick's place in the file; -1 for none."""
    variant: int
    """The variant's place in the file, from 1; 0 for the route's own policy."""
    notes: Notes = NO_NOTES

    def __str__(self) -> str:
        text = f"{self.id}.{self.scope}.{self.turn_key}.{self.first}.{self.variant}"
        if self.notes is NO_NOTES:
            return text
        return f"{text}.{urlsafe_b64encode(msgspec.msgpack.encode(self.notes)).decode()}"

    @classmethod
    def parse(cls, text: str) -> Ticket:
        """A request that was routed without the router has no ticket, and gets a blank one."""
        try:
            id, scope, turn_key, first, variant, *more = text.split(".")
            notes = _read_notes(urlsafe_b64decode(more[0])) if more else NO_NOTES
            return cls(id, scope, turn_key, int(first), int(variant), notes)
        except (ValueError, msgspec.DecodeError):
            return cls("", "", "", -1, 0)

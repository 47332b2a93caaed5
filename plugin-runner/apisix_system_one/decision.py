"""A plan with all that led to it, and the ticket that ties its outcome back to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from .conversation import Conversation
from .policy.variants import DEFAULT

if TYPE_CHECKING:
    from .plan import Plan
    from .policy.planner import Situation
    from .rankers.base import RankerError, Ranking


@dataclass(slots=True)
class Decision:
    plan: Plan
    conversation: Conversation = field(default_factory=Conversation)
    """`conversation.text` is what was, or would have been, ranked."""
    variant: str = DEFAULT
    tier: str | None = None
    dropped: dict[str, str] = field(default_factory=dict)
    """Why each instance that is in neither the list nor the reserves is not."""
    situation: Situation | None = None
    """None for a refusal."""
    ranking: Ranking | None = None
    error: RankerError | None = None
    """Why there is no ranking, if one was asked for."""
    ms: float = 0
    turn_key: str = ""
    """Where the pick is remembered; empty if nothing identifies the turn."""

    @property
    def steps(self) -> list[str]:
        """A sentence for each policy step that took part."""
        return self.situation.steps if self.situation else []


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

    def __str__(self) -> str:
        return f"{self.id}.{self.scope}.{self.turn_key}.{self.first}.{self.variant}"

    @classmethod
    def parse(cls, text: str) -> Ticket:
        """A request that was routed without the router has no ticket, and gets a blank one."""
        try:
            id, scope, turn_key, first, variant = text.split(".")
            return cls(id, scope, turn_key, int(first), int(variant))
        except ValueError:
            return cls("", "", "", -1, 0)

"""What the router remembers of a conversation, in the form in which the policy steps read it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Pick(NamedTuple):
    instances: tuple[str, ...]
    """The plan's list, with the instance that answered first."""
    spill: bool
    variant: str
    foreign: str = ""
    """The last sealed block that the first instance cannot read; see `Plan.foreign`."""
    others: tuple[str, ...] = ()
    """Instances that answered the very same words before, perhaps in another conversation."""
    matched: tuple[str, ...] = ()
    """Digests of the restricting rules that the conversation has matched."""
    cleared: tuple[str, ...] = ()
    """Digests of the patterns that are known to be nowhere in its text."""


@dataclass(slots=True)
class Past:
    owner: Pick | None = None
    """Of the response, or the other state, that the request names by id."""
    turn: Pick | None = None
    """Of the turn whose tool results the request brings."""
    earlier: Pick | None = None
    """Of the human turn before this one."""
    session: Pick | None = None
    """Of the session's last request, on a route with `affinity`."""
    matched: frozenset[str] = frozenset()
    cleared: frozenset[str] = frozenset()
    is_small_talk: bool = False
    """All earlier human turns were greetings."""
    is_anothers: bool = False
    """The request names state that another consumer made."""
    is_forgotten: bool = False
    """The request names history that is at a provider, and of which nothing is known."""

    @property
    def latest(self) -> Pick | None:
        """The best evidence of which instance has served the conversation until now."""
        return self.owner or self.turn or self.earlier or self.session


NO_PAST = Past()

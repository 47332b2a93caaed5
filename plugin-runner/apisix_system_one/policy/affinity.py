"""A session stays on its instance, and so keeps its prompt cache."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..plan import Reason
from .step import Lead, Situation, Step

if TYPE_CHECKING:
    from ..conversation import Conversation
    from ..route.options import Options


def has_affinity(options: Options, conversation: Conversation) -> bool:
    """Whether the request follows its session's instance, and sets it."""
    if options.affinity == "turn" or conversation.is_side_call:
        return False
    return options.affinity == "conversation" or conversation.is_agent


class Affinity(Step):
    name = "affinity"

    def is_on(self) -> bool:
        return self.options.affinity != "turn"

    def lead(self, at: Situation) -> Lead | None:
        held = at.past.session
        if held is None or held.instances[0] not in at.candidates:
            return None
        self.record(at, f"the session is on {held.instances[0]}")
        return Lead(Reason.AFFINITY, [*held.instances, self.conf.fallback], spill=True)

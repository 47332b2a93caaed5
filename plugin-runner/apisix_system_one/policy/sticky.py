"""From a tool's result until the next human turn, the same instance goes on answering."""

from __future__ import annotations

from ..plan import Reason
from .step import Lead, Situation, Step


class Sticky(Step):
    name = "sticky"

    def lead(self, at: Situation) -> Lead | None:
        held = at.past.turn
        if held is None or held.instances[0] not in at.candidates:
            return None
        self.record(at, f"{held.instances[0]} has answered this turn so far")
        return Lead(Reason.STICKY, held.instances, held.spill)

"""An instance that keeps failing stands last, until one request at a time probes it."""

from __future__ import annotations

from .step import Draft, Situation, Step


class Cooldown(Step):
    name = "cooldown"

    def is_on(self) -> bool:
        return self.options.cooldown > 0

    def order(self, draft: Draft, at: Situation) -> None:
        if at.health is None or not at.health.has_failures:
            return
        last, first = at.health.failing(at.scope), draft.listed[0]
        if last.get(first) or (draft.lead is not None and draft.lead.must_stay):
            last.pop(first, None)
        if moved := [name for name in draft.listed if name in last]:
            self.record(at, f"{', '.join(moved)} failed again and again, and stands last")
        if len(moved) == len(draft.listed):
            draft.listed += draft.reserves()
        draft.listed.sort(key=last.__contains__)
        draft.rest = sorted(draft.rest, key=last.__contains__)

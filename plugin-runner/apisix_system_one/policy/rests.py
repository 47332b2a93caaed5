"""An instance that answered 429 gets no request until its Retry-After has passed."""

from __future__ import annotations

import math

from ..plan import Reply
from .step import Draft, Refusal, Situation, Step


class Rests(Step):
    name = "rest"

    def order(self, draft: Draft, at: Situation) -> None:
        if at.health is None or not (resting := at.health.resting()):
            return
        seconds = {name: resting[name] for name in draft.rest if name in resting}
        if not seconds:
            return
        self.record(at, f"{', '.join(seconds)} answered 429, and is left out")
        at.dropped |= dict.fromkeys(seconds, "rests after a 429")
        draft.rest = [name for name in draft.rest if name not in seconds]
        draft.listed = [name for name in draft.listed if name not in seconds] or [*draft.rest]
        if not draft.listed:
            reply = Reply.error(429, "rate_limit_exceeded", "Every instance is rate limited.")
            raise Refusal(reply, {"Retry-After": str(math.ceil(min(seconds.values())))})

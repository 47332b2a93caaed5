"""Drops the instances that cannot take the request, or on which it would cost too much."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from ..plan import Reply
from .eligibility import objection, takes_anything
from .step import Refusal, Situation, Step

if TYPE_CHECKING:
    from ..rankers.grouping import Grouping
    from ..route.router_conf import RouterConf


class Capabilities(Step):
    name = "capabilities"

    def __init__(self, conf: RouterConf, grouping: Grouping) -> None:
        super().__init__(conf, grouping)
        self._doubtful = lru_cache(256)(
            lambda protocol, max_cost: [
                each for each in conf.instances if not takes_anything(each, protocol, max_cost)
            ]
        )

    def narrow(self, at: Situation) -> None:
        max_cost = at.terms.max_cost if at.terms else None
        if max_cost is not None and at.explains:
            size = f"about {at.conversation.input_tokens} input tokens"
            self.record(at, f"max_cost is {max_cost:g}, for a request of {size}")
        objections = {
            each.name: why
            for each in self._doubtful(at.protocol, max_cost)
            if each.name in at.candidates
            and (why := objection(each, at.conversation, at.protocol, max_cost))
        }
        if not objections:
            return
        at.drop(objections)
        self.record(at, f"dropped {', '.join(objections)}")
        if not at.candidates:
            reasons = "; ".join(f"{name}: {why}" for name, why in objections.items())
            rules = ", ".join(repr(rule.name) for rule in at.verdict.rules if rule.only)
            which = f" that rule {rules} allows" if rules else ""
            message = f"No instance{which} can take this request. {reasons}."
            raise Refusal(Reply.error(400, "no_capable_instance", message))

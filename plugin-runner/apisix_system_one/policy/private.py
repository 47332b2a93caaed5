"""Private text may go to no remote ranker. Without a local one, the rule's order holds."""

from __future__ import annotations

from ..plan import Reason
from ..rankers.table import has_local_model
from .step import Lead, Situation, Step


class Private(Step):
    name = "rule"

    def is_on(self) -> bool:
        is_used = any(rule.private for rule in self.options.rules)
        return is_used and not has_local_model(self.options)

    def lead(self, at: Situation) -> Lead | None:
        if not at.verdict.private:
            return None
        orders = (rule.only for rule in at.verdict.rules if rule.only)
        names = next(orders, [self.conf.fallback, *at.candidates])
        self.record(at, "the text is private and no local model can rank it, so nothing does")
        return Lead(Reason.RULE, names)

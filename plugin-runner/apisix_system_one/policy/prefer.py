"""The first matching rule whose `prefer` is allowed leads the plan, with no ranking."""

from __future__ import annotations

from ..plan import Reason
from .step import Lead, Situation, Step


class Prefer(Step):
    name = "rule"

    def is_on(self) -> bool:
        return any(rule.prefer for rule in self.options.rules)

    def lead(self, at: Situation) -> Lead | None:
        for rule in at.verdict.rules:
            if rule.prefer is None:
                continue
            option = self.option_of[rule.prefer]
            names = [name for name in at.candidates if self.option_of[name] == option]
            if names:
                names.sort(key=lambda name: name != rule.prefer)
                self.record(at, f"{rule.name} matches, and prefers {rule.prefer}")
                return Lead(Reason.RULE, [*names, self.conf.fallback], spill=True)
            self.record(at, f"{rule.name} matches, but {rule.prefer} was dropped")
        return None

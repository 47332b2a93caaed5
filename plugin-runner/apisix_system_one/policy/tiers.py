"""A caller may use only the instances of its tier."""

from __future__ import annotations

from .step import Situation, Step


class Tiers(Step):
    name = "tier"

    def is_on(self) -> bool:
        return bool(self.options.tiers)

    def narrow(self, at: Situation) -> None:
        assert at.terms is not None and at.terms.tier is not None  # noqa: PT018
        tier = at.terms.tier
        allowed = self.options.tiers[tier].instances
        at.drop({name: f"is not in tier {tier}" for name in at.candidates if name not in allowed})
        if at.explains:
            note = " (the default)" if tier == self.options.default_tier else ""
            self.record(at, f"{tier}{note} may use {', '.join(at.candidates)}")

"""Puts all of an option's replicas where its first one stands, in an order drawn by weight."""

from __future__ import annotations

from .draw import draw
from .step import Draft, Situation, Step


class Replicas(Step):
    name = "replicas"

    def is_on(self) -> bool:
        return len(set(self.option_of.values())) < len(self.option_of)

    def order(self, draft: Draft, at: Situation) -> None:
        if draft.lead is not None:
            return
        weights: dict[str, dict[str, float]] = {}
        for name, instance in at.candidates.items():
            weights.setdefault(self.option_of[name], {})[name] = instance.weight
        spread: list[str] = []
        for option in dict.fromkeys(self.option_of[name] for name in draft.listed):
            if len(weights[option]) == 1:
                spread += weights[option]
            else:
                drawn = draw(weights[option], at.seed, "replica")
                self.record(at, f"drew the order {', '.join(drawn)}")
                spread += drawn
        draft.listed = spread

"""Orders the picks by their probability less a share for their cost."""

from __future__ import annotations

from .cost import discounted, estimated_cost
from .step import Draft, Situation, Step


class CostPreference(Step):
    name = "cost"

    def is_on(self) -> bool:
        return self.options.quality is None and any(each.price for each in self.conf.instances)

    def pick(self, draft: Draft, at: Situation) -> None:
        if not (at.cost_preference and draft.listed):
            return
        costs = {n: estimated_cost(at.candidates[n], at.conversation) for n in draft.listed}
        scores = draft.scores = discounted(draft.probabilities, costs, at.cost_preference)
        if at.explains:
            weighed = (f"{name} {scores[name]:.3f} (cost {costs[name]:.3g})" for name in costs)
            self.record(at, f"probability less the cost preference is {', '.join(weighed)}")
        draft.listed.sort(key=scores.__getitem__, reverse=True)

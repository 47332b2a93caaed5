"""Draws the first pick among the best few options."""

from __future__ import annotations

from .draw import draw
from .step import Draft, Situation, Step


class TopK(Step):
    name = "top_k"

    def is_on(self) -> bool:
        return self.options.top_k > 1 and self.options.quality is None

    def pick(self, draft: Draft, at: Situation) -> None:
        options: dict[str, list[str]] = {}
        for name in draft.listed:
            options.setdefault(self.option_of[name], []).append(name)
        weights = {
            option: draft.scores[names[0]] * max(at.candidates[name].weight for name in names)
            for option, names in list(options.items())[: self.options.top_k]
        }
        if weights:
            drawn = draw(weights, at.seed, "top_k")[0]
            self.record(at, f"drew {drawn} among {', '.join(weights)}")
            draft.listed = options[drawn] + draft.listed

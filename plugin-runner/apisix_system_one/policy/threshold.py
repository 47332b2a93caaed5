"""The picks are the candidates that reach their threshold, best first."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .step import Draft, Situation, Step

if TYPE_CHECKING:
    from ..rankers.grouping import Grouping
    from ..route.router_conf import RouterConf


def thresholds(conf: RouterConf) -> dict[str, float]:
    usual = conf.system_one_opts.threshold
    return {i.name: usual if i.threshold is None else i.threshold for i in conf.instances}


class Threshold(Step):
    name = "threshold"

    def __init__(self, conf: RouterConf, grouping: Grouping) -> None:
        super().__init__(conf, grouping)
        self._least = thresholds(conf)
        self._lowest = min(self._least.values())

    def is_on(self) -> bool:
        return self.options.quality is None

    def pick(self, draft: Draft, at: Situation) -> None:
        chance, least, for_retry = draft.probabilities, self._least, self.options.retry_threshold
        draft.listed = []
        for name in draft.rest:
            if chance[name] >= least[name]:
                draft.listed.append(name)
            elif chance[name] < self._lowest:
                break  # they come best first
        if draft.listed and for_retry is not None:
            draft.retries = [name for name in draft.rest if chance[name] >= for_retry]
        if at.explains:
            self._explain(draft, at)

    def _explain(self, draft: Draft, at: Situation) -> None:
        for name in draft.rest:
            if (own := at.candidates[name].threshold) is not None:
                verdict = "reaches" if name in draft.listed else "misses"
                self.record(at, f"{name} {verdict} its own of {own:g}")
        if self.options.threshold:
            reached = [name for name in draft.listed if at.candidates[name].threshold is None]
            self.record(
                at, f"{self.options.threshold:g} is reached by {', '.join(reached) or 'none'}"
            )
        if draft.retries:
            least = self.options.retry_threshold
            self.record(at, f"behind a pick, retry_threshold {least:g} is enough for a retry")

"""After the picks come the instances that are good enough for a retry, and then the fallback."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .step import Draft, Situation, Step

if TYPE_CHECKING:
    from ..rankers.grouping import Grouping
    from ..route.router_conf import RouterConf


class Fallback(Step):
    name = "fallback"

    def __init__(self, conf: RouterConf, grouping: Grouping) -> None:
        super().__init__(conf, grouping)
        option = self.option_of[conf.fallback]
        self._with_replicas = [name for name, each in self.option_of.items() if each == option]

    def order(self, draft: Draft, at: Situation) -> None:
        if draft.lead is not None:
            return
        fallbacks = filter(at.candidates.__contains__, self._with_replicas)
        draft.listed = [*dict.fromkeys((*draft.listed, *draft.retries, *fallbacks))]
        if not draft.listed:
            draft.listed = [*draft.rest]
            self.record(at, f"{self.conf.fallback} was dropped, so the others take its prompts")

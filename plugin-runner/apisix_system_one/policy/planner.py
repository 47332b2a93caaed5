"""Runs the policy's steps for one route, from the candidates to a list and its reserves.

Only `narrow` decides which instances are candidates. All else reorders them, so whatever was
dropped for a tier, a rule or a capability stays dropped.
"""

from __future__ import annotations

from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from ..plan import Reason
from .step import Draft, Lead, Situation, Step
from .steps import STEPS
from .threshold import thresholds

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from ..rankers.base import Ranking
    from ..rankers.grouping import Grouping
    from ..route.router_conf import RouterConf

__all__ = ["Order", "Planner", "Situation"]


class Order(NamedTuple):
    instances: tuple[str, ...]
    reserves: tuple[str, ...]


class Planner:
    """All methods but `by_instance` can raise Refusal."""

    def __init__(self, conf: RouterConf, grouping: Grouping) -> None:
        steps = [step for kind in STEPS if (step := kind(conf, grouping)).is_on()]

        def hooks(name: str) -> list[Any]:
            idle = getattr(Step, name)
            return [getattr(step, name) for step in steps if getattr(type(step), name) is not idle]

        self._narrowing, self._leading = hooks("narrow"), hooks("lead")
        self._picking, self._ordering = hooks("pick"), hooks("order")
        self._option_of = grouping.option_of
        self._thresholds = thresholds(conf)
        names = [each.name for each in conf.instances]
        self._tie_order = sorted(names, key=lambda name: name != conf.fallback)
        self._tied_options = [self._option_of[name] for name in self._tie_order]

    def narrow(self, at: Situation) -> None:
        for step in self._narrowing:
            step(at)

    def lead(self, at: Situation) -> Lead | None:
        """How the plan begins, if that is settled without a ranking."""
        for step in self._leading:
            lead: Lead | None = step(at)
            if lead is not None:
                return lead
        return None

    def by_instance(self, by_option: Mapping[str, float]) -> dict[str, float]:
        """Each instance's probability, best first. Replicas each have their option's."""
        pairs = zip(
            self._tie_order, map(by_option.get, self._tied_options, repeat(0.0)), strict=True
        )
        return dict(sorted(pairs, key=itemgetter(1), reverse=True))

    def ranked(
        self, probabilities: Mapping[str, float], at: Situation, ranking: Ranking | None = None
    ) -> tuple[Order, bool]:
        """The order for the result of `by_instance`, and whether any reached its threshold."""
        best_first = list(filter(at.candidates.__contains__, probabilities))
        draft = Draft([], best_first, probabilities, ranking, scores=probabilities)
        for step in self._picking:
            step(draft, at)
        has_picks = bool(draft.listed)
        return self._finish(draft, at), has_picks

    def lost_its_best(self, probabilities: Mapping[str, float], at: Situation) -> bool:
        """Whether the best instance would have reached its threshold, had it not been dropped."""
        best = next(iter(probabilities))
        return best not in at.candidates and probabilities[best] >= self._thresholds[best]

    def unranked(self, at: Situation) -> Order:
        return self._finish(Draft([], at.candidates), at)

    def led(self, lead: Lead, at: Situation) -> Order:
        listed = [name for name in dict.fromkeys(lead.names) if name in at.candidates]
        option = self._option_of[listed[0]]
        rest = [name for name in self._tie_order if name in at.candidates]
        rest.sort(key=lambda name: self._option_of[name] != option)
        return self._finish(Draft(listed, rest, lead=lead), at)

    def held(self, names: Sequence[str], at: Situation) -> Order:
        """An order that is settled already, by the client or by an earlier plan."""
        return self.led(Lead(Reason.STICKY, names), at)

    def _finish(self, draft: Draft, at: Situation) -> Order:
        for step in self._ordering:
            step(draft, at)
        return Order((*draft.listed,), (*draft.reserves(),))

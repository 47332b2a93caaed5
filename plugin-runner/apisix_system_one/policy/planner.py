"""From a ranking to a list and its reserves: thresholds, cost, top-K, replicas, latency.

The planner only ever reorders the candidates that it is given, so whatever was dropped for a
tier or a capability stays dropped.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import filterfalse, repeat
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from .cost import discounted, estimated_cost
from .draw import draw

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from ..conversation import Conversation
    from ..rankers.grouping import Grouping
    from ..route.router_conf import RouterConf, RouterInstance


@dataclass(slots=True)
class Situation:
    """All that a plan depends on besides the ranking."""

    conversation: Conversation
    candidates: Mapping[str, RouterInstance]
    """The instances that may and can take the request, in the file's order."""
    seed: str
    """The same throughout a conversation."""
    cost_preference: float = 0
    slow: Mapping[str, float] = field(default_factory=dict)
    """Instances above the latency limit, with their recent milliseconds."""
    steps: list[str] = field(default_factory=list)
    """The planner adds a sentence for each step that changed the order."""


class Order(NamedTuple):
    instances: tuple[str, ...]
    reserves: tuple[str, ...]


class Planner:
    def __init__(self, conf: RouterConf, grouping: Grouping) -> None:
        options = conf.system_one_opts
        self._top_k = options.top_k
        self._option_of = grouping.option_of
        self._has_replicas = len(set(self._option_of.values())) < len(self._option_of)
        self._threshold = {
            each.name: options.threshold if each.threshold is None else each.threshold
            for each in conf.instances
        }
        self._retry_threshold = (
            self._threshold
            if options.retry_threshold is None
            else dict.fromkeys(self._threshold, options.retry_threshold)
        )
        self._tie_order = sorted(self._threshold, key=lambda name: name != conf.fallback)
        self._tied_options = [self._option_of[name] for name in self._tie_order]
        self._fallbacks = [  # it and its replicas
            name
            for name, option in self._option_of.items()
            if option == self._option_of[conf.fallback]
        ]

    def by_instance(self, by_option: Mapping[str, float]) -> dict[str, float]:
        """Each instance's probability, best first. Replicas each have their option's."""
        pairs = zip(
            self._tie_order, map(by_option.get, self._tied_options, repeat(0.0)), strict=True
        )
        return dict(sorted(pairs, key=itemgetter(1), reverse=True))

    def ranked(self, probabilities: Mapping[str, float], at: Situation) -> tuple[Order, bool]:
        """The order for the result of `by_instance`, and whether any reached its threshold."""
        best_first = list(filter(at.candidates.__contains__, probabilities))
        picks = [name for name in best_first if probabilities[name] >= self._threshold[name]]
        retries: list[str] = []
        if picks:
            if self._retry_threshold is not self._threshold:
                retries = [n for n in best_first if probabilities[n] >= self._retry_threshold[n]]
            scores = probabilities
            if at.cost_preference:
                scores = self._weigh_cost(picks, probabilities, at)
                picks = sorted(picks, key=scores.__getitem__, reverse=True)
            if self._top_k > 1:
                picks = self._draw_first(picks, scores, at)
        return self._finish(picks + retries, best_first, at), bool(picks)

    def unranked(self, at: Situation) -> Order:
        return self._finish([], at.candidates, at)

    def held(self, names: Sequence[str], at: Situation) -> Order:
        """An order that is settled already, by the client or by an earlier plan."""
        listed = tuple(name for name in names if name in at.candidates)
        rest = (name for name in self._tie_order if name in at.candidates and name not in listed)
        option = self._option_of[listed[0]]
        return Order(listed, tuple(sorted(rest, key=lambda name: self._option_of[name] != option)))

    def _weigh_cost(
        self, picks: list[str], probabilities: Mapping[str, float], at: Situation
    ) -> dict[str, float]:
        costs = {name: estimated_cost(at.candidates[name], at.conversation) for name in picks}
        scores = discounted(probabilities, costs, at.cost_preference)
        weighed = (f"{name} {scores[name]:.3f} (cost {costs[name]:.3g})" for name in picks)
        at.steps.append(f"cost: probability less the cost preference is {', '.join(weighed)}")
        return scores

    def _draw_first(
        self, picks: list[str], scores: Mapping[str, float], at: Situation
    ) -> list[str]:
        options: dict[str, list[str]] = {}
        for name in picks:
            options.setdefault(self._option_of[name], []).append(name)
        weights = {
            option: scores[names[0]] * max(at.candidates[name].weight for name in names)
            for option, names in list(options.items())[: self._top_k]
        }
        drawn = draw(weights, at.seed, "top_k")[0]
        at.steps.append(f"top_k: drew {drawn} among {', '.join(weights)}")
        return options[drawn] + picks

    def _finish(self, wanted: list[str], rest: Iterable[str], at: Situation) -> Order:
        wanted += (name for name in self._fallbacks if name in at.candidates)
        listed = dict.fromkeys(self._with_replicas(wanted, at) if self._has_replicas else wanted)
        reserves = list(filterfalse(listed.__contains__, rest))
        if not listed:
            # Nothing in the list could be tried, so the reserves would serve: say so plainly.
            listed, reserves = dict.fromkeys(self._with_replicas(reserves, at)), []
        if slow := at.slow and [name for name in listed if name in at.slow]:
            times = ", ".join(f"{name} ({at.slow[name]:.0f} ms)" for name in slow)
            at.steps.append(f"latency: moved down {times}")
            return Order((*(name for name in listed if name not in at.slow), *slow), (*reserves,))
        return Order((*listed,), (*reserves,))

    def _with_replicas(self, names: list[str], at: Situation) -> list[str]:
        """Put all of an option's replicas where its first one stands, in a drawn order."""
        weights: dict[str, dict[str, float]] = {}
        for name, instance in at.candidates.items():
            weights.setdefault(self._option_of[name], {})[name] = instance.weight
        spread: list[str] = []
        for option in dict.fromkeys(self._option_of[name] for name in names):
            if len(weights[option]) == 1:
                spread += weights[option]
            else:
                drawn = draw(weights[option], at.seed, "replica")
                at.steps.append(f"replicas: drew the order {', '.join(drawn)}")
                spread += drawn
        return spread

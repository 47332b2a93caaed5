"""Quality against cost, for cases that have a score for each instance."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from apisix_system_one.policy.cost import estimated_cost
from apisix_system_one.rankers.grouping import group_instances
from apisix_system_one.route.router_conf import Price

from ..console import Failure
from .replay import replay

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from apisix_system_one.route.router_conf import RouterConf

    from .cases import Case
    from .trial import Trial

_PREFERENCES = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)


@dataclass
class Alone:
    instance: str
    quality: float
    cost: float


@dataclass
class Routed:
    cost_preference: float
    quality: float
    cost: float
    random_quality: float
    """Expected of a blind router that gives each instance the same share."""
    gain: float
    gain_margin: float
    """Half the width of the gain's 95% interval."""
    shares: dict[str, float]


@dataclass
class Quality:
    """Means over the cases that were decided."""

    cost_unit: str
    route: Routed
    curve: list[Routed]
    alone: list[Alone]
    best_possible: float
    """The quality of a router that knew every score."""


def scored_as(conf: RouterConf, cases: Sequence[Case]) -> dict[str, str]:
    """The name under which each instance is scored: its own, or a replica's."""
    option_of = group_instances(conf).option_of
    scored = cases[0].scores or {}
    by_option = {option_of[name]: name for name in scored}
    if missing := [name for name, option in option_of.items() if option not in by_option]:
        raise Failure(f"the cases have no score for {', '.join(missing)}")
    return {name: name if name in scored else by_option[of] for name, of in option_of.items()}


def measure_quality(conf: RouterConf, trials: Sequence[Trial]) -> Quality | None:
    trials = [trial for trial in trials if trial.failure is None]
    if not trials:
        return None
    columns = scored_as(conf, [trial.case for trial in trials])
    names = list(columns)
    scores = np.array([[(t.case.scores or {})[columns[name]] for name in names] for t in trials])
    if all(each.price for each in conf.instances):
        unit = "per 1000 requests"
        costs = 1000 * np.array(
            [[estimated_cost(i, t.decision.conversation) for i in conf.instances] for t in trials]
        )
    else:
        best = names[int(scores.mean(axis=0).argmax())]
        unit = f"the share sent to {best}, since not every instance has a price"
        conf = _only_one_costs(conf, columns, columns[best])
        costs = np.tile([float(columns[name] == columns[best]) for name in names], (len(trials), 1))

    def routed(preference: float, picks: Sequence[str | None]) -> Routed:
        chosen = np.arange(len(trials)), [names.index(pick or "") for pick in picks]
        counts = Counter(picks)
        shares = {name: counts[name] / len(picks) for name in names}
        blind = scores @ np.array(list(shares.values()))
        gains = scores[chosen] - blind
        return Routed(
            preference,
            float(scores[chosen].mean()),
            float(costs[chosen].mean()),
            float(blind.mean()),
            float(gains.mean()),
            float(1.96 * gains.std() / np.sqrt(len(trials))),
            shares,
        )

    at = trials[0].decision.situation
    return Quality(
        cost_unit=unit,
        route=routed(at.cost_preference if at else 0, [trial.picked for trial in trials]),
        curve=[routed(p, [each.picked for each in replay(conf, trials, p)]) for p in _PREFERENCES],
        alone=[
            Alone(name, float(scores[:, index].mean()), float(costs[:, index].mean()))
            for index, name in enumerate(names)
        ],
        best_possible=float(scores.max(axis=1).mean()),
    )


def _only_one_costs(conf: RouterConf, columns: Mapping[str, str], dear: str) -> RouterConf:
    instances = [
        each.model_copy(update={"price": Price(input=0, output=int(columns[each.name] == dear))})
        for each in conf.instances
    ]
    return conf.model_copy(update={"instances": instances})

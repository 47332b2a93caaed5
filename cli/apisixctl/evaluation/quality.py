"""Quality against cost, for cases that have a score for each instance."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from apisix_system_one.policy.cost import charge, estimated_cost, text_tokens
from apisix_system_one.rankers.grouping import group_instances
from apisix_system_one.route.router_conf import Price

from ..console import Failure
from .chance import Share, Z, share_of, standard_error
from .mix import gains_over_mix, worth_mixing
from .offline import with_options
from .replay import replay

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from apisix_system_one.route.router_conf import RouterConf, RouterInstance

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
    keep_quality: float | None = None
    """On a route that has `quality`, the curve follows this in place of `cost_preference`."""
    mix_quality: float = 0
    """Expected of the best blind mix of the instances that costs no more."""
    mix_gain_margin: float = 0
    quality_of_best: Share | None = None
    cost_of_best: Share | None = None
    """Both as shares of those of the instance with the best mean score."""


@dataclass
class Quality:
    """Means over the cases that were decided, and that have a score for every instance."""

    cost_unit: str
    route: Routed
    curve: list[Routed]
    alone: list[Alone]
    best_possible: float
    """The quality of a router that knew every score."""
    cases: int = 0
    mix: list[Alone] = field(default_factory=list)
    """The instances between which the best random mixes lie, the cheapest first."""


def scored_as(conf: RouterConf, cases: Sequence[Case]) -> dict[str, str]:
    """The name under which each instance is scored: its own, or a replica's.

    An instance that has no grades in the route's `quality` stands last, so it needs no scores.
    """
    option_of, learned = group_instances(conf).option_of, conf.system_one_opts.quality
    scored = dict.fromkeys(name for case in cases for name in case.scores or ())
    by_option = {option_of[name]: name for name in scored}
    if learned is not None:
        graded = {option_of.get(each.name) for each in learned.instances}
        option_of = {name: of for name, of in option_of.items() if of in graded or of in by_option}
    if missing := [name for name, option in option_of.items() if option not in by_option]:
        raise Failure(f"the cases have no score for {', '.join(missing)}")
    return {name: name if name in scored else by_option[of] for name, of in option_of.items()}


def measure_quality(conf: RouterConf, trials: Sequence[Trial]) -> Quality | None:
    columns = scored_as(conf, [trial.case for trial in trials])
    needed = set(columns.values())
    trials = [t for t in trials if t.failure is None and needed <= set(t.case.scores or ())]
    trials = [t for t in trials if t.picked in columns]
    if not trials:
        return None
    names, instances = list(columns), [each for each in conf.instances if each.name in columns]
    scores = np.array([[(t.case.scores or {})[columns[name]] for name in names] for t in trials])
    best = int(scores.mean(axis=0).argmax())
    if all(each.price for each in instances):
        unit = "per 1000 requests"
        costs = 1000 * np.array(
            [[_cost(each, columns[each.name], t) for each in instances] for t in trials]
        )
    else:
        unit, dear = f"the share sent to {names[best]}", columns[names[best]]
        unit += ", since not every instance has a price"
        if conf.system_one_opts.quality is None:
            conf = _only_one_costs(conf, columns, dear)
        costs = np.tile([float(columns[name] == dear) for name in names], (len(trials), 1))

    def routed(picks: Sequence[str | None], preference: float, keep: float | None) -> Routed:
        chosen = np.arange(len(trials)), np.array([names.index(pick or "") for pick in picks])
        counts = Counter(picks)
        shares = {name: counts[name] / len(picks) for name in names}
        blind = scores @ np.array(list(shares.values()))
        gains, over_mix = scores[chosen] - blind, gains_over_mix(scores, costs, chosen[1])
        return Routed(
            preference,
            float(scores[chosen].mean()),
            float(costs[chosen].mean()),
            float(blind.mean()),
            float(gains.mean()),
            Z * standard_error(gains),
            shares,
            keep,
            float((scores[chosen] - over_mix).mean()),
            Z * standard_error(over_mix),
            share_of(scores[chosen], scores[:, best]),
            share_of(costs[chosen], costs[:, best]),
        )

    def replayed(preference: float, keep: float | None) -> Routed:
        policy = conf if keep is None else _keeping(conf, keep)
        return routed([e.picked for e in replay(policy, trials, preference)], preference, keep)

    at, picks = trials[0].decision.situation, [trial.picked for trial in trials]
    if (learned := conf.system_one_opts.quality) is None:
        route = routed(picks, at.cost_preference if at else 0, None)
        curve = [replayed(preference, None) for preference in _PREFERENCES]
    else:
        route = routed(picks, 0, conf.system_one_opts.share_to_keep(trials[0].decision.tier))
        curve = [replayed(0, each.keep) for each in learned.trade_offs]
    means = scores.mean(axis=0), costs.mean(axis=0)
    alone = [Alone(name, float(q), float(c)) for name, q, c in zip(names, *means, strict=True)]
    mix = [alone[index] for index in worth_mixing(*means)]
    return Quality(unit, route, curve, alone, float(scores.max(axis=1).mean()), len(trials), mix)


def _cost(instance: RouterInstance, column: str, trial: Trial) -> float:
    """Of the graded answer if its length is known, and else the router's own estimate."""
    assert instance.price is not None
    tokens = (trial.case.output_tokens or {}).get(column)
    if tokens is None:
        return estimated_cost(instance, trial.decision.conversation)
    return charge(instance.price, text_tokens(trial.case.prompt), round(tokens))


def _keeping(conf: RouterConf, keep: float) -> RouterConf:
    tiers = {
        name: tier.model_copy(update={"keep_quality": None})
        for name, tier in conf.system_one_opts.tiers.items()
    }
    return with_options(conf, keep_quality=keep, tiers=tiers)


def _only_one_costs(conf: RouterConf, columns: Mapping[str, str], dear: str) -> RouterConf:
    instances = [
        each.model_copy(update={"price": Price(input=0, output=int(columns[each.name] == dear))})
        for each in conf.instances
    ]
    return conf.model_copy(update={"instances": instances})

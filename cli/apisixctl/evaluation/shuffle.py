"""Whether the order in which a ranker is offered the options changes its pick."""

from __future__ import annotations

import random
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from apisix_system_one.rankers.grouping import group_instances

from .chance import Interval, share_interval
from .offline import with_options

if TYPE_CHECKING:
    from collections.abc import Sequence

    from apisix_system_one.route.router_conf import RouterConf

    from .trial import Examiner, Trial

ORDERS = 3
_TRIES = 50


@dataclass
class Shuffled:
    orders: int
    """Besides the file's own."""
    changed: float
    """How often another order gave another pick than the file's."""
    interval: Interval
    first_picked: float
    """How often the option that was offered first was picked, in all the orders."""


async def measure_shuffled(
    examiner: Examiner, conf: RouterConf, trials: Sequence[Trial]
) -> Shuffled | None:
    """None if there is only one option, or if no case was ranked twice."""
    option_of = group_instances(conf).option_of
    trials = [trial for trial in trials if trial.decision.ranking]
    orders = _other_orders(conf, option_of)
    changed: list[bool] = []
    first = [option_of[t.picked or ""] == option_of[conf.instances[0].name] for t in trials]
    for number, other in enumerate(orders, 1):
        again = await examiner.run(other, [trial.case for trial in trials], f"Order {number}")
        for trial, repeat in zip(trials, again, strict=True):
            if repeat.picked is not None:
                changed.append(option_of[repeat.picked] != option_of[trial.picked or ""])
                first.append(option_of[repeat.picked] == option_of[other.instances[0].name])
    if not changed:
        return None
    share = fmean(changed)
    return Shuffled(len(orders), share, share_interval(share, len(trials)), fmean(first))


def _other_orders(conf: RouterConf, option_of: dict[str, str]) -> list[RouterConf]:
    """Each begins with another option. They are the same on every run."""
    conf = with_options(conf, fallback=conf.fallback)
    draw, by_first = random.Random(0), {option_of[conf.instances[0].name]: conf.instances}
    for _ in range(_TRIES):
        instances = draw.sample(conf.instances, len(conf.instances))
        by_first.setdefault(option_of[instances[0].name], instances)
    others = list(by_first.values())[1 : 1 + ORDERS]
    return [conf.model_copy(update={"instances": instances}) for instances in others]

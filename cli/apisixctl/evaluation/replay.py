"""What the planner would have picked with other settings, from the rankings that it had."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from apisix_system_one.policy.planner import Planner
from apisix_system_one.rankers.grouping import group_instances

if TYPE_CHECKING:
    from collections.abc import Sequence

    from apisix_system_one.route.router_conf import RouterConf

    from .trial import Trial


class Replayed(NamedTuple):
    picked: str | None
    """None where the ranking failed."""
    cleared: bool
    """Whether some instance reached its threshold."""


def replay(
    conf: RouterConf, trials: Sequence[Trial], cost_preference: float | None = None
) -> list[Replayed]:
    planner = Planner(conf, group_instances(conf))
    instances = {each.name: each for each in conf.instances}
    found = []
    for trial in trials:
        at, ranking = trial.decision.situation, trial.decision.ranking
        if at is None or ranking is None:
            found.append(Replayed(trial.picked, trial.failure is None))
            continue
        candidates = {name: instances[name] for name in at.candidates}
        at = replace(at, explains=False, candidates=candidates)
        if cost_preference is not None:
            at.cost_preference = cost_preference
        order, cleared = planner.ranked(planner.by_instance(ranking.probabilities), at, ranking)
        found.append(Replayed(order.instances[0], cleared))
    return found

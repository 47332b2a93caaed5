"""The records of what happens before the steps that order a plan: the variant and the ranking."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..rankers.grouping import group_instances
from ..rankers.table import kinds_of
from .step import Record
from .variants import DEFAULT

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ..rankers.base import Ranking
    from ..route.options import Variant
    from ..route.router_conf import RouterConf


def variant_record(variants: Iterable[Variant], chosen: str, is_forced: bool) -> Iterator[Record]:
    shares = {each.name: each.share or 0 for each in variants if not each.shadow}
    if is_forced:
        yield Record("variant", f"{chosen}, as --variant says")
    elif shares:
        shares = {DEFAULT: max(1 - sum(shares.values()), 0), **shares}
        among = ", ".join(f"{name} {100 * share:.4g}%" for name, share in shares.items())
        yield Record("variant", f"drew {chosen} among {among}")


def ranking_records(conf: RouterConf, ranking: Ranking, *, is_private: bool) -> Iterator[Record]:
    options = conf.system_one_opts
    kinds = kinds_of(options)
    if len(kinds) > 1 and not is_private:
        first, last = f"the {kinds[0].title}", kinds[-1].title
        bar = f"hybrid_threshold {options.hybrid_threshold:g}"
        if ranking.ranker != kinds[0].name:
            yield Record("hybrid", f"{first} did not reach {bar}, so {last} ranked")
        elif max(ranking.probabilities.values()) < options.hybrid_threshold:
            yield Record("hybrid", f"{first} missed {bar}, and stand in since {last} failed")
        else:
            yield Record("hybrid", f"{first} reached {bar}, so {last} was not asked")
    for branch in group_instances(conf).branches if options.groups and not options.quality else ():
        if branch.is_group:
            total = sum(ranking.probabilities[option.name] for option in branch.options)
            members = ", ".join(options.groups[branch.name].instances)
            yield Record("group", f"{branch.name} has {total:.3f}, shared by {members}")

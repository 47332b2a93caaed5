"""On a route with `quality`, orders all candidates by expected score less the price of cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .cost import charge, output_allowance, text_tokens
from .step import Draft, Situation, Step

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ..rankers.base import Ranking
    from ..rankers.grouping import Grouping
    from ..route.router_conf import RouterConf


class Expected(NamedTuple):
    score: float
    output_tokens: int
    cost: float


def expectations(
    ranking: Ranking, at: Situation, option_of: Mapping[str, str]
) -> dict[str, Expected]:
    """For the candidates that have grades. `option_of` is as in Grouping.

    The cost is that of the ranked text and its answer, as it was for the graded prompts. With the
    whole conversation counted, every long one would go to the cheapest instance.
    """
    lengths, tokens, found = ranking.output_tokens or {}, text_tokens(at.conversation.text), {}
    for name, instance in at.candidates.items():
        if (option := option_of[name]) in lengths and instance.price is not None:
            length = round(lengths[option])
            length = min(length, output_allowance(instance, at.conversation) or length)
            cost = charge(instance.price, tokens, length)
            found[name] = Expected(ranking.probabilities[option], length, cost)
    return found


class Quality(Step):
    name = "quality"

    def __init__(self, conf: RouterConf, grouping: Grouping) -> None:
        super().__init__(conf, grouping)
        if (learned := self.options.quality) is None:
            return
        prices = {each.name: each.price for each in conf.instances}
        graded = [each for each in learned.instances if each.name in prices]
        self._means = {self.option_of[each.name]: each.score for each in graded}
        typical = [
            charge(price, round(learned.input_tokens), round(each.output_tokens))
            for each in sorted(graded, key=lambda each: -each.score)
            if (price := prices[each.name])
        ]
        # Costs count in units of the best instance's, so a change of currency changes nothing.
        self._unit = typical[0] or max(typical) or 1
        self._keeps = {t: self.options.share_to_keep(t) for t in (None, *self.options.tiers)}
        self._weights = {tier: learned.cost_weight(keep) for tier, keep in self._keeps.items()}

    def is_on(self) -> bool:
        return self.options.quality is not None

    def pick(self, draft: Draft, at: Situation) -> None:
        tier = at.terms.tier if at.terms else None
        expected = expectations(draft.ranking, at, self.option_of) if draft.ranking else {}
        if (weight := self._weights[tier]) is None:
            worth = {name: self._means[self.option_of[name]] for name in expected}
            how = "is more than the grades can assure, so the order is by mean score"
        else:
            worth = {n: e.score - weight * e.cost / self._unit for n, e in expected.items()}
            how = "orders by expected score less the price of cost"
        ungraded = [name for name in at.candidates if name not in worth]
        draft.listed = [*sorted(worth, key=worth.__getitem__, reverse=True), *ungraded]
        if at.explains:
            order = ", ".join(f"{name} {worth[name]:.3f}" for name in draft.listed if name in worth)
            self.record(at, f"keep_quality {self._keeps[tier]:g} {how}: {order}")
            if ungraded:
                self.record(at, f"with no grades, these stand last: {', '.join(ungraded)}")

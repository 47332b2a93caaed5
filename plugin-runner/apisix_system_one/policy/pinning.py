"""A client picks an instance by giving its name, or an alias, as the request's `model`."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..plan import Reason, Reply
from ..rankers.grouping import group_instances
from ..route.router_conf import AUTO
from .draw import draw
from .eligibility import permitted
from .step import Lead, Refusal, Situation, Step

if TYPE_CHECKING:
    from ..route.router_conf import RouterConf

UNKNOWN_MODEL = Reply.error(
    404, "model_not_found", 'There is no such model. Use "auto", or a name from /v1/models.'
)
"""Also for a model outside the caller's tier, so that the answer does not reveal it."""


class Pin(NamedTuple):
    own: tuple[str, ...]
    """The instance with that name, or all that have that alias."""
    replicas: tuple[str, ...] = ()


def pins(conf: RouterConf) -> dict[str, Pin]:
    """By what a client can give as `model`. Pass the route itself, since variants reword it."""
    if not conf.system_one_opts.pinning:
        return {}
    option_of = group_instances(conf).option_of
    found = {
        name: Pin((name,), tuple(n for n in option_of if option_of[n] == option and n != name))
        for name, option in option_of.items()
    }
    for alias in dict.fromkeys(alias for each in conf.instances for alias in each.aliases):
        bearers = tuple(each.name for each in conf.instances if alias in each.aliases)
        found.setdefault(alias, Pin(bearers))
    return found


def asks_for_a_model(model: str | None, pin: Pin | None) -> bool:
    return pin is not None or model not in (None, "", AUTO)


class Pinning(Step):
    name = "pinning"

    def is_on(self) -> bool:
        return bool(self.options.pinning)

    def narrow(self, at: Situation) -> None:
        if self.options.pinning != "strict" or not asks_for_a_model(at.conversation.model, at.pin):
            return
        named = at.pin.own + at.pin.replicas if at.pin else ()
        in_tier = permitted(self.conf, at.terms.tier if at.terms else None)
        if not any(each.name in named for each in in_tier):
            raise Refusal(UNKNOWN_MODEL)
        at.drop({name: "is not the pinned model" for name in at.candidates if name not in named})
        if not at.candidates:
            raise Refusal(at.verdict.refusal())

    def lead(self, at: Situation) -> Lead | None:
        if at.pin is None:
            return None
        names = [name for name in at.pin.own if name in at.candidates]
        if len(names) > 1:
            names = draw({name: at.candidates[name].weight for name in names}, at.seed, "alias")
            if held := at.past.latest:
                names.sort(key=lambda name: name != held.instances[0])
        if self.options.pinning == "strict":
            names += (name for name in at.pin.replicas if name in at.candidates)
        if not names:
            return None
        self.record(at, f"the request's model names {', '.join(names)}")
        is_only_one = len(names) == 1 or at.conversation.has_hidden_history
        return Lead(Reason.PINNED, names, must_stay=is_only_one)

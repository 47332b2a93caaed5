"""Which instances answer, and which judge."""

from __future__ import annotations

from typing import TYPE_CHECKING

from apisix_system_one.gateways.shared.upstream import Unsupported
from apisix_system_one.route.files import resolve_env
from apisix_system_one.route.plugin import InstanceAuth

from ..console import Failure
from ..evaluation.offline import check_name
from .respondent import Respondent

if TYPE_CHECKING:
    from collections.abc import Sequence

    from apisix_system_one.route.plugin import Instance, PluginConf

    from .respondent import Line


def seat(
    conf: PluginConf, chosen: Sequence[str], judges: Sequence[str], max_tokens: int, line: Line
) -> tuple[list[Respondent], list[Respondent]]:
    """Those that answer, and those that judge. One instance may do both."""
    names = [each.name for each in conf.instances]
    for option, given in (("--instance", chosen), ("--judge", judges)):
        for name in given:
            check_name(option, name, names)
    answering = [name for name in names if name in (chosen or names)]
    judges = list(dict.fromkeys(judges)) or [_default_judge(conf, answering)]
    instances = _with_keys(conf, {*answering, *judges})
    try:
        seats = {name: Respondent(each, max_tokens, line) for name, each in instances.items()}
    except Unsupported as error:
        raise Failure(
            f"{error}\n  grade the other instances by naming them with --instance"
        ) from None
    return [seats[name] for name in answering], [seats[name] for name in judges]


def _default_judge(conf: PluginConf, names: Sequence[str]) -> str:
    """The dearest, as the likeliest to be the best. Without prices, the fallback."""

    def standing(each: Instance) -> tuple[float, bool]:
        price = each.price.input + each.price.output if each.price else 0
        return price, each.name == conf.system_one_opts.fallback

    return max((each for each in conf.instances if each.name in names), key=standing).name


def _with_keys(conf: PluginConf, names: set[str]) -> dict[str, Instance]:
    """The keys of the other instances, and of the rankers, need not be set."""
    instances = [
        each if each.name in names else each.model_copy(update={"auth": InstanceAuth()})
        for each in conf.instances
    ]
    local = {"embeddings": {"provider": "local"}}
    options = type(conf.system_one_opts).model_validate(local)
    conf = conf.model_copy(update={"instances": instances, "system_one_opts": options})
    return {each.name: each for each in resolve_env(conf).instances if each.name in names}

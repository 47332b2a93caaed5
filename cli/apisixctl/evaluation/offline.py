"""The real router with no gateway around it. It decides, and calls no instance."""

from __future__ import annotations

import logging
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import orjson

from apisix_system_one.gateways.shared import upstream
from apisix_system_one.plan import Request
from apisix_system_one.policy.variants import DEFAULT, variant_conf
from apisix_system_one.rankers.embeddings import language
from apisix_system_one.route.base import did_you_mean
from apisix_system_one.route.files import resolve_env
from apisix_system_one.route.plugin import InstanceAuth
from apisix_system_one.route.router_conf import CHAT
from apisix_system_one.runtime.services import open_services
from apisix_system_one.runtime.settings import Settings

from ..console import Failure

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Iterable, Mapping, Sequence

    from apisix_system_one.route.files import RouteObject
    from apisix_system_one.route.plugin import Instance
    from apisix_system_one.route.router_conf import RouterConf
    from apisix_system_one.runtime.services import Services


def router_conf(route: RouteObject, gateway: str = "apisix") -> RouterConf:
    """The instances' `$ENV://` keys need not be set."""
    assert route.conf is not None

    protocols = upstream.protocols_on_apisix if gateway == "apisix" else _spoken
    keyless = [each.model_copy(update={"auth": InstanceAuth()}) for each in route.conf.instances]
    conf = resolve_env(route.conf.model_copy(update={"instances": keyless}))
    return conf.router_conf(route.id, protocols)


def _spoken(instance: Instance) -> Iterable[str]:
    try:
        return upstream.protocols(instance)
    except upstream.Unsupported:  # a provider that only APISIX has
        return ()


def tier_of(conf: RouterConf, tier: str | None, variables: Mapping[str, str]) -> str | None:
    """The one that --tier names, or else the one that a gateway would read from the variables."""
    check_name("--tier", tier, conf.system_one_opts.tiers)
    return tier or variables.get(conf.system_one_opts.tier_variable or "")


def language_notes(conf: RouterConf, prompts: Sequence[str]) -> list[str]:
    """The advice to use a multilingual model, if the descriptions or the prompts call for one."""
    embeddings = conf.system_one_opts.embeddings
    written = [
        text for each in conf.instances for text in (each.description, *(each.examples or ()))
    ]
    is_needed = any(language.needs_multilingual(embeddings, each) for each in (written, prompts))
    return [language.SUGGESTION] if is_needed else []


def check_name(option: str, name: str | None, known: Iterable[str]) -> None:
    known = list(known)
    if name is not None and name not in known:
        hint = did_you_mean(name, known) or f"; it has {', '.join(known) or 'none'}"
        raise Failure(f"{option}: the route has no {name!r}{hint}")


def one_policy(conf: RouterConf, variant: str | None) -> RouterConf:
    """The route's own policy or one variant's, for all requests."""
    variants = {each.name: each for each in conf.system_one_opts.variants}
    check_name("--variant", variant, [DEFAULT, *variants])
    if variant in variants:
        return variant_conf(conf, variants[variant])
    return with_options(conf, variants=[])


def with_options(conf: RouterConf, **changes: object) -> RouterConf:
    options = conf.system_one_opts.model_copy(update=changes)
    return conf.model_copy(update={"system_one_opts": options})


def chat_request(prompt: str, tier: str | None = None, consumer: str = "") -> Request:
    body = {"model": "auto", "messages": [{"role": "user", "content": prompt}]}
    return Request(orjson.dumps(body), CHAT, consumer, tier)


@asynccontextmanager
async def quiet_services() -> AsyncIterator[Services]:
    """The commands report a ranker's trouble themselves, so the router's log stays silent."""
    log = logging.getLogger("apisix_system_one")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        async with open_services(Settings()) as services:
            yield services
    finally:
        log.setLevel(level)

"""`doctor`'s checks of a route's rankers and instances: one small real request to each."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, Any

import aiohttp

from apisix_system_one.gateways.shared import upstream
from apisix_system_one.policy.variants import DEFAULT, variant_conf
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.grouping import group_instances
from apisix_system_one.rankers.table import KINDS, kinds_of
from apisix_system_one.route.files import RouteFileError, resolve_env
from apisix_system_one.route.router_conf import RESPONSES
from apisix_system_one.runtime.services import open_services
from apisix_system_one.runtime.settings import Settings

from .finding import Finding

if TYPE_CHECKING:
    from collections.abc import Iterator

    from apisix_system_one.rankers.table import Kind
    from apisix_system_one.route.files import RouteObject
    from apisix_system_one.route.plugin import Instance, PluginConf
    from apisix_system_one.route.router_conf import RouterConf
    from apisix_system_one.runtime.services import Services

PROMPT = "Answer with the word OK."
AT_ONCE = 4

_FIXES = {
    400: "Check the model's name, and the other options that it is sent",
    401: "Check the key in `auth`",
    402: "Add credit to the account",
    403: "Check that the key in `auth` may use this model",
    404: "Check the endpoint's path and the model's name",
    422: "Check the model's name, and the other options that it is sent",
    429: "Wait, or raise the account's rate limit",
}
_REFUSES_ALL_FIX = (
    "Every prompt will get this. Check the model's name; some servers also take only 26 options,"
    " so use `groups`"
)
_SERVER_FIX = "The provider has trouble; try again later"
_NETWORK_FIX = "Check the endpoint, and that this machine may reach it"


def probe(route: RouteObject) -> list[Finding]:
    assert route.conf is not None
    try:
        conf = resolve_env(route.conf)
    except RouteFileError as error:
        return [Finding(f"{route}", "skipped", f"its keys are not known here: {error}")]
    return asyncio.run(_probe(route, conf))


async def _probe(route: RouteObject, conf: PluginConf) -> list[Finding]:
    async with open_services(Settings()) as services:
        findings = [
            await _ranker(f"{route} ranker {name}", kind, each, services)
            for name, kind, each in _rankers(conf.router_conf(route.id))
        ]
    turns = asyncio.Semaphore(AT_ONCE)
    async with aiohttp.ClientSession() as session:

        async def in_turn(instance: Instance) -> Finding:
            async with turns:
                return await _instance(f"{route} instance {instance.name}", instance, conf, session)

        return findings + await asyncio.gather(*map(in_turn, conf.instances))


def _rankers(conf: RouterConf) -> Iterator[tuple[str, Kind, RouterConf]]:
    """Each kind of ranker separately, since a hybrid answers even when one of its parts fails."""
    policies = {"": conf} | {
        f" of variant {each.name}": variant_conf(conf, each)
        for each in conf.system_one_opts.variants
        if any(getattr(each, field) for kind in KINDS for field in kind.fields)
    }
    for suffix, policy in policies.items():
        for kind in kinds_of(policy.system_one_opts):
            yield kind.title + suffix, kind, policy


async def _ranker(check: str, kind: Kind, conf: RouterConf, services: Services) -> Finding:
    ranker = services.rankers.part(kind, conf, DEFAULT, group_instances(conf))
    clock = asyncio.get_running_loop().time
    try:
        await ranker.prepare()
        started = clock()
        ranking = await ranker.rank(PROMPT, started + conf.system_one_opts.timeout / 1000)
    except RankerError as error:
        fix = _FIXES.get(error.status, _SERVER_FIX) if error.status else _NETWORK_FIX
        if error.reason == "ranker_timeout":
            fix = "Raise system_one_opts.timeout, or use a faster ranker"
        elif kind.is_local(conf.system_one_opts):
            fix = "Check embeddings.model, and run `pip install '.[local]'` in a clone"
        elif error.status in (400, 422):  # nothing is wrong with PROMPT
            fix = _REFUSES_ALL_FIX
        return Finding(check, "failed", str(error), fix)
    return Finding(check, "ok", f"{ranking.model} ranked in {(clock() - started) * 1000:.0f} ms")


async def _instance(
    check: str, instance: Instance, conf: PluginConf, session: aiohttp.ClientSession
) -> Finding:
    try:
        protocol, target = next(iter(upstream.targets(instance).items()))
    except upstream.Unsupported as error:
        return Finding(check, "skipped", str(error))
    body: dict[str, Any] = {"input": PROMPT, "max_output_tokens": 16}
    if protocol != RESPONSES:
        is_openai = instance.provider in ("openai", "azure-openai")
        limit = "max_completion_tokens" if is_openai else "max_tokens"
        body = {"messages": [{"role": "user", "content": PROMPT}], limit: 16}
    where, started = f"{target.url.host}:{target.url.port}", time.monotonic()
    try:
        async with session.post(
            target.url,
            json=target.body.apply(body),
            headers={"anthropic-version": "2023-06-01", **target.headers},
            ssl=conf.ssl_verify,
            timeout=aiohttp.ClientTimeout(total=min(conf.timeout / 1000, 60)),
            allow_redirects=False,
        ) as response:
            status = response.status
    except TimeoutError:
        return Finding(check, "failed", f"{where} did not answer in time", _NETWORK_FIX)
    except aiohttp.ClientSSLError:
        fix = "Trust its CA (SSL_CERT_FILE here, ssl_trusted_certificate in APISIX)"
        return Finding(check, "failed", f"TLS with {where} failed", fix)
    except (aiohttp.ClientError, OSError):  # their messages quote the URL, which may hold a key
        return Finding(check, "failed", f"cannot reach {where}", _NETWORK_FIX)
    if status != 200:
        fix = _FIXES.get(status, _SERVER_FIX if status >= 500 else _FIXES[404])
        return Finding(check, "failed", f"{where} answered {status}", fix)
    return Finding(check, "ok", f"answered in {(time.monotonic() - started) * 1000:.0f} ms")

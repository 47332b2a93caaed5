"""Where a router process keeps things. A route never says this; flags and environment do."""

from __future__ import annotations

import dataclasses
import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from collections.abc import Callable


@dataclass(frozen=True)
class Settings:
    redis: str | None = dataclasses.field(default=None, repr=False)
    decision_log: Path | None = None
    log_prompts: bool = False
    metrics_listen: tuple[str, int] | None = None
    max_in_flight: int = 1000
    cache_size: int = 10_000
    memory_size: int = 50_000
    memory_ttl: int = 3600
    proxy: str | None = dataclasses.field(default=None, repr=False)


if TYPE_CHECKING:
    _AddressType = click.ParamType[tuple[str, int]]
else:
    _AddressType = click.ParamType  # not generic in every supported version


class HostPort(_AddressType):
    name = "HOST:PORT"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, int]:
        host, _, port = str(value).rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 65536):
            self.fail(f"{value!r} is not HOST:PORT", param, ctx)
        return host.strip("[]"), int(port)


def _check_proxy(ctx: click.Context, param: click.Parameter, url: str | None) -> str | None:
    """The message leaves the URL out, since it may hold a password."""
    if url and not re.fullmatch(r"https?://(\S*@)?([^\s/:@]+|\[\S+\])(:\d{1,5})?/?", url):
        raise click.BadParameter("must be a URL such as http://proxy.example:3128")
    return url or None


_COUNT = click.IntRange(min=1)
_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "redis": ("Keep conversations in this Redis, for several processes.", {"metavar": "URL"}),
    "decision_log": (
        "Append decisions, outcomes and feedback to this JSON Lines file.",
        {"type": click.Path(dir_okay=False, path_type=Path)},
    ),
    "log_prompts": ("Put the ranked text in the decision log too.", {"is_flag": True}),
    "metrics_listen": ("Serve /metrics and /healthz here.", {"type": HostPort()}),
    "max_in_flight": ("Rankings in flight past which requests fall back.", {"type": _COUNT}),
    "cache_size": ("Rankings that the cache holds.", {"type": _COUNT}),
    "memory_size": ("Picks remembered in this process.", {"type": _COUNT}),
    "memory_ttl": ("Seconds for which a pick is remembered.", {"type": _COUNT}),
    "proxy": (
        "Call rankers and instances through this HTTP proxy, except the hosts in NO_PROXY.",
        {"metavar": "URL", "callback": _check_proxy},
    ),
}


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command these flags, and pass their values to it as `settings`."""

    @functools.wraps(command)
    def with_settings(*args: Any, **kwargs: Any) -> None:
        settings = Settings(**{name: kwargs.pop(name) for name in _FLAGS})
        if settings.log_prompts and settings.decision_log is None:
            raise click.UsageError("--log-prompts needs --decision-log")
        command(*args, settings=settings, **kwargs)

    decorated: Callable[..., None] = with_settings
    for name, (text, extra) in reversed(_FLAGS.items()):
        decorated = click.option(
            f"--{name.replace('_', '-')}",
            envvar=f"SYSTEM_ONE_{name.upper()}",
            default=getattr(Settings, name),
            help=text,
            show_envvar=True,
            show_default=True,
            **extra,
        )(decorated)
    return decorated

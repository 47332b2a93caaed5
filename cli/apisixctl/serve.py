"""`apisixctl serve`: the built-in gateway."""

from __future__ import annotations

import gc
import ipaddress
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from apisix_system_one.runtime.settings import Settings, settings_options

from .console import Failure

if TYPE_CHECKING:
    import socket

    from apisix_system_one.route.files import RouteObject

log = logging.getLogger("apisix_system_one.serve")

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=9080, show_default=True, help="0 picks one."
)


def open_port(host: str, port: int, advice: str) -> tuple[socket.socket, str]:
    """A listening socket and its URL."""
    from yarl import URL

    from apisix_system_one.gateways.builtin.server import listen

    try:
        listener = listen(host, port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise Failure(f"cannot listen on {host}:{port}: {cause}. {advice}") from None
    return listener, str(URL.build(scheme="http", host=host, port=listener.getsockname()[1]))


def _read(file: Path, route_id: str | None) -> RouteObject:
    from apisix_system_one.gateways.shared.support import check_alone
    from apisix_system_one.route.files import load_objects, load_route

    route = load_route(file, route_id=route_id)
    check_alone(route, load_objects(file), chosen=route_id is not None)
    return route


@click.command("serve")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@port_option
@click.option("--route", "route_id", metavar="ID", help="Serve this one of FILE's routes.")
@click.option("--watch/--no-watch", default=True, help="Reload FILE when it changes (default).")
@click.option(
    "--drain-timeout",
    type=click.FloatRange(min=0.01),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long requests in flight may go on after SIGTERM.",
)
@settings_options
def command(
    file: Path,
    host: str,
    port: int,
    route_id: str | None,
    watch: bool,
    drain_timeout: float,
    settings: Settings,
) -> None:
    """Serve FILE's route without APISIX.

    This is a small gateway for a laptop or a sidecar; production belongs on APISIX. It has no
    authentication, and refuses a route that needs other plugins. SIGHUP reloads FILE.

    \b
    Example:
      apisixctl serve route.yaml --port 9080
    """
    import asyncio

    import uvloop

    from apisix_system_one.gateways.builtin import server
    from apisix_system_one.runtime import logs
    from apisix_system_one.runtime.services import SetupError

    logs.configure()
    listener, url = open_port(host, port, "Choose another with --port or --host.")

    def read() -> RouteObject:
        return _read(file, route_id)

    async def run() -> None:
        follower = server.Follower(file if watch else None, read)
        async with server.serving(read, listener, settings, drain_timeout) as gateway:
            if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
                log.warning("there is no authentication: whoever reaches %s spends its keys", url)
            # Reference counts free nearly all that a request makes; look for cycles less often.
            gc.freeze()
            gc.set_threshold(20_000)
            following = asyncio.create_task(follower.follow(gateway))
            stopped = server.until_stopped()
            log.info("serving route %r on %s", gateway.route.id, url)
            await stopped
            following.cancel()

    try:
        with listener:
            uvloop.run(run())
    except (server.BadRoute, SetupError) as error:
        raise Failure(str(error)) from None

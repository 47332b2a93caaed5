"""`system-one-runner`: the plugin runner for APISIX, and the way to the service for Envoy."""

from __future__ import annotations

import sys
from importlib import import_module

import click

from .runtime.settings import Settings, settings_options


class _WithExtProc(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["ext-proc"]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name != "ext-proc":
            return None
        command: click.Command = import_module(".gateways.envoy.command", __package__).command
        return command


@click.group(
    "system-one-runner",
    cls=_WithExtProc,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="apisix-system-one", prog_name="system-one-runner")
@click.option(
    "--listen",
    envvar="APISIX_LISTEN_ADDRESS",
    show_envvar=True,
    metavar="PATH",
    help="The Unix socket. APISIX sets it for a runner that it starts.",
)
@click.option(
    "--socket-group",
    envvar="SYSTEM_ONE_SOCKET_GROUP",
    show_envvar=True,
    metavar="NAME|GID",
    help="The group of APISIX's workers, which may then use the socket.",
)
@click.option(
    "--workers",
    envvar="SYSTEM_ONE_WORKERS",
    show_envvar=True,
    type=click.IntRange(1, 256),
    default=1,
    show_default=True,
    help="Processes. With more than one, use --redis.",
)
@settings_options
def main(listen: str | None, socket_group: str | None, workers: int, settings: Settings) -> None:
    """Rank requests for APISIX's system_one balancer.

    \b
    Example:
      system-one-runner --listen /run/system-one/runner.sock --socket-group apisix
    """
    context = click.get_current_context()
    if context.invoked_subcommand is not None:
        sources = {name: context.get_parameter_source(name) for name in context.params}
        if click.core.ParameterSource.COMMANDLINE in sources.values():
            raise click.UsageError(f"give the flags after {context.invoked_subcommand}")
        return
    if not listen:
        raise click.UsageError("give --listen PATH, or set APISIX_LISTEN_ADDRESS")

    from .gateways.apisix.listener import SocketError, listening
    from .gateways.apisix.processes import run
    from .runtime import logs

    logs.configure()
    try:
        with listening(listen, socket_group) as listener:
            sys.exit(run(listener, settings, workers))
    except SocketError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(2)

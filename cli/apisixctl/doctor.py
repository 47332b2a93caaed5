"""`apisixctl doctor`: each link from the Admin API to the instances, in order."""

from __future__ import annotations

import sys

import click

from .console import output_option, plain, print_json
from .control.options import Connection, connection_options
from .inputs import Inputs, input_options


@click.command("doctor")
@input_options
@click.option(
    "--control",
    metavar="URL",
    help="APISIX's Control API, which tries the runner as a worker does.  [default: the server's"
    " host, port 9090]",
)
@click.option(
    "--socket",
    envvar="APISIX_LISTEN_ADDRESS",
    show_envvar=True,
    metavar="PATH",
    help="Try the runner on this socket, from here.",
)
@output_option
@connection_options
def command(
    inputs: Inputs, control: str | None, socket: str | None, output: str, connection: Connection
) -> None:
    """Find out why a route does not work, and what to do.

    It checks the Admin API, APISIX's version, the overlay and the runner. Then, for the routes of
    FILES or else of the server, it checks authentication, overlaps with other routes, the ranker
    and each instance. The last two get one short request each, from this machine. It exits with 1
    if a check fails; a warning does not count.

    \b
    Example:
      apisixctl doctor
      apisixctl doctor route.yaml --socket /run/system-one/runner.sock
    """
    from .control.admin import Admin
    from .control.diagnosis import diagnose

    admin = Admin(connection)
    objects = inputs.load(stock=admin.stock_fields) if inputs.paths else None
    findings = []
    for finding in diagnose(admin, objects, control, socket):
        findings.append(finding)
        if output == "text":
            click.echo(plain(f"{finding.status:8}{finding.check}: {finding.detail}"))
            if finding.fix:
                click.echo(plain(f"{'':8}fix: {finding.fix}"))
    if output == "json":
        print_json({"checks": [finding._asdict() for finding in findings]})
    sys.exit(1 if any(finding.status == "failed" for finding in findings) else 0)

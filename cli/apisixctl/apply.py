"""`apisixctl apply` and `diff`: make the server match the files, or say where it does not."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from .console import Failure, output_option, say
from .control.options import (
    Connection,
    connection_options,
    dry_run_option,
    selector_option,
)
from .inputs import Inputs, input_options
from .masking import show_secrets_option

if TYPE_CHECKING:
    from .control.admin import Admin
    from .control.steps import Step

_prune_option = click.option(
    "--prune", is_flag=True, help="Delete our objects that match --selector and are in no file."
)


def _steps(
    inputs: Inputs, connection: Connection, prune: bool, selector: dict[str, str]
) -> tuple[Admin, list[Step]]:
    from .control import steps
    from .control.admin import Admin

    if prune and not selector:
        raise click.UsageError("--prune needs --selector, such as -l team=search")
    if selector and not prune:
        raise click.UsageError("--selector says what --prune may delete, and needs it")
    admin = Admin(connection)
    objects = inputs.load(stock=admin.stock_fields)
    found = steps.writes(admin, objects) + (steps.prunes(admin, objects, selector) if prune else [])
    steps.find_overlaps(admin, found)
    return admin, found


@click.command("apply")
@input_options
@dry_run_option
@click.option(
    "--force",
    is_flag=True,
    help="Overwrite objects that lack the label managed-by=apisixctl, and allow a route without"
    " authentication on paths that another route guards.",
)
@_prune_option
@selector_option
@click.option("-y", "--yes", is_flag=True, help="On a terminal, prune without asking.")
@output_option
@connection_options
def apply(
    inputs: Inputs,
    dry_run: bool,
    force: bool,
    prune: bool,
    selector: dict[str, str],
    yes: bool,
    output: str,
    connection: Connection,
) -> None:
    """Create or update routes, services and plugin configs.

    FILES are files, folders, or - for stdin. Nothing is written unless every object is valid,
    and an unchanged object is not written at all. A route without authentication is refused on
    paths that another route guards.

    \b
    Example:
      apisixctl apply route.yaml
      apisixctl apply routes/ --prune -l team=search --dry-run
    """
    from .control.display import show_results
    from .control.steps import carry_out, check

    admin, steps = _steps(inputs, connection, prune, selector)
    if not check(admin, steps, force=force) or dry_run:
        show_results(steps, output, dry_run=dry_run)
        return
    if doomed := [str(step) for step in steps if step.result == "deleted"]:
        say(f"--prune will delete {', '.join(doomed)}")
        if sys.stdin.isatty() and not yes and not click.confirm("Go on?", err=True):
            raise Failure("stopped; nothing was written")
    show_results(carry_out(admin, steps), output, dry_run=False)


@click.command("diff")
@input_options
@_prune_option
@selector_option
@show_secrets_option
@output_option
@connection_options
def diff(
    inputs: Inputs,
    prune: bool,
    selector: dict[str, str],
    show_secrets: bool,
    output: str,
    connection: Connection,
) -> None:
    """Show what `apply` would change.

    It exits with 0 if the server matches the files, and with 1 if not. Routes that overlap get a
    warning on stderr.

    \b
    Example:
      apisixctl diff route.yaml
    """
    from .control.display import show_diff, warn

    _, steps = _steps(inputs, connection, prune, selector)
    for step in steps:
        warn(step)
    differing = [step for step in steps if step.changes]
    show_diff(differing, output, show_secrets=show_secrets)
    sys.exit(1 if differing else 0)

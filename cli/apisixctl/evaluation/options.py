"""The arguments and options that `explain`, `eval` and `tune` share."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from collections.abc import Callable

FILE = click.Path(dir_okay=False, path_type=Path)

route_option = click.option("--route", "route_id", metavar="ID", help="One of FILE's routes.")
tier_option = click.option("--tier", metavar="NAME", help="The caller's tier.")
variant_option = click.option("--variant", metavar="NAME", help="Decide as this variant does.")
concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1, 64),
    default=4,
    show_default=True,
    help="The most rankings in flight.",
)


def variable_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --header and --var, and pass both to it as the gateway's `variables`."""

    @click.option(
        "-H",
        "--header",
        "headers",
        multiple=True,
        metavar="'NAME: VALUE'",
        help="A request header, for rules and tiers. May be repeated.",
    )
    @click.option(
        "--var",
        "assignments",
        multiple=True,
        metavar="NAME=VALUE",
        help="Another gateway variable, such as consumer_name. May be repeated.",
    )
    @functools.wraps(command)
    def with_variables(
        headers: tuple[str, ...], assignments: tuple[str, ...], **options: Any
    ) -> None:
        variables: dict[str, str] = {}
        for header in headers:
            name, colon, value = map(str.strip, header.partition(":"))
            if not (colon and re.fullmatch(r"[A-Za-z0-9.-]+", name)):
                raise click.UsageError("--header takes 'NAME: VALUE', with dashes in the name")
            name = "http_" + name.lower().replace("-", "_")
            variables[name] = f"{variables[name]}, {value}" if name in variables else value
        for assignment in assignments:
            name, equals, value = assignment.partition("=")
            if not (name and equals):
                raise click.UsageError("--var takes NAME=VALUE")
            variables[name] = value
        command(variables=variables, **options)

    return with_variables

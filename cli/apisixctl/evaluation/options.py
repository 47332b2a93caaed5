"""The arguments and options that `explain`, `eval` and `tune` share."""

from __future__ import annotations

from pathlib import Path

import click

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

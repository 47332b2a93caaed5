"""`apisixctl report`: what a decision log says about traffic, errors, latency and spend."""

from __future__ import annotations

from pathlib import Path

import click

from .console import Failure, output_option, print_json, say


@click.command("report")
@click.argument(
    "logs",
    metavar="LOG...",
    nargs=-1,
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
)
@click.option(
    "--baseline",
    metavar="INSTANCE",
    help="Show the saving against sending everything here. By default, the dearest.",
)
@click.option("--route", "route_id", metavar="ID", help="Only this route.")
@output_option
def command(
    logs: tuple[Path, ...], baseline: str | None, route_id: str | None, output: str
) -> None:
    """Sum up a decision log by instance and by variant.

    LOG is what --decision-log wrote. It may end in .gz, and - reads stdin.

    \b
    Example:
      apisixctl report decisions.jsonl --baseline large
    """
    from .traffic import terminal
    from .traffic.records import LogReader
    from .traffic.sums import Sums

    reader, sums = LogReader(), Sums()
    for path in logs:
        for _, record in reader.read(path):
            if route_id in (None, record.route):
                sums.add(record)
    if reader.skipped and not reader.records:
        raise Failure(f"no line is a record of a decision log. {reader.first_skipped}")
    if route_id is not None and not sums.routes:
        raise Failure(f"--route: the log has no line for {route_id!r}")
    priced = sorted({name for route in sums.routes.values() for name in route.alternatives})
    if baseline is not None and baseline not in priced:
        known = ", ".join(priced) or "none; give the instances a price"
        raise Failure(f"--baseline: the log has no costs for {baseline!r}. It has them for {known}")

    summary = {"lines": reader.records, "skipped": reader.skipped, **sums.summary(baseline)}
    if output == "json":
        print_json(summary)
    else:
        terminal.show(summary)
    if reader.skipped:
        say(f"warning: unreadable lines skipped: {reader.skipped:,}; first {reader.first_skipped}")

"""`apisixctl report`: what a decision log says about traffic, errors, latency and spend."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .console import Failure, output_option, print_json, say
from .evaluation.options import FILE

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from .traffic.records import LogReader, Record
    from .traffic.sums import Sums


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
    help="Show the saving against this instance, beside that against the fallback."
    " By default, the dearest.",
)
@click.option("--route", "route_id", metavar="ID", help="Only this route.")
@click.option("--since", metavar="TIME", help="From this time, such as 2026-03-01 or 7d (ago).")
@click.option("--until", metavar="TIME", help="Up to this time. A date includes its whole day.")
@click.option("--id", "request_id", metavar="ID", help="Tell the story of one request.")
@click.option("--report", type=FILE, metavar="FILE.html", help="Write a page with plots.")
@output_option
def command(
    logs: tuple[Path, ...],
    baseline: str | None,
    route_id: str | None,
    output: str,
    since: str | None = None,
    until: str | None = None,
    request_id: str | None = None,
    report: Path | None = None,
) -> None:
    """Sum up a decision log: traffic, errors, spend and saving.

    The sums are by instance, variant, consumer, tier, rule and day. LOG is what --decision-log
    wrote. It may end in .gz, and - reads stdin. Times are in UTC unless they have an offset.

    \b
    Example:
      apisixctl report decisions.jsonl --since 2026-03-01 --until 2026-03-31 --report march.html
      apisixctl report decisions.jsonl --id 0e4118432057d92e62d738aa
    """
    from .evaluation.output import check_target, write_text
    from .traffic import terminal
    from .traffic.period import read_period
    from .traffic.records import LogReader
    from .traffic.story import Story
    from .traffic.sums import Sums

    reader = LogReader()
    records = _records(reader, logs, route_id)
    if request_id is not None:
        if baseline or since or until or report:
            raise Failure("--id does not go with --baseline, --since, --until or --report")
        story = Story(request_id.strip(), records)
        return print_json(story.as_json()) if output == "json" else story.show()

    if report is not None:
        check_target("--report", report, *logs)
    with closing(Sums(read_period(since, until))) as sums:
        for record in records:
            sums.add(record)
        summary = {"lines": reader.records, "skipped": reader.skipped, **_summary(sums, baseline)}
    if reader.records and not summary["routes"]:
        say("warning: no line of the log is in this period")
    if output == "json":
        print_json(summary)
    else:
        terminal.show(summary)
    if report is not None:
        from .traffic.page import render_page

        write_text(report, render_page(summary))
        say(f"Wrote {report}")


def _records(reader: LogReader, logs: Sequence[Path], route_id: str | None) -> Iterator[Record]:
    has_route = route_id is None
    for path in logs:
        for _, record in reader.read(path):
            if route_id in (None, record.route):
                has_route = True
                yield record
    if reader.skipped and not reader.records:
        raise Failure(f"no line is a record of a decision log. {reader.first_skipped}")
    if not has_route:
        raise Failure(f"--route: the log has no line for {route_id!r}")
    if reader.skipped:
        say(f"warning: unreadable lines skipped: {reader.skipped:,}; first {reader.first_skipped}")


def _summary(sums: Sums, baseline: str | None) -> dict[str, Any]:
    priced = sorted({name for route in sums.routes.values() for name in route.alternatives})
    if baseline is not None and baseline not in priced:
        known = ", ".join(priced) or "none; give the instances a price"
        raise Failure(f"--baseline: the log has no costs for {baseline!r}. It has them for {known}")
    return sums.summary(baseline)

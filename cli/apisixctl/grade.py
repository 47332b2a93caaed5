"""`apisixctl grade`: send prompts to every instance of a route, and score the answers."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from .console import Failure, output_option, print_json, say
from .evaluation.options import FILE, route_option, variable_options

if TYPE_CHECKING:
    from pathlib import Path

_ABOVE_ZERO = click.FloatRange(0, min_open=True)


@click.command("grade")
@click.argument("file", type=FILE)
@click.argument("prompts_file", metavar="PROMPTS", type=FILE)
@click.option(
    "--out", type=FILE, help="Where to write. By default, PROMPTS' name as .graded.jsonl."
)
@click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="INSTANCE",
    help="By default, the dearest. Of several, the first that the rules allow judges.",
)
@click.option(
    "--instance", "instances", multiple=True, metavar="NAME", help="Only this one. May be repeated."
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Grade a sample of N prompts.")
@click.option(
    "--max-spend",
    type=click.FloatRange(0),
    metavar="AMOUNT",
    help="Spend no more than this, in the currency of `price`, counting earlier runs.",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(1),
    default=2048,
    show_default=True,
    help="The output allowance of each call.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, 64),
    default=4,
    show_default=True,
    help="The most prompts under way.",
)
@click.option(
    "--rpm", type=_ABOVE_ZERO, metavar="N", help="The most calls a minute to an instance."
)
@click.option(
    "--timeout", type=_ABOVE_ZERO, default=300, show_default=True, help="Seconds for each call."
)
@click.option("--always-judge", is_flag=True, help="Ask the judge about short references too.")
@click.option("--any-tier", is_flag=True, help="Send logged prompts outside their caller's tier.")
@click.option("--with-answers", is_flag=True, help="Write the answers beside their scores.")
@click.option("--dry-run", is_flag=True, help="Show the estimate, and call nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before spending.")
@variable_options
@route_option
@click.option("--log-route", metavar="ID", help="The route in the log whose prompts to take.")
@click.option("--proxy", metavar="URL", envvar="SYSTEM_ONE_PROXY", help="As for `serve`.")
@output_option
def command(prompts_file: Path, out: Path | None, output: str, **options: Any) -> None:
    """Score every instance's answers to PROMPTS, for eval and tune.

    PROMPTS is JSON Lines or CSV with `prompt`, or a decision log with prompts. An answer is scored
    against the case's `reference` if it has one, and otherwise by a judge.

    This calls the instances, which costs money, so it shows an estimate and asks first. Run it
    again to go on after an interruption. It exits with 1 if it stopped early.

    \b
    Example:
      apisixctl grade route.yaml prompts.jsonl --judge large --max-spend 5
    """
    from .grading import results
    from .grading.budget import CAPPED
    from .grading.run import INTERRUPTED, Order, run

    stem = prompts_file.name.removesuffix(".gz").rpartition(".")[0] or prompts_file.name
    out = out or prompts_file.parent / f"{stem}.graded.jsonl"
    summary = run(Order(prompts_file=prompts_file, out=out, **options))
    if output == "json":
        print_json(summary)
    if options["dry_run"]:
        return
    if output == "text":
        results.show(summary)
    if summary["graded"]:
        say(f"Wrote {out}")
    if summary["stopped"]:
        again = "Run it with a higher cap" if summary["stopped"] == CAPPED else "Run it again"
        say(f"Stopped early: {summary['stopped']}. {again} to go on; nothing is paid twice.")
        sys.exit(130 if summary["stopped"] == INTERRUPTED else 1)
    if not summary["graded"]:
        raise Failure("no prompt could be graded")

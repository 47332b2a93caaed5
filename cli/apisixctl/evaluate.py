"""`apisixctl eval`: measure a route on cases."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from .console import Failure, output_option, print_json, say
from .evaluation.options import FILE, concurrency_option, route_option, tier_option, variant_option

if TYPE_CHECKING:
    from pathlib import Path

    from .evaluation.result import Result


@click.command("eval")
@click.argument("file", type=FILE)
@click.argument("cases_file", metavar="CASES", type=FILE)
@click.option(
    "--min-accuracy",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Exit with 1 below this accuracy, such as 0.8.",
)
@click.option("--report", type=FILE, metavar="FILE.html", help="Write a page with charts.")
@click.option(
    "--misses", type=click.IntRange(0), default=10, show_default=True, help="How many to print."
)
@route_option
@tier_option
@variant_option
@concurrency_option
@output_option
def command(
    file: Path,
    cases_file: Path,
    min_accuracy: float | None,
    report: Path | None,
    misses: int,
    route_id: str | None,
    tier: str | None,
    variant: str | None,
    concurrency: int,
    output: str,
) -> None:
    """Measure how well FILE's route sends CASES where they belong.

    CASES is JSON Lines or CSV with `prompt` and `expected`, an instance's name. With `scores` by
    instance it shows quality against cost. The ranker is asked for each case; no LLM is called.

    \b
    Example:
      apisixctl eval route.yaml cases.jsonl --min-accuracy 0.8 --report eval.html
    """
    import asyncio

    from apisix_system_one.route.files import load_route

    from .evaluation import offline, page, quality, terminal
    from .evaluation.cases import read_cases
    from .evaluation.output import check_target, write_text
    from .evaluation.result import measure
    from .evaluation.trial import open_examiner

    conf = offline.one_policy(offline.router_conf(load_route(file, route_id)), variant)
    offline.check_name("--tier", tier, conf.system_one_opts.tiers)
    cases = read_cases(cases_file, [each.name for each in conf.instances])
    if cases[0].scores:
        quality.scored_as(conf, cases)
    if min_accuracy is not None and cases[0].expected is None:
        raise Failure(f"--min-accuracy needs cases with expected; {cases_file} has only scores")
    if report is not None:
        check_target("--report", report, file, cases_file)

    async def run() -> Result:
        async with open_examiner(concurrency, tier) as examiner:
            return measure(conf, await examiner.run(conf, cases, "Ranking"))

    result = asyncio.run(run())
    if output == "json":
        print_json(result.as_json())
    else:
        terminal.show(result, misses)
    if report is not None:
        write_text(report, page.render_page(result))
        say(f"Wrote {report}")
    if result.failed == result.cases:
        raise Failure(f"every case failed: {next(iter(result.failures))}")
    accuracy = result.labelled.accuracy if result.labelled else 0
    if min_accuracy is not None and not accuracy >= min_accuracy:
        say(f"The accuracy of {accuracy:.4f} is below --min-accuracy {min_accuracy:g}.")
        sys.exit(1)

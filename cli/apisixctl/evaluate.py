"""`apisixctl eval`: measure a route on cases."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from .console import Failure, output_option, print_json, say
from .evaluation.options import (
    FILE,
    concurrency_option,
    route_option,
    tier_option,
    variable_options,
    variant_option,
)

if TYPE_CHECKING:
    from pathlib import Path

    from apisix_system_one.route.files import RouteObject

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
@click.option(
    "--shuffle", is_flag=True, help="Rank again in up to 3 other orders, and count changed picks."
)
@route_option
@tier_option
@variable_options
@variant_option
@concurrency_option
@output_option
def command(
    file: Path,
    cases_file: Path,
    min_accuracy: float | None,
    report: Path | None,
    misses: int,
    shuffle: bool,
    route_id: str | None,
    tier: str | None,
    variables: dict[str, str],
    variant: str | None,
    concurrency: int,
    output: str,
) -> None:
    """Measure how well FILE's route sends CASES where they belong.

    CASES is JSON Lines or CSV with `prompt` and `expected`, an instance's name. With `scores` by
    instance it shows quality against cost. The ranker is asked for each case; no LLM is called.
    FILE may also hold a route of APISIX's `semantic` balancer, to compare with.

    \b
    Example:
      apisixctl eval route.yaml cases.jsonl --min-accuracy 0.8 --report eval.html
    """
    import asyncio

    from apisix_system_one.rankers.table import kinds_of

    from .evaluation import offline, page, quality, semantic, terminal
    from .evaluation.cases import read_cases
    from .evaluation.output import check_target, write_text
    from .evaluation.result import measure
    from .evaluation.shuffle import measure_shuffled
    from .evaluation.trial import open_examiner

    route = _route(file, route_id)
    is_ours = route.conf is not None
    if shuffle and not is_ours:
        raise Failure("--shuffle: the semantic balancer does not depend on the instances' order")
    conf = offline.router_conf(route) if is_ours else semantic.semantic_conf(route)
    conf = offline.one_policy(conf, variant)
    tier = offline.tier_of(conf, tier, variables)
    given = cases = read_cases(cases_file, [each.name for each in conf.instances])
    if not all(kind.is_local(conf.system_one_opts) for kind in kinds_of(conf.system_one_opts)):
        cases = [case for case in given if not case.private]
    if not cases:
        raise Failure(f"{cases_file}: every case is private, and the route's ranker is remote")
    if cases[0].scores is not None:
        quality.scored_as(conf, cases)
    if min_accuracy is not None and cases[0].expected is None:
        raise Failure(f"--min-accuracy needs cases with expected; {cases_file} has only scores")
    if report is not None:
        check_target("--report", report, file, cases_file)

    async def run() -> Result:
        async with open_examiner(concurrency, tier, variables) as examiner:
            if not is_ours:
                return measure(conf, await semantic.run_semantic(examiner, conf, cases))
            trials = await examiner.run(conf, cases, "Ranking")
            result = measure(conf, trials)
            result.shuffled = await measure_shuffled(examiner, conf, trials) if shuffle else None
            return result

    result = asyncio.run(run())
    if withheld := len(given) - len(cases):
        result.notes.append(f"Private cases left out, since the ranker is remote: {withheld:,}")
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


def _route(file: Path, route_id: str | None) -> RouteObject:
    """One of ours, or a `semantic` one if --route names it or the file has none of ours."""
    from apisix_system_one.route.files import choose_route, load_objects

    from .evaluation.semantic import is_semantic

    objects = load_objects(file)
    named = [each for each in objects if route_id in (None, each.id)]
    theirs = list(filter(is_semantic, named))
    if not theirs or any(each.conf for each in named):
        return choose_route(objects, route_id, str(file))
    if theirs[1:]:
        known = ", ".join(each.id for each in theirs)
        raise Failure(f"{file}: choose one of its routes with --route: {known}")
    return theirs[0]

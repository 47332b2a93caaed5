"""The command line of the speed benchmarks."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import Any

import click

from t.apisix.node import scratch_folder

from . import bodies, measures, memory, mocks, overload, rival
from .harness import Bench
from .load import FellBack

MEASURES = {
    each.__name__: each
    for each in (
        *(measures.unique, measures.cached, measures.agent, measures.builtin, measures.in_flight),
        *(measures.deadline, measures.scaling, measures.rules, bodies.bodies, measures.start_up),
        *(overload.overload, rival.end_to_end),
        *(memory.many_routes, memory.memory, memory.local_memory),
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--rounds", type=click.IntRange(min=1), default=5, show_default=True)
@click.option(
    "--seconds", type=click.IntRange(min=1), default=5, show_default=True, help="Of a run."
)
@click.option("--litellm", type=click.Path(exists=True, resolve_path=True), help="Its command.")
@click.option(
    "--gguf",
    type=click.Path(exists=True, resolve_path=True),
    help="all-MiniLM-L6-v2 for llama-server, which must be on PATH.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder with routes.yaml and prompts.jsonl, as for ranker_quality.py.",
)
def main(names: tuple[str, ...], **settings: Any) -> None:
    """Print a table of these measures, or of all. Linux only.

    It exits with 1 if a target is missed, and with 2 if a request fell back or failed.
    """
    if missing := [tool for tool in ("apisix", "nginx", "wrk") if not shutil.which(tool)]:
        raise click.UsageError(f"not on PATH: {', '.join(missing)}")
    folder, all_met = scratch_folder(), True
    click.echo("| Measure | Result | Target | Detail |\n| --- | --- | --- | --- |")
    try:
        with mocks.instant(folder) as url:
            bench = Bench(folder, url, **settings)
            for line in (line for name in names or MEASURES for line in MEASURES[name](bench)):
                result = line.result if line.is_met else f"{line.result} (missed)"
                click.echo(f"| {line.measure} | {result} | {line.target} | {line.detail} |")
                all_met &= line.is_met
    except FellBack as error:
        click.echo(f"error: {error}The logs are in {folder}.", err=True)
        sys.exit(2)
    shutil.rmtree(folder)
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()

"""`apisixctl tune`: a better route file, from labels, feedback or grades."""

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
)

if TYPE_CHECKING:
    from pathlib import Path

    from .tuning.graded import Saving
    from .tuning.run import Tuning


@click.command("tune")
@click.argument("file", type=FILE)
@click.argument("cases_file", metavar="[CASES]", type=FILE, required=False)
@click.option("--out", type=FILE, metavar="FILE", help="The new file; NAME.tuned.yaml by default.")
@click.option("--force", is_flag=True, help="Write it even if it exists, or is no better.")
@click.option(
    "--keep-quality",
    "keep",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Route graded CASES by quality and cost, keeping this share of the best, such as 0.99.",
)
@click.option(
    "--set-aside",
    "share",
    type=click.FloatRange(0, 0.9),
    default=0.25,
    show_default=True,
    metavar="SHARE",
    help="Of the cases, to keep out of the new file, so that eval has new ones.",
)
@click.option("--draft-examples", is_flag=True, help="Have one of the route's LLMs write examples.")
@click.option("--draft-with", metavar="INSTANCE", help="That LLM; the fallback by default.")
@click.option("--log-route", metavar="ID", help="The route's id in the log, if it is another.")
@route_option
@tier_option
@variable_options
@concurrency_option
@output_option
def command(
    file: Path,
    cases_file: Path | None,
    out: Path | None,
    force: bool,
    keep: float | None,
    share: float,
    draft_examples: bool,
    draft_with: str | None,
    log_route: str | None,
    route_id: str | None,
    tier: str | None,
    variables: dict[str, str],
    concurrency: int,
    output: str,
) -> None:
    """Write a route with better examples, or one that keeps the quality for less.

    CASES is as for eval, or a decision log with prompts and feedback. With --keep-quality it is
    what `apisixctl grade` wrote. The figures are cross-validated. If the new route is worse, or
    shows no saving, nothing is written and the exit code is 1. FILE is never changed, and no key
    is copied.

    \b
    Example:
      apisixctl tune route.yaml cases.jsonl --out better.yaml
      apisixctl tune route.yaml graded.jsonl --keep-quality 0.99
      apisixctl tune route.yaml --draft-examples
    """
    drafts = draft_examples or draft_with is not None
    if keep is not None and (cases_file is None or drafts):
        raise click.UsageError("--keep-quality takes graded CASES, and no drafts")
    if cases_file is None and not drafts:
        raise click.UsageError("give CASES, --draft-examples or both")

    import asyncio

    from apisix_system_one.route.files import load_route

    from .evaluation import offline
    from .evaluation.output import write_text
    from .tuning import graded, run
    from .tuning.labels import read_labels
    from .tuning.rewrite import Rewrite

    route = load_route(file, route_id)
    conf = offline.one_policy(offline.router_conf(route), None)
    tier = offline.tier_of(conf, tier, variables)
    offline.check_name("--draft-with", draft_with, (each.name for each in conf.instances))
    if drafts and conf.system_one_opts.embeddings is None:
        raise Failure("only embeddings use examples; add `embeddings: {provider: local}` first")
    out = _target(out, file, cases_file, force=force)
    found: Tuning | Saving
    if keep is not None and cases_file is not None:
        found = asyncio.run(graded.tune(conf, cases_file, keep, tier, variables))
        objection = None if found.is_shown else "The tuned route shows no gain"
    else:
        if conf.system_one_opts.quality is not None:
            raise Failure("this route ranks by `quality`, not by examples; give --keep-quality")
        labels = read_labels(cases_file, conf, log_route) if cases_file else None
        drafter = (draft_with or conf.fallback) if drafts else None
        found = asyncio.run(
            run.tune(
                route,
                conf,
                labels,
                drafter=drafter,
                share=share,
                concurrency=concurrency,
                tier=tier,
                variables=variables,
            )
        )
        objection = "The tuned route scores lower" if found.is_worse else None
    rewrite = Rewrite(file, route, found.changes)
    writes = force or objection is None
    if writes:
        if out.suffix == ".json" and not rewrite.fits_json:
            out = _target(out.with_suffix(".yaml"), file, cases_file, force=force)
            found.notes.append("The file is YAML, since JSON has no comments and one document.")
        write_text(out, rewrite.as_json() if out.suffix == ".json" else rewrite.as_yaml())
        found.notes += [
            f"The key at {place} was not copied; set the variable {name} to it."
            for name, place in rewrite.variables.items()
        ]
    if output == "json":
        print_json({"file": str(out) if writes else None, **found.as_json()})
    elif isinstance(found, run.Tuning):
        run.show(found)
    else:
        graded.show(found)
    if not writes:
        say(f"{objection}, so it was not written. --force writes it.")
        sys.exit(1)
    lost = "" if rewrite.keeps_layout else " Its comments and anchors were not carried over."
    say(f"Wrote {out}. Review it, then put it in place of {file}.{lost}")


def _target(out: Path | None, file: Path, cases_file: Path | None, *, force: bool) -> Path:
    from .evaluation.output import check_target

    if out is None:
        stem = file.name.removesuffix(".j2").rpartition(".")[0] or file.name
        out = file.with_name(f"{stem}.tuned.yaml")
    if out.suffix.lower() == ".j2":
        raise Failure("--out: the tuned route is no template; give a name that ends in .yaml")
    check_target("--out", out, file, cases_file)
    if out.exists() and not force:
        raise Failure(f"{out} exists. Name another with --out, or replace it with --force.")
    return out

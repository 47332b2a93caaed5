"""`apisixctl tune`: a better route file, from labels and feedback."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from .console import Failure, output_option, print_json, say
from .evaluation.options import FILE, concurrency_option, route_option, tier_option

if TYPE_CHECKING:
    from pathlib import Path


@click.command("tune")
@click.argument("file", type=FILE)
@click.argument("cases_file", metavar="[CASES]", type=FILE, required=False)
@click.option("--out", type=FILE, metavar="FILE", help="The new file; NAME.tuned.yaml by default.")
@click.option("--force", is_flag=True, help="Write it even if it exists, or scores lower.")
@click.option(
    "--set-aside",
    "share",
    type=click.FloatRange(0.05, 0.9),
    default=0.25,
    show_default=True,
    metavar="SHARE",
    help="Of the cases, to judge by.",
)
@click.option("--draft-examples", is_flag=True, help="Have one of the route's LLMs write examples.")
@click.option("--draft-with", metavar="INSTANCE", help="That LLM; the fallback by default.")
@click.option("--log-route", metavar="ID", help="The route's id in the log, if it is another.")
@route_option
@tier_option
@concurrency_option
@output_option
def command(
    file: Path,
    cases_file: Path | None,
    out: Path | None,
    force: bool,
    share: float,
    draft_examples: bool,
    draft_with: str | None,
    log_route: str | None,
    route_id: str | None,
    tier: str | None,
    concurrency: int,
    output: str,
) -> None:
    """Write a route with better examples, temperature and threshold.

    CASES is as for eval, or a decision log with prompts and feedback. Some cases are set aside to
    show before and after; if after is worse, nothing is written and the exit code is 1. FILE is
    never changed, and no key is copied.

    \b
    Example:
      apisixctl tune route.yaml cases.jsonl --out better.yaml
      apisixctl tune route.yaml --draft-examples
    """
    drafts = draft_examples or draft_with is not None
    if cases_file is None and not drafts:
        raise click.UsageError("give CASES, --draft-examples or both")

    import asyncio

    from apisix_system_one.route.files import load_route

    from .evaluation import offline
    from .evaluation.output import write_text
    from .tuning import run
    from .tuning.labels import read_labels
    from .tuning.rewrite import Rewrite

    route = load_route(file, route_id)
    conf = offline.one_policy(offline.router_conf(route), None)
    offline.check_name("--tier", tier, conf.system_one_opts.tiers)
    offline.check_name("--draft-with", draft_with, (each.name for each in conf.instances))
    if drafts and conf.system_one_opts.embeddings is None:
        raise Failure("only embeddings use examples; add `embeddings: {provider: local}` first")
    out = _target(out, file, cases_file, force=force)
    labels = read_labels(cases_file, conf, log_route) if cases_file else None

    drafter = (draft_with or conf.fallback) if drafts else None
    found = asyncio.run(
        run.tune(
            route, conf, labels, drafter=drafter, share=share, concurrency=concurrency, tier=tier
        )
    )
    rewrite = Rewrite(file, route, found.changes)
    writes = force or not found.is_worse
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
    else:
        run.show(found)
    if not writes:
        say("The tuned route scores lower, so it was not written. --force writes it.")
        sys.exit(1)
    say(f"Wrote {out}. Review it, then put it in place of {file}; comments were not carried over.")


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

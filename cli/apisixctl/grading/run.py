"""One run of `grade`: estimate, ask the user, call the instances and write the cases."""

from __future__ import annotations

import asyncio
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from apisix_system_one.gateways.shared.loading import until_stopped
from apisix_system_one.network.http_client import Client
from apisix_system_one.route.files import load_route

from ..console import Failure, say
from ..evaluation.output import check_target
from ..evaluation.trial import progress_bar
from ..traffic.layout import money
from . import results
from .budget import Budget, Halt, Halted
from .clearance import Clearance
from .grader import Grader
from .journal import Journal, journal_of
from .panel import seat
from .prompts import read_prompts
from .respondent import Line

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

    from .prompts import Prompt

INTERRUPTED = "it was interrupted"

_PROGRESS_SECONDS = 10  # between lines, where there is no terminal for a bar


@dataclass(frozen=True)
class Order:
    """The command's arguments."""

    file: Path
    prompts_file: Path
    out: Path
    judges: Sequence[str]
    instances: Sequence[str]
    limit: int | None
    max_spend: float | None
    max_tokens: int
    concurrency: int
    rpm: float | None
    timeout: float
    always_judge: bool
    any_tier: bool
    with_answers: bool
    dry_run: bool
    yes: bool
    route_id: str | None
    log_route: str | None
    proxy: str | None
    variables: Mapping[str, str]


def run(order: Order) -> dict[str, Any]:
    route = load_route(order.file, order.route_id)
    conf, out = route.conf, order.out
    assert conf is not None
    prompts, left_out = read_prompts(order.prompts_file, route.id, order.log_route, order.limit)
    for cause, count in left_out.items():
        say(f"Left out, {cause}: {count:,}.")
    check_target("--out", out, order.file, order.prompts_file)
    names = [each.name for each in conf.instances]
    clearance = Clearance(conf.system_one_opts, names, order.variables, order.any_tier)

    with closing(Journal(journal_of(out))) as journal, asyncio.Runner() as runner:
        if out.exists() and journal.is_empty:
            raise Failure(f"--out: {out} exists, and has no journal to go on from; move it away")
        halt, client = Halt(), runner.run(_client(order.proxy))
        budget = Budget(journal, order.max_spend, halt)
        line = Line(client, budget, halt, order.timeout, order.rpm, conf.ssl_verify)
        respondents, judges = seat(conf, order.instances, order.judges, order.max_tokens, line)
        grader = Grader(respondents, judges, clearance, journal, line, order.always_judge)
        if order.max_spend is not None and (free := results.unpriced(grader)):
            raise Failure(
                f"--max-spend needs a price for {', '.join(free)};"
                " for one that costs nothing, write price: {input: 0, output: 0}"
            )
        open_prompts, estimate = results.announce(grader, prompts)
        if order.dry_run:
            calls = {"calls": estimate.calls, "judge_calls": estimate.judge_calls}
            costs = {"estimated_cost": estimate.usual, "highest_cost": estimate.most}
            return {"prompts": len(prompts), **calls, **costs}
        if open_prompts:
            _confirm(order)
            runner.run(_grade(grader, open_prompts, order.concurrency))
        return results.write_cases(grader, prompts, out, order.with_answers) | {
            "spend": round(budget.spent - budget.earlier, 9),
            "total_spend": round(budget.spent, 9),
            "stopped": halt.cause,
        }


async def _client(proxy: str | None) -> Client:
    return Client(proxy=proxy)


def _confirm(order: Order) -> None:
    cap = "no cap" if order.max_spend is None else f"a cap of {money(order.max_spend)}"
    try:
        if order.yes or click.confirm(f"Go on, with {cap}?", err=True):
            return
    except click.Abort:
        say("")
    raise Failure("nothing was sent. To go on, answer y or give --yes")


async def _grade(grader: Grader, prompts: Sequence[Prompt], concurrency: int) -> None:
    halt, budget, waiting = grader.line.halt, grader.line.budget, iter(prompts)
    done, said_at = 0, time.monotonic()

    def interrupt(_: object) -> None:
        say("Waiting for the calls under way, which are paid for. Interrupt again to drop them.")
        halt.set(INTERRUPTED)

    async def work() -> None:
        nonlocal done, said_at
        with suppress(Halted):
            for prompt in waiting:
                await halt.sleep(0)
                await grader.grade(prompt)
                done += 1
                progress.update(bar, completed=done, description=f"Spent {money(budget.spent)}")
                if progress.disable and time.monotonic() - said_at >= _PROGRESS_SECONDS:
                    said_at = time.monotonic()
                    say(f"{done:,} of {len(prompts):,} prompts; spent {money(budget.spent)}")

    until_stopped().add_done_callback(interrupt)
    with closing(grader.line.client), progress_bar() as progress:
        bar = progress.add_task("Grading", total=len(prompts))
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(concurrency):
                    workers.create_task(work())
        except* Failure as failures:  # the journal cannot be written
            raise _first(failures) from None


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error

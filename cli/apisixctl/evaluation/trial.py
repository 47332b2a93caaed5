"""Puts cases through the router, a few at a time, with a progress bar."""

from __future__ import annotations

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from rich.progress import MofNCompleteColumn, Progress

from apisix_system_one.network.http_client import Client
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.router import Router

from .. import console
from .offline import chat_request, quiet_services
from .patience import BlindPool, PatientPool

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Mapping, Sequence

    from apisix_system_one.decision import Decision
    from apisix_system_one.plan import Request
    from apisix_system_one.route.router_conf import RouterConf
    from apisix_system_one.runtime.services import Services

    from .cases import Case


WITHHELD = "(withheld, since a rule matched)"


class Trial(NamedTuple):
    case: Case
    decision: Decision

    @property
    def failure(self) -> str | None:
        """Why the case has no decision that could be right."""
        if self.decision.error is not None:
            return str(self.decision.error)
        refusal = self.decision.plan.refusal
        return refusal.body["error"]["message"] if refusal else None

    @property
    def is_private(self) -> bool:
        return self.case.private or self.decision.verdict.private

    @property
    def picked(self) -> str | None:
        return None if self.failure else self.decision.plan.instances[0]


def progress_bar() -> Progress:
    return Progress(
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        Progress.get_default_columns()[-1],
        console=console.err,
        transient=True,
        disable=not console.err.is_terminal,
    )


@dataclass
class Examiner:
    client: Client
    services: Services
    concurrency: int
    tier: str | None
    variables: Mapping[str, str] = field(default_factory=dict)

    def request(self, case: Case) -> Request:
        request = chat_request(case.prompt, self.tier)
        request.variables = self.variables
        return request

    async def run(self, conf: RouterConf, cases: Sequence[Case], title: str) -> list[Trial]:
        router = Router(conf, self.services)
        try:
            await router.prepare()
        except RankerError as error:
            raise console.Failure(f"the embeddings are not ready: {error}") from None
        trials: dict[int, Trial] = {}
        waiting = enumerate(cases)

        async def work() -> None:
            for index, case in waiting:
                decision = await router.decide(self.request(case), explain=False)
                trials[index] = Trial(case, decision)
                progress.advance(bar)

        with progress_bar() as progress:
            bar = progress.add_task(title, total=len(cases))
            await asyncio.gather(*(work() for _ in range(self.concurrency)))
        return [trials[index] for index in range(len(cases))]

    async def screen(self, conf: RouterConf, cases: Sequence[Case]) -> list[Trial]:
        """What the route's rules make of each case. No text leaves the process."""
        async with quiet_services() as services:
            services.rankers = BlindPool(services.client, services.metrics, cache_size=1)
            return await replace(self, services=services).run(conf, cases, "Checking the rules")


@asynccontextmanager
async def open_examiner(
    concurrency: int, tier: str | None = None, variables: Mapping[str, str] | None = None
) -> AsyncIterator[Examiner]:
    """For the policies of one route."""
    async with quiet_services() as services:
        services.rankers = PatientPool(services.client, services.metrics, cache_size=1)
        yield Examiner(services.client, services, concurrency, tier, variables or {})

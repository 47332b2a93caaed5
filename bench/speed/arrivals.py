"""Requests that arrive at a fixed rate whether or not earlier ones were answered, as users' do."""

from __future__ import annotations

import asyncio
import json
import random
import time
from typing import TYPE_CHECKING, NamedTuple

from yarl import URL

from apisix_system_one.network.http_client import Client
from apisix_system_one.plan import PICKED_HEADER, REASON_HEADER

from .load import FellBack
from .routes import library

if TYPE_CHECKING:
    from collections.abc import Iterable

HAS_RANKING = ("ranked", "below_threshold", "degraded")


class Answer(NamedTuple):
    reason: str
    instance: str
    ms: float
    """From when the request was due, so that a slow generator flatters nothing."""


def long_prompt(dice: random.Random) -> str:
    """Of mixed subjects, so that the ranker's cheap stage is seldom sure of it."""
    kinds = dice.sample(library(), 14)
    return " ".join(dice.choice(kind["prompts"][:12]) for kind in kinds)[:1900]


async def send(requests: Iterable[tuple[str, str]], per_second: float) -> list[Answer]:
    """`requests` are URLs and prompts. Raises FellBack if one fails."""
    client, started, tasks = Client(), time.monotonic(), []

    async def one(url: str, prompt: str, due: float) -> Answer:
        body = {"model": "auto", "messages": [{"role": "user", "content": prompt}]}
        headers = {"content-type": "application/json"}
        with await client.request("POST", URL(url), headers, json.dumps(body).encode(), 60) as got:
            while await got.read():
                pass
        if got.status != 200:
            raise FellBack(f"{url} answered {got.status}")
        reason, picked = (got.headers.get(h.lower(), "") for h in (REASON_HEADER, PICKED_HEADER))
        return Answer(reason, picked, (time.monotonic() - due) * 1000)

    try:
        for number, request in enumerate(requests):
            due = started + number / per_second
            await asyncio.sleep(due - time.monotonic())
            tasks.append(asyncio.create_task(one(*request, due)))
        return await asyncio.gather(*tasks)
    finally:
        client.close()


def ranked(answers: list[Answer]) -> int:
    return sum(answer.reason in HAS_RANKING for answer in answers)

"""Requests that arrive at a fixed rate whether or not earlier ones were answered, as users' do."""

from __future__ import annotations

import asyncio
import gc
import random
import time
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import orjson
from yarl import URL

from apisix_system_one.network.http_client import Client, HttpError
from apisix_system_one.plan import PICKED_HEADER, REASON_HEADER

from .load import FellBack
from .routes import library

if TYPE_CHECKING:
    from collections.abc import Iterable

HAS_RANKING = ("ranked", "below_threshold", "degraded")
PATIENCE_SECONDS = 60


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
    """`requests` are URLs and prompts. Raises FellBack if one is answered with an error."""
    # What can be done beforehand is, since the generator shares the cores with what it measures.
    parse = cache(URL)
    ready = [(parse(url), _body(prompt)) for url, prompt in requests]
    headers = {"content-type": "application/json"}
    client, started, tasks = Client(), time.monotonic(), []

    async def one(url: URL, body: bytes, due: float) -> Answer:
        try:
            with await client.request("POST", url, headers, body, None) as got:
                while await got.read():
                    pass
        except HttpError:  # as when the gateway's queue of new connections overflows
            return Answer("unanswered", "", (time.monotonic() - due) * 1000)
        if got.status != 200:
            raise FellBack(f"{url} answered {got.status}")
        reason, picked = (got.headers.get(h.lower(), "") for h in (REASON_HEADER, PICKED_HEADER))
        return Answer(reason, picked, (time.monotonic() - due) * 1000)

    try:
        gc.disable()  # its pauses would count as the gateway's
        async with asyncio.timeout(len(ready) / per_second + PATIENCE_SECONDS):
            for number, request in enumerate(ready):
                due = started + number / per_second
                if (early := due - time.monotonic()) > 0:
                    await asyncio.sleep(early)
                tasks.append(asyncio.create_task(one(*request, due)))
            return await asyncio.gather(*tasks)
    finally:
        gc.enable()
        client.close()


def _body(prompt: str) -> bytes:
    return orjson.dumps({"model": "auto", "messages": [{"role": "user", "content": prompt}]})


def ranked(answers: list[Answer]) -> int:
    return sum(answer.reason in HAS_RANKING for answer in answers)

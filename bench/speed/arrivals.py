"""Requests that arrive at a fixed rate whether or not earlier ones were answered, as users' do."""

from __future__ import annotations

import asyncio
import gc
import random
import time
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import httptools
import orjson
from yarl import URL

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


class _Connection(asyncio.Protocol):
    """A bare client, since the generator shares the cores with what it measures."""

    def connection_made(self, transport: Any) -> None:
        self.transport, self._parser = transport, httptools.HttpResponseParser(self)
        self._status: asyncio.Future[int] | None = None

    def ask(self, request: bytes) -> asyncio.Future[int]:
        """The answer's status, or 0 if the connection closes first."""
        self.headers: dict[bytes, bytes] = {}
        self._status = asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self._status

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_message_complete(self) -> None:
        self._end(self._parser.get_status_code())
        if not self._parser.should_keep_alive():
            self.transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(0)

    def _end(self, status: int) -> None:
        if self._status is not None and not self._status.done():
            self._status.set_result(status)


async def send(requests: Iterable[tuple[str, str]], per_second: float) -> list[Answer]:
    """`requests` are URLs of one server, and prompts. Raises FellBack if one gets an error."""
    parse = cache(URL)
    ready = [(parse(url), _request(parse(url), prompt)) for url, prompt in requests]
    loop, started, tasks = asyncio.get_running_loop(), time.monotonic(), []
    idle: list[_Connection] = []
    names = [name.lower().encode() for name in (REASON_HEADER, PICKED_HEADER)]

    async def one(url: URL, request: bytes, due: float) -> Answer:
        while idle and idle[-1].transport.is_closing():
            idle.pop()
        status = 0
        with suppress(OSError):  # as when the gateway's queue of new connections overflows
            if not idle:
                connecting = loop.create_connection(_Connection, url.host or "", url.port or 80)
                idle.append((await connecting)[1])
            connection = idle.pop()
            status = await connection.ask(request)
        if not status:
            return Answer("unanswered", "", (time.monotonic() - due) * 1000)
        idle.append(connection)
        if status != 200:
            raise FellBack(f"{url} answered {status}")
        reason, picked = (connection.headers.get(name, b"").decode() for name in names)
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
        for each in idle:
            each.transport.close()


def _request(url: URL, prompt: str) -> bytes:
    body = orjson.dumps({"model": "auto", "messages": [{"role": "user", "content": prompt}]})
    head = f"POST {url.raw_path} HTTP/1.1\r\nHost: {url.raw_authority}\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def ranked(answers: list[Answer]) -> int:
    return sum(answer.reason in HAS_RANKING for answer in answers)

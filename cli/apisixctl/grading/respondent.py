"""One instance as `grade` calls it: at its own pace, within the budget, and with retries."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import orjson

from apisix_system_one.conversation import ALLOWANCES
from apisix_system_one.conversation.tokens import estimate_tokens
from apisix_system_one.gateways.shared import upstream
from apisix_system_one.gateways.shared.answer import AnswerReader
from apisix_system_one.gateways.shared.parameters import ceiling
from apisix_system_one.gateways.shared.verdict import is_overflow
from apisix_system_one.network.http_client import ConnectionBroke, HttpError
from apisix_system_one.network.retry_after import retry_after
from apisix_system_one.policy.cost import charge
from apisix_system_one.route.plugin import LlmOptions

from ..console import say
from .dialects import PROTOCOLS, question, read_answer

if TYPE_CHECKING:
    from collections.abc import Mapping

    from apisix_system_one.network.http_client import Client
    from apisix_system_one.route.plugin import Instance

    from .budget import Budget, Halt

MAX_ANSWER_BYTES = 8 * 1024 * 1024
FIRST_PAUSE_SECONDS = 1.0
MOST_TRIES = 3  # of one call, after a 5xx or a failure to connect
MOST_RATE_LIMITS = 8  # for one call
FAILURES_TO_GIVE_UP = 10  # in a row

_WRAPPING_TOKENS = 100  # that a chat template may put around a message


class CallFailed(Exception):
    """The message says why, and quotes nothing that the instance sent."""

    def __init__(self, cause: str, status: int | None = None, *, may_retry: bool = False) -> None:
        super().__init__(cause)
        self.status = status
        self.may_retry = may_retry


class Answer(msgspec.Struct):
    text: str
    model: str
    output_tokens: int
    cut_at: int | None = None
    """The output allowance, if the answer ended because it reached it."""


@dataclass
class Line:
    """What the calls to all instances share."""

    client: Client
    budget: Budget
    halt: Halt
    timeout: float
    per_minute: float | None
    verify: bool


class Respondent:
    def __init__(self, instance: Instance, max_tokens: int, line: Line) -> None:
        """Raises Unsupported."""
        self.name = instance.name
        self.instance = instance
        self.model = str(instance.options.get("model") or instance.name)
        self.allowance = min(max_tokens, ceiling(instance) or max_tokens)
        self.given_up: str | None = None
        limit = {"llm_options": LlmOptions(max_tokens=self.allowance)}
        options = {key: value for key, value in instance.options.items() if key not in ALLOWANCES}
        changes = {"override": instance.override.model_copy(update=limit), "options": options}
        targets = upstream.targets(instance.model_copy(update=changes))
        self._protocol = next(each for each in PROTOCOLS if each in targets)
        self._target = targets[self._protocol]
        address = str(self._target.url.with_query(None))
        self.identity = (self.name, address, options, self._target.body.merge)
        """What its answers depend on. A new key or price does not change it."""
        self._line = line
        self._next_start = 0.0
        self._failures = 0
        self._takes_schema = True

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        price = self.instance.price
        return charge(price, input_tokens, output_tokens) if price else 0.0

    def most(self, size: int) -> float:
        """The highest cost of a question of that many bytes. No token is less than a byte."""
        return self.cost(size + _WRAPPING_TOKENS, self.allowance)

    async def ask(self, text: str, schema: dict[str, Any] | None = None) -> Answer:
        """Raises CallFailed or Halted."""
        if schema is not None and self._takes_schema:
            try:
                return await self._persist(text, schema)
            except CallFailed as error:
                if error.status not in (400, 422):
                    raise
            answer = await self._persist(text, None)
            self._takes_schema = False
            return answer
        return await self._persist(text, None)

    def note(self, failure: str | None) -> None:
        """Give up on an instance that keeps failing, in place of paying for more of that."""
        self._failures = self._failures + 1 if failure else 0
        if self._failures >= FAILURES_TO_GIVE_UP and not self.given_up:
            self.given_up = failure
            say(f"warning: giving up on {self.name}, after {self._failures} failures: {failure}")

    async def _persist(self, text: str, schema: dict[str, Any] | None) -> Answer:
        body = self._target.body.apply(question(self._protocol, text, schema))
        for name in ("stream", "stream_options", "n"):
            body.pop(name, None)
        tries = limits = 0
        while True:
            await self._wait_for_turn()
            try:
                return await self._call(orjson.dumps(body), limits)
            except CallFailed as error:
                limits += error.status == 429
                tries += error.status != 429
                if not error.may_retry or tries == MOST_TRIES or limits == MOST_RATE_LIMITS:
                    raise
                if error.status != 429:
                    await self._line.halt.sleep(FIRST_PAUSE_SECONDS * tries)

    async def _wait_for_turn(self) -> None:
        await self._line.halt.sleep(0)
        while not self.given_up and (wait := self._next_start - time.monotonic()) > 0:
            await self._line.halt.sleep(wait)
        if self.given_up:
            raise CallFailed(self.given_up)
        if self._line.per_minute:
            self._next_start = time.monotonic() + 60 / self._line.per_minute

    async def _call(self, body: bytes, limits: int) -> Answer:
        """A call that may have been billed is not tried again, and its booking stands."""
        budget, most = self._line.budget, self.most(len(body))
        budget.book(most)
        try:
            async with asyncio.timeout(self._line.timeout):
                status, headers, raw = await self._exchange(body)
        except TimeoutError:
            raise CallFailed(f"no answer within {self._line.timeout:g} s") from None
        except HttpError as error:
            is_unsent = not isinstance(error, ConnectionBroke)
            budget.correct(-most * is_unsent)
            raise CallFailed(str(error), may_retry=is_unsent) from None
        if status != 200:
            budget.correct(-most)
            raise self._refusal(status, headers, raw, limits)
        text, model, is_cut = read_answer(raw)
        usage = AnswerReader()
        usage.read_whole(raw)
        output = max(usage.output_tokens or 0, 0) or estimate_tokens(text.encode())
        sent = max(usage.input_tokens or 0, 0) or estimate_tokens(body)
        budget.correct(self.cost(sent, output) - most)
        if not (text or is_cut):
            raise CallFailed("its 200 held no answer")
        return Answer(text, (model or self.model)[:200], output, self.allowance if is_cut else None)

    async def _exchange(self, body: bytes) -> tuple[int, Mapping[str, str], bytes]:
        headers = {"user-agent": upstream.USER_AGENT, **self._target.headers}
        if self.instance.provider == "anthropic":
            headers.setdefault("anthropic-version", "2023-06-01")
        client, url, raw = self._line.client, self._target.url, bytearray()
        with await client.request(
            "POST", url, headers, body, None, verify=self._line.verify
        ) as got:
            try:
                while chunk := await got.read():
                    raw += chunk
                    if len(raw) > MAX_ANSWER_BYTES:
                        raise CallFailed(f"its answer is over {MAX_ANSWER_BYTES // 2**20} MiB")
            except HttpError as error:
                raise CallFailed(str(error)) from None
            return got.status, got.headers, bytes(raw)

    def _refusal(
        self, status: int, headers: Mapping[str, str], raw: bytes, limits: int
    ) -> CallFailed:
        if status in (400, 413) and is_overflow(raw):
            return CallFailed("the text is too long for it", 413)
        asked = retry_after(headers)
        if status == 429 or (status >= 500 and asked):
            # All calls to the instance wait, since the limit is on them together.
            seconds, now = asked or FIRST_PAUSE_SECONDS * 2 ** min(limits, 6), time.monotonic()
            if seconds >= 5 and self._next_start <= now:
                say(f"{self.name} answered {status}; waiting {seconds:.0f} s")
            self._next_start = max(self._next_start, now + seconds)
        return CallFailed(f"HTTP {status}", status, may_retry=status == 429 or status >= 500)

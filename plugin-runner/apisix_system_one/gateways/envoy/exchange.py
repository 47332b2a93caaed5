"""One HTTP request as ext_proc tells it: a message in, a message out, and the outcome at the end.

A rendered bootstrap gets the whole plan, as metadata, and shapes the body for each attempt itself.
Any other configuration gets the first pick in a header, and the body shaped for that one.
"""

from __future__ import annotations

import math
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ...network.retry_after import retry_after
from ...plan import PICKED_HEADER, Attempt, Outcome, Reply, Request, header_name
from ...route.router_conf import RESPONSES
from ..shared.answer import AnswerReader
from ..shared.body import BadBody, Body
from ..shared.errors import CLIENT_LEFT
from ..shared.support import FEEDBACK, MODELS
from ..shared.walk import next_instance
from . import messages
from .contract import ROUTE_HEADER
from .route import EMPTY_BODY, method_of

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...plan import Plan
    from .live import LiveRoute
    from .messages import Message

MAX_WHOLE_BYTES = 16 * 1024 * 1024  # of an answer that is no stream; a longer one is not read


class Exchange:
    def __init__(self, route: LiveRoute) -> None:
        self.done = False
        """There is nothing more to learn, and Envoy may go on alone."""
        self._route = route
        self._endpoint: str | None = None
        self._tier: str | None = None
        self._is_buffered = False
        self._plan: Plan | None = None
        self._outcome: Outcome | None = None
        self._began = self._attempt_began = monotonic()
        self._reader = AnswerReader()
        self._whole = bytearray()

    async def answer(self, message: Message) -> Message:
        kind = message.WhichOneof("request")
        if fault := self._mode_fault(message):
            return self._misconfigured(fault)
        if kind == "request_headers":
            return self._request_headers(message.request_headers)
        if kind == "request_body":
            return await self._request_body(message)
        if kind == "response_headers":
            return self._response_headers(message)
        if kind == "response_body":
            self._response_body(message.response_body)
        return messages.unchanged(kind)

    def finish(self) -> None:
        """Report the outcome, if there is one and it is not reported yet."""
        self.done = True
        outcome, self._outcome = self._outcome, None
        if outcome is None:
            return
        reader = self._reader
        if self._whole:
            reader.read_whole(bytes(self._whole))
        outcome.response_id = reader.response_id
        outcome.input_tokens, outcome.output_tokens = reader.input_tokens, reader.output_tokens
        self._route.router.report(outcome)

    def _mode_fault(self, message: Message) -> str | None:
        if (modes := messages.body_modes(message)) is None:
            return None
        self._is_buffered = modes[0] == "BUFFERED"
        if not self._is_buffered:
            return f"request_body_mode is {modes[0]}, and must be BUFFERED"
        if modes[1] not in ("NONE", "STREAMED"):
            return f"response_body_mode is {modes[1]}, and must be NONE or STREAMED"
        return "observability_mode must be off" if message.observability_mode else None

    def _request_headers(self, part: Message) -> Message:
        route, headers = self._route, messages.headers(part)
        endpoint = route.endpoints.get(headers.get(":path", "").partition("?")[0])
        if endpoint is None or headers.get(":method") != method_of(endpoint):
            self.done = True
            return messages.unrouted()
        self._endpoint = endpoint
        self._tier = headers.get(route.tier_header) if route.tier_header else None
        if endpoint == MODELS:
            return self._reply(route.router.models(self._tier))
        return self._reply(EMPTY_BODY) if part.end_of_stream else messages.unrouted()

    async def _request_body(self, message: Message) -> Message:
        route, raw = self._route, message.request_body.body
        rendered = messages.metadata(message)
        if rendered:
            self._endpoint, self._tier = rendered["endpoint"], rendered["tier"]
        if self._endpoint is None:
            return self._misconfigured("request_header_mode must be SEND")
        # A buffered body does not end the request if trailers follow it.
        if not (message.request_body.end_of_stream or self._is_buffered):
            return self._misconfigured("request_body_mode must be BUFFERED")
        if len(raw) > route.conf.max_req_body_size:
            return self._reply(route.too_large)
        if self._endpoint == FEEDBACK:
            return self._reply(route.router.feedback(raw))
        try:
            body = None if rendered else Body(raw)
        except BadBody as error:
            return self._reply(Reply.error(400, "invalid_json", str(error)))

        plan = self._plan = await route.router.plan(Request(raw, self._endpoint, tier=self._tier))
        if plan.refusal is not None:
            return self._reply(plan.refusal, plan.headers)
        self._began = self._attempt_began = monotonic()
        first = next_instance(plan, (), route.state)
        self._outcome = Outcome(plan.ticket, first, CLIENT_LEFT)
        if first is None:
            self._outcome.status = 429
            return self._all_resting(plan)
        if body is not None:
            changes = route.targets[first][self._endpoint].body
            return messages.routed(header_name(first), body.changed(changes))

        def awake(names: tuple[str, ...]) -> list[str]:
            return [header_name(name) for name in names if route.state(name) == "up"]

        lists = {"instances": awake(plan.instances), "reserves": awake(plan.reserves)}
        return messages.planned(lists | {"spill": plan.spill})

    def _response_headers(self, message: Message) -> Message:
        route, plan, outcome = self._route, self._plan, self._outcome
        if plan is None or outcome is None:
            if self._endpoint is not None:
                return self._misconfigured("request_body_mode must be BUFFERED")
            self.done = True
            return messages.unchanged("response_headers")

        headers = messages.headers(message.response_headers)
        outcome.status = int(headers[":status"])
        if attempts := messages.metadata(message).get("attempts"):
            self._note_attempts(outcome, attempts)
        else:
            named = unquote(headers.get(ROUTE_HEADER, ""))
            if named in plan.instances + plan.reserves:
                outcome.instance = named
            self._note_status(outcome.instance or "", outcome.status, headers)
        outcome.stream = headers.get("content-type", "").startswith("text/event-stream")

        added = dict(plan.headers)
        if route.conf.system_one_opts.debugging:
            added[PICKED_HEADER] = header_name(outcome.instance or "")
        wanted = self._wants_more() or (outcome.stream and route.wants_latency)
        watch = wanted and outcome.status == 200 and not message.response_headers.end_of_stream
        if not watch:
            outcome.duration_ms = None if outcome.status == 200 else _ms_since(self._began)
            self.finish()
        return messages.answered(added, watch_body=watch)

    def _note_attempts(self, outcome: Outcome, attempts: list[dict[str, Any]]) -> None:
        made = [Attempt(unquote(each["instance"]), int(each["status"])) for each in attempts]
        for attempt, told in zip(made, attempts, strict=True):
            waits = {"retry-after": "retry_after", "retry-after-ms": "retry_after_ms"}
            self._note_status(*attempt, {name: told[k] for name, k in waits.items() if k in told})
        outcome.failed, outcome.instance = tuple(made[:-1]), made[-1].instance
        self._attempt_began = monotonic() - attempts[-1]["ms"] / 1000

    def _note_status(self, instance: str, status: int, headers: Mapping[str, str]) -> None:
        if status == 429 and (seconds := retry_after(headers)):
            self._route.rest(instance, seconds)

    def _response_body(self, part: Message) -> None:
        """Reads a chunk, and never changes one: a response must outlive the service."""
        outcome = self._outcome
        if outcome is None:
            self.done = True
            return
        if outcome.first_byte_ms is None:
            outcome.first_byte_ms = _ms_since(self._attempt_began)
        if outcome.stream:
            self._reader.feed(part.body)
        else:
            self._whole += part.body
        if part.end_of_stream or self._reader.ended:
            outcome.duration_ms = _ms_since(self._began)
        if part.end_of_stream or not self._wants_more():
            self.finish()

    def _wants_more(self) -> bool:
        if len(self._whole) > MAX_WHOLE_BYTES:
            return False
        needs_id = self._endpoint == RESPONSES and self._reader.response_id is None
        return needs_id or self._route.wants_usage

    def _all_resting(self, plan: Plan) -> Message:
        seconds = math.ceil(min(map(self._route.rest_left, plan.instances + plan.reserves)))
        reply = Reply.error(429, "rate_limit_exceeded", "Every instance is rate limited.")
        return self._reply(reply, {**plan.headers, "Retry-After": str(max(seconds, 1))})

    def _misconfigured(self, fault: str) -> Message:
        self._route.log.warning(fault, "Envoy's ext_proc filter is misconfigured: %s", fault)
        message = f"Envoy's ext_proc filter is misconfigured: {fault}."
        return self._reply(Reply.error(500, "ext_proc_mode", message))

    def _reply(self, reply: Reply, headers: Mapping[str, str] | None = None) -> Message:
        self.finish()
        return messages.immediate(reply, headers)


def _ms_since(moment: float) -> float:
    return (monotonic() - moment) * 1000

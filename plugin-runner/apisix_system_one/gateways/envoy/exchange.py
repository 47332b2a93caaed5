"""One HTTP request as ext_proc tells it: a message in, a message out, and the outcome at the end.

A rendered bootstrap gets the whole plan, as metadata, and shapes the body for each attempt itself.
Any other configuration gets the first pick in a header, and the body shaped for that one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from ...plan import PICKED_HEADER, Request, header_name
from ...route.router_conf import MESSAGES, RESPONSES
from ..shared.body import BadBody, Body
from ..shared.errors import error
from ..shared.headers import Caller
from ..shared.limits import excess
from ..shared.paths import COUNT_TOKENS, FEEDBACK, MODELS
from . import messages
from .contract import FAILS_CLOSED
from .route import BODILESS, EMPTY_BODY, OUT_OF_STEP
from .witness import Witness

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...plan import Plan, Reply
    from .live import LiveRoute
    from .messages import Message

_UNRANKED = (*BODILESS, COUNT_TOKENS, FEEDBACK)
_NOT_FAILING_CLOSED = (
    "the route has `only` or strict pinning, so Envoy must send a request to the pick or nowhere,"
    f" and say so with {FAILS_CLOSED} in its initial_metadata (see docs/envoy.md)"
)


class Exchange:
    def __init__(self, route: LiveRoute, *, fails_closed: bool = False) -> None:
        """`fails_closed` is the word of a hand-written configuration; see contract.py."""
        self.done = False
        """There is nothing more to learn, and Envoy may go on alone."""
        self._route = route
        self._fails_closed = fails_closed
        self._kind: str | None = None
        self._tail = self._id = ""
        self._caller = Caller(None, "", {})
        self._is_rendered = self._is_buffered = False
        self._witness: Witness | None = None

    async def answer(self, message: Message) -> Message:
        kind: str = message.WhichOneof("request")
        if fault := self._mode_fault(message):
            return self._misconfigured(fault)
        if kind in ("request_headers", "request_body") and (state := messages.metadata(message)):
            if early := self._take_state(state, kind):
                return early
        elif kind == "request_headers" and (early := self._take_headers(message.request_headers)):
            return early
        if kind == "request_headers":
            return await self._request_headers(message.request_headers)
        if kind == "request_body":
            return await self._request_body(message.request_body)
        if kind == "response_headers":
            return self._response_headers(message)
        if kind == "response_body" and not (
            self._witness and self._witness.read(message.response_body)
        ):
            self.finish()
        return messages.unchanged(kind)

    def finish(self) -> None:
        """Report the outcome, if there is one and it is not reported yet."""
        self.done = True
        witness, self._witness = self._witness, None
        if witness is not None:
            witness.end()

    def _mode_fault(self, message: Message) -> str | None:
        if (modes := messages.body_modes(message)) is None:
            return None
        self._is_buffered = modes[0] == "BUFFERED"
        if not self._is_buffered:
            return f"request_body_mode is {modes[0]}, and must be BUFFERED"
        if modes[1] not in ("NONE", "STREAMED"):
            return f"response_body_mode is {modes[1]}, and must be NONE or STREAMED"
        return "observability_mode must be off" if message.observability_mode else None

    def _take_state(self, state: Mapping[str, Any], kind: str) -> Message | None:
        """Learn the request from a rendered bootstrap. Returns the answer, if that settles it."""
        route, own = self._route, self._route.restrictions
        self._is_rendered = True
        self._kind = state.get("kind") or state["endpoint"]
        self._tail, self._id = state.get("tail", ""), unquote(state.get("id", ""))
        if own.digests != set(state.get("restrictions", ())):
            route.log.warning(
                "restrictions",
                "Envoy's bootstrap has other rules or pinning than the route. Render it again:"
                " while this service is down, only the bootstrap's hold",
            )
        if not own.digests.issuperset(state.get("private", ())) and self._kind not in _UNRANKED:
            self.done = True  # this route might rank or log a text that the bootstrap's would not
            return messages.unchanged(kind)
        headers = state.get("headers") or {}
        if (assumed := own.assumed(headers)) is None:
            return self._reply(OUT_OF_STEP)
        caller = route.inputs.read((name, unquote(value)) for name, value in headers.items())
        self._caller = Caller(state["tier"], caller.session, caller.variables | assumed)
        return None

    def _take_headers(self, part: Message) -> Message | None:
        """As `_take_state`, for any other configuration."""
        route, headers = self._route, messages.headers(part)
        match = route.paths.match(unquote(headers.get(":path", "").partition("?")[0]))
        if match is None or headers.get(":method") not in route.methods_of(match.endpoint):
            self.done = True
            return messages.unrouted()
        if route.restrictions.narrow and not self._fails_closed:
            return self._misconfigured(_NOT_FAILING_CLOSED)
        self._kind, self._tail, self._id = match.endpoint.kind, match.endpoint.tail, match.id
        self._caller = route.inputs.read(
            [*headers.items(), ("host", headers.get(":authority", ""))]
        )
        return None

    async def _request_headers(self, part: Message) -> Message:
        router, caller = self._route.router, self._caller
        if self._kind not in BODILESS:
            return self._reply(EMPTY_BODY) if part.end_of_stream else messages.unrouted()
        if self._kind == MODELS:
            return self._reply(router.models(caller.tier, caller.variables, self._id or None))
        plan = await router.locate(self._id, self._request(b"", RESPONSES))
        if plan.refusal is not None:
            return self._reply(plan.refusal, plan.headers)
        self.done = True  # a call about a stored response has no outcome
        name = header_name(plan.instances[0])
        if self._is_rendered:
            return messages.planned({"instances": [name], "is_restricted": True}, "request_headers")
        return messages.located(name)

    async def _request_body(self, part: Message) -> Message:
        route, kind, raw = self._route, self._kind, part.body
        if kind is None:
            return self._misconfigured("request_header_mode must be SEND")
        # A buffered body does not end the request if trailers follow it.
        if not (part.end_of_stream or self._is_buffered):
            return self._misconfigured("request_body_mode must be BUFFERED")
        if len(raw) > route.conf.max_req_body_size:
            return self._reply(route.too_large)
        if kind == FEEDBACK:
            return self._reply(route.router.feedback(raw))
        try:
            body = None if self._is_rendered else Body(raw)
        except BadBody as bad:
            return self._reply(error(bad.kind, str(bad)))
        if body is None and (message := excess(raw)):
            return self._reply(error("too_complex", message))
        if kind == COUNT_TOKENS:
            return self._reply(await route.router.count_tokens(self._request(raw, MESSAGES)))

        plan = await route.router.plan(self._request(raw, kind))
        if plan.refusal is not None:
            return self._reply(plan.refusal, plan.headers)
        self._witness = Witness(route, plan, kind, raw)
        if body is None:
            return messages.planned(self._for_bootstrap(plan))
        first = (plan.instances + plan.reserves)[0]
        target = route.targets[first][kind]
        changes = (target.below(self._tail) if self._tail else target).body
        return messages.routed(header_name(first), body.changed(changes, plan, first))

    def _request(self, raw: bytes, protocol: str) -> Request:
        tier, session, variables = self._caller
        return Request(raw, protocol, tier=tier, session=session, variables=variables)

    def _for_bootstrap(self, plan: Plan) -> dict[str, Any]:
        restrictions = self._route.restrictions
        told = {
            "instances": [*map(header_name, plan.instances)],
            "reserves": [*map(header_name, plan.reserves)],
            "holders": [*map(header_name, plan.holders)],
            "spill": plan.spill,
            "is_sealed": plan.is_sealed,
            "foreign": quote(plan.foreign, safe="", errors="replace"),
            "checked": dict.fromkeys(restrictions.digests, True),
            "is_restricted": restrictions.bind(plan),
            "is_judged": True,
            "ticket": plan.ticket,
        }
        return {key: value for key, value in told.items() if value}

    def _response_headers(self, message: Message) -> Message:
        witness = self._witness
        if witness is None:
            if self._kind is not None:
                return self._misconfigured("request_body_mode must be BUFFERED")
            self.done = True
            return messages.unchanged("response_headers")
        watch = witness.begin(message.response_headers, messages.metadata(message).get("attempts"))
        added = dict(witness.plan.headers)
        if self._route.conf.system_one_opts.debugging:
            added[PICKED_HEADER] = header_name(witness.instance)
        if not watch:
            self.finish()
        return messages.answered(added, watch_body=watch)

    def _misconfigured(self, fault: str) -> Message:
        self._route.log.warning(fault, "Envoy's ext_proc filter is misconfigured: %s", fault)
        message = f"Envoy's ext_proc filter is misconfigured: {fault}."
        return self._reply(error("ext_proc_mode", message))

    def _reply(self, reply: Reply, headers: Mapping[str, str] | None = None) -> Message:
        self.finish()
        return messages.immediate(reply, headers)

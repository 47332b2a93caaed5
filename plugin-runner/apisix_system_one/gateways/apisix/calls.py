"""What the overlay asks of the router, whichever runner carries it.

A call is a line of JSON that says what is asked, then the client's body. It names its route's
configuration by digest, so a conf token cannot lead to another route, in any process.
"""

from __future__ import annotations

from hashlib import md5
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import orjson
from pydantic import ValidationError

from ...plan import PLAN_VERSION, Outcome, Plan, Reply, Request
from ...route.base import problems
from ...route.router_conf import RouterConf
from .routers import Routers

if TYPE_CHECKING:
    from ...runtime.services import Services


class BadCall(Exception):
    """The message is safe to log."""


class UnknownConf(Exception):
    """The overlay must send the configuration again."""


class _Head(msgspec.Struct):
    conf: str
    kind: Literal[
        "plan", "outcomes", "rests", "models", "feedback", "count_tokens", "locate", "retire"
    ]
    protocol: str = ""
    consumer: str = ""
    tier: str | None = None
    omitted: int = 0
    is_cut: bool = False
    session: str = ""
    variables: dict[str, str] = {}
    inserted: list[str] = []
    until: float = 0
    name: str | None = None
    """Of a model, or the id of a response."""

    def request(self, body: bytes) -> Request:
        return Request(
            body,
            self.protocol,
            self.consumer,
            self.tier,
            self.omitted,
            self.is_cut,
            self.session,
            self.variables,
            self.inserted,
            self.until,
        )


_read_head = msgspec.json.Decoder(_Head).decode
_read_outcomes = msgspec.json.Decoder(list[Outcome]).decode
_read_rests = msgspec.json.Decoder(dict[str, float]).decode


class Calls:
    def __init__(self, services: Services) -> None:
        self.log = services.log
        self._routers = Routers(services)

    def prepare(self, conf: bytes) -> int:
        """Returns the conf token, which depends on nothing but `conf`. Raises BadCall."""
        digest = md5(conf, usedforsecurity=False).hexdigest()
        if self._routers.get(digest) is None:
            try:
                self._routers.add(digest, RouterConf.model_validate_json(conf))
            except ValidationError as error:
                found = "; ".join(map(str, problems(error)))
                raise BadCall(f"a route's configuration: {found}") from None
        return int(digest[:7], 16) + 1

    async def answer(self, call: bytes) -> bytes:
        """Raises BadCall or UnknownConf."""
        line, _, body = call.partition(b"\n")
        try:
            head = _read_head(line)
            outcomes = _read_outcomes(body) if head.kind == "outcomes" else []
            rests = _read_rests(body) if head.kind == "rests" else {}
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise BadCall("a call that is not the overlay's, or not of this version") from None

        answer: dict[str, Any] = {}
        if head.kind == "retire":
            self._routers.retire(head.conf)
        elif (router := self._routers.get(head.conf)) is None:
            raise UnknownConf
        elif head.kind == "plan":
            answer = _plan(await router.plan(head.request(body)))
        elif head.kind == "locate":
            answer = _plan(await router.locate(head.name or "", head.request(body)))
        elif head.kind == "models":
            answer = _reply(router.models(head.tier, head.variables, head.name))
        elif head.kind == "count_tokens":
            answer = _reply(await router.count_tokens(head.request(body)))
        elif head.kind == "feedback":
            answer = _reply(router.feedback(body, head.consumer))
        else:
            for outcome in outcomes:
                router.report(outcome)
            for instance, seconds in rests.items():
                router.rest(instance, seconds)
        answer["version"] = PLAN_VERSION
        return orjson.dumps(answer)


def _plan(plan: Plan) -> dict[str, Any]:
    fields = {
        "id": plan.id,
        "reason": plan.reason,
        "instances": plan.instances,
        "reserves": plan.reserves,
        "spill": plan.spill,
        "headers": plan.headers,
        "ticket": plan.ticket,
    }
    for name in ("holders", "is_sealed", "foreign", "is_private"):
        if value := getattr(plan, name):
            fields[name] = value
    return fields if plan.refusal is None else fields | _reply(plan.refusal)


def _reply(reply: Reply) -> dict[str, Any]:
    return {"reply": reply._asdict()}

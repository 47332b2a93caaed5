"""What the overlay asks of the router, whichever runner carries it.

A call is a line of JSON that says what is asked, then the client's body. It names its route's
configuration by digest, so a conf token cannot lead to another route, in any process.
"""

from __future__ import annotations

from hashlib import md5
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import orjson
from cachetools import LRUCache
from pydantic import ValidationError

from ...plan import PLAN_VERSION, Outcome, Plan, Reply, Request
from ...route.base import problems
from ...route.router_conf import RouterConf
from ...router import Router

if TYPE_CHECKING:
    from ...runtime.services import Services

MAX_ROUTERS = 2048
MAX_ROUTERS_OF_A_ROUTE = 16  # its older configurations, and those that consumers bring


class BadCall(Exception):
    """The message is safe to log."""


class UnknownConf(Exception):
    """The overlay must send the configuration again."""


class _Head(msgspec.Struct):
    conf: str
    kind: Literal["plan", "outcomes", "models", "feedback"]
    protocol: str = ""
    consumer: str = ""
    tier: str | None = None
    omitted: int = 0


_read_head = msgspec.json.Decoder(_Head).decode
_read_outcomes = msgspec.json.Decoder(list[Outcome]).decode


class Calls:
    def __init__(self, services: Services) -> None:
        self.log = services.log
        self._services = services
        self._routers: LRUCache[str, Router] = LRUCache(MAX_ROUTERS)
        self._digests: LRUCache[str, list[str]] = LRUCache(MAX_ROUTERS)

    def prepare(self, conf: bytes) -> int:
        """Returns the conf token, which depends on nothing but `conf`. Raises BadCall."""
        digest = md5(conf, usedforsecurity=False).hexdigest()
        if digest not in self._routers:
            try:
                parsed = RouterConf.model_validate_json(conf)
            except ValidationError as error:
                found = "; ".join(map(str, problems(error)))
                raise BadCall(f"a route's configuration: {found}") from None
            self._routers[digest] = Router(parsed, self._services)
            digests = self._digests.setdefault(parsed.route, [])
            digests[:] = [*(each for each in digests if each != digest), digest]
            if len(digests) > MAX_ROUTERS_OF_A_ROUTE:
                self._routers.pop(digests.pop(0), None)
        return int(digest[:7], 16) + 1

    async def answer(self, call: bytes) -> bytes:
        """Raises BadCall or UnknownConf."""
        line, _, body = call.partition(b"\n")
        try:
            head = _read_head(line)
            outcomes = _read_outcomes(body) if head.kind == "outcomes" else []
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise BadCall("a call that is not the overlay's, or not of this version") from None
        try:
            router = self._routers[head.conf]
        except KeyError:
            raise UnknownConf from None

        answer: dict[str, Any] = {}
        if head.kind == "plan":
            request = Request(body, head.protocol, head.consumer, head.tier, head.omitted)
            answer = _plan(await router.plan(request))
        elif head.kind == "models":
            answer = _reply(router.models(head.tier))
        elif head.kind == "feedback":
            answer = _reply(router.feedback(body, head.consumer))
        for outcome in outcomes:
            router.report(outcome)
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
    return fields if plan.refusal is None else fields | _reply(plan.refusal)


def _reply(reply: Reply) -> dict[str, Any]:
    return {"reply": reply._asdict()}

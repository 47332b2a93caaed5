"""What passes between a gateway and the router: a request, its plan and its outcome."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

if TYPE_CHECKING:
    from collections.abc import Mapping

PLAN_VERSION = 1

PICKED_HEADER = "X-AI-System-One-Picked-Instance"
PROBABILITIES_HEADER = "X-AI-System-One-Probabilities"
REASON_HEADER = "X-AI-System-One-Reason"
DECISION_HEADER = "X-AI-System-One-Decision-Id"


class Reason(StrEnum):
    """Why a plan begins as it does."""

    RANKED = "ranked"
    DEGRADED = "degraded"
    BELOW_THRESHOLD = "below_threshold"
    STICKY = "sticky"
    PREVIOUS_RESPONSE = "previous_response"
    PINNED = "pinned"
    ONLY_CHOICE = "only_choice"
    NO_TEXT = "no_text"
    RANKER_TIMEOUT = "ranker_timeout"
    RANKER_ERROR = "ranker_error"
    BREAKER_OPEN = "breaker_open"
    OVERLOADED = "overloaded"
    RUNNER_UNAVAILABLE = "runner_unavailable"
    REFUSED = "refused"


FAIL_OPEN = frozenset(
    {
        Reason.RANKER_TIMEOUT,
        Reason.RANKER_ERROR,
        Reason.BREAKER_OPEN,
        Reason.OVERLOADED,
        Reason.RUNNER_UNAVAILABLE,
    }
)


class Reply(NamedTuple):
    """A JSON response that the gateway sends without calling an instance."""

    status: int
    body: dict[str, Any]

    @classmethod
    def error(cls, status: int, code: str, message: str) -> Reply:
        """An error in OpenAI's shape."""
        kind = "invalid_request_error" if status < 500 else "server_error"
        error = {"message": message, "type": kind, "param": None, "code": code}
        return cls(status, {"error": error})


@dataclass(slots=True)
class Request:
    body: bytes = field(repr=False)
    """The client's JSON, unparsed."""
    protocol: str
    consumer: str = ""
    """Who is calling, as far as the gateway knows. It keeps memories apart."""
    tier: str | None = None
    """The value of the route's `tier_variable`."""
    omitted: int = 0
    """Bytes of text, not of base64, that the gateway cut out of an oversized body."""


@dataclass(slots=True)
class Plan:
    id: str
    reason: Reason
    instances: tuple[str, ...] = ()
    """The list that the gateway walks."""
    reserves: tuple[str, ...] = ()
    spill: bool = False
    """There was no ranking, so the reserves also follow a failed attempt."""
    refusal: Reply | None = None
    probabilities: Mapping[str, float] = field(default_factory=dict)
    """By instance, best first."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """For the response. With `debugging` the gateway adds PICKED_HEADER itself."""
    ticket: str = ""
    """Opaque ASCII that the gateway returns in the outcome, to any process of the router."""


class Attempt(NamedTuple):
    instance: str
    status: int
    """502 or 504 where the instance never answered."""


@dataclass(slots=True)
class Outcome:
    ticket: str
    instance: str | None
    """The last one tried, whose answer the client got."""
    status: int
    failed: tuple[Attempt, ...] = ()
    """The attempts before it."""
    stream: bool = False
    first_byte_ms: float | None = None
    """From the start of the last attempt to the first byte of its body."""
    duration_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    response_id: str | None = None


def header_name(instance: str) -> str:
    """An instance's name as it is written in a header's value."""
    return quote(instance, safe="")

"""What passes between a gateway and the router: a request, its plan and its outcome."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

PLAN_VERSION = 1

PICKED_HEADER = "X-AI-System-One-Picked-Instance"
PROBABILITIES_HEADER = "X-AI-System-One-Probabilities"
REASON_HEADER = "X-AI-System-One-Reason"
DECISION_HEADER = "X-AI-System-One-Decision-Id"
RULES_HEADER = "X-AI-System-One-Rules"

# The request headers in which clients name their session. The first one that is present counts.
SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-affinity")
MAX_SESSION_CHARS = 256
MAX_STATE_IDS = 32  # in one outcome


class Reason(StrEnum):
    """Why a plan begins as it does."""

    RANKED = "ranked"
    DEGRADED = "degraded"
    BELOW_THRESHOLD = "below_threshold"
    BEST_DROPPED = "best_dropped"
    RULE = "rule"
    AFFINITY = "affinity"
    SEALED_STATE = "sealed_state"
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
    ROUTER_ERROR = "router_error"
    REFUSED = "refused"


FAIL_OPEN = frozenset(
    {
        Reason.RANKER_TIMEOUT,
        Reason.RANKER_ERROR,
        Reason.BREAKER_OPEN,
        Reason.OVERLOADED,
        Reason.RUNNER_UNAVAILABLE,
        Reason.ROUTER_ERROR,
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
    is_cut: bool = False
    """The gateway left something out of `body`, be it only base64."""
    session: str = field(default="", repr=False)
    """The value of the first of SESSION_HEADERS that the client sent."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those that the route's rules name. A repeated header's values are joined by commas."""
    inserted: Sequence[str] = field(default=(), repr=False)
    """The first 200 characters of each text that another plugin of the gateway put in `body`."""
    until: float = 0
    """The Unix time at which the gateway stops waiting, if it has used up some of `timeout`."""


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
    holders: tuple[str, ...] = ()
    """The instances of the plan that have served this conversation, the latest first.

    After a 400 or 422, the first of them that is still untried is tried next.
    """
    is_sealed: bool = False
    """The body has sealed blocks. An attempt on an instance that is no holder leaves them out."""
    foreign: str = ""
    """How the sealed value of the last block ends that even a holder cannot read.

    An attempt on a holder leaves out that block and the sealed blocks before it.
    """
    rules: tuple[str, ...] = ()
    """The names of the rules that matched."""
    is_private: bool = False
    """A rule keeps the request's text out of logs."""


class Attempt(NamedTuple):
    instance: str
    status: int
    """502 or 504 where the instance never answered, or where its 200 was no answer."""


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
    """All of them, whether or not the provider's cache had them."""
    output_tokens: int | None = None
    response_id: str | None = None
    cached_tokens: int | None = None
    """The input tokens that were read from the provider's cache."""
    cache_write_tokens: int | None = None
    """The input tokens that were written to it."""
    state_ids: tuple[str, ...] = ()
    """The ids by which a later request can name state that the instance holds.

    They are those of a Responses answer's output items and `conversation`, and of an Anthropic
    answer's `container` and `thread`.
    """


def header_name(instance: str) -> str:
    """An instance's name as it is written in a header's value."""
    return quote(instance, safe="")

"""The paths that a route can serve. As in APISIX, the end of a path tells what it is for."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from ...route.router_conf import CHAT, MESSAGES, RESPONSES
from .upstream import Unsupported

if TYPE_CHECKING:
    from collections.abc import Mapping

MODELS = "models"
FEEDBACK = "feedback"
COUNT_TOKENS = "count_tokens"
STORED = "stored"  # a call about a response that an instance has stored

RESPONSE_ID = r"[A-Za-z0-9_][A-Za-z0-9_.:=+-]*"


class Endpoint(NamedTuple):
    end: str
    """How the path ends. `{id}` stands for one part of it, or for the rest of it after models/."""
    kind: str
    """A protocol, or one of the kinds above."""
    methods: tuple[str, ...]
    tail: str = ""
    """What is added to the instance's Responses path, after the id if there is one."""


ENDPOINTS = (
    Endpoint("/v1/chat/completions", CHAT, ("POST",)),
    Endpoint("/v1/responses", RESPONSES, ("POST",)),
    Endpoint("/v1/messages", MESSAGES, ("POST",)),
    Endpoint("/v1/models", MODELS, ("GET",)),
    Endpoint("/v1/feedback", FEEDBACK, ("POST",)),
    Endpoint("/v1/messages/count_tokens", COUNT_TOKENS, ("POST",)),
    Endpoint("/v1/responses/compact", RESPONSES, ("POST",), "/compact"),
    Endpoint("/v1/models/{id}", MODELS, ("GET",)),
    Endpoint("/v1/responses/{id}", STORED, ("GET", "DELETE")),
    Endpoint("/v1/responses/{id}/cancel", STORED, ("POST",), "/cancel"),
    Endpoint("/v1/responses/{id}/input_items", STORED, ("GET",), "/input_items"),
)
"""The first that matches counts."""

# The only parameters of a client's query that reach an instance, and only for a stored response.
STORED_QUERY = (
    "after",
    "before",
    "include",
    "include[]",
    "include_obfuscation",
    "limit",
    "order",
    "starting_after",
    "stream",
)


class Match(NamedTuple):
    endpoint: Endpoint
    id: str = ""


class Paths:
    """The paths that a route's `uris` cover."""

    def __init__(self, route: Mapping[str, Any]) -> None:
        """Raises Unsupported."""
        self.served: dict[str, Endpoint] = {}
        """By path, in which `{id}` may stand."""
        for uri in route.get("uris") or [route.get("uri", "/*")]:
            if "*" in uri[:-1] or "/:" in uri:
                raise Unsupported(f"uri {uri}: only APISIX matches parameters in a path")
            covered = _under(uri[:-1]) if uri.endswith("*") else _exactly(uri)
            if not covered:
                ends = ", ".join(each.end for each in ENDPOINTS)
                raise Unsupported(f"uri {uri}: covers none of {ends}")
            self.served.update(covered)
        self._matches = {path: _match(path) or Match(each) for path, each in self.served.items()}
        self._patterns = [
            (re.compile(_pattern(path, each)), each)
            for path, each in self.served.items()
            if "{id}" in path
        ]

    def match(self, path: str) -> Match | None:
        """For a path whose percent signs are decoded."""
        if "{id}" not in path and path in self._matches:
            return self._matches[path]
        for pattern, endpoint in self._patterns:
            if found := pattern.fullmatch(path):
                return Match(endpoint, found[1])
        return None


def _pattern(path: str, endpoint: Endpoint) -> str:
    """A model's name may hold anything. A response's id goes into the instance's URL."""
    id_pattern = "(.+)" if endpoint.kind == MODELS else f"({RESPONSE_ID})"
    return id_pattern.join(map(re.escape, path.split("{id}")))


def _match(path: str) -> Match | None:
    for endpoint in ENDPOINTS:
        if found := re.search(_pattern(endpoint.end, endpoint) + "$", path):
            return Match(endpoint, *found.groups())
    return None


def _under(prefix: str) -> dict[str, Endpoint]:
    """The known paths that a wildcard covers, below its own folder too."""
    base = prefix.rpartition("/")[0].partition("/v1")[0]
    return {base + each.end: each for each in ENDPOINTS if (base + each.end).startswith(prefix)}


def _exactly(path: str) -> dict[str, Endpoint]:
    """A path that ends in no known way is one for chat."""
    if path.endswith(("/embeddings", "/v1/completions")):
        raise Unsupported(f"uri {path}: only APISIX speaks that protocol")
    found = _match(path)
    return {path: found.endpoint if found else ENDPOINTS[0]}

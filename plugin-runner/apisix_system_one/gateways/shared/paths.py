"""The paths that a route can serve. As in APISIX, the end of a path tells what it is for."""

from __future__ import annotations

from typing import NamedTuple

from ...route.router_conf import CHAT, MESSAGES, RESPONSES

MODELS = "models"
FEEDBACK = "feedback"
COUNT_TOKENS = "count_tokens"
STORED = "stored"  # a call about a response that an instance has stored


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

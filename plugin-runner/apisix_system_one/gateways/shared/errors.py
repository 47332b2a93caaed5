"""The errors that gateways answer by themselves. The Lua overlay gets a generated copy."""

from __future__ import annotations

from typing import NamedTuple

from ...plan import Reply

CLIENT_LEFT = 499  # an outcome's status when the client hung up, as nginx logs it


class Error(NamedTuple):
    status: int
    code: str


ERRORS = {
    "invalid_json": Error(400, "invalid_json"),
    "invalid_body": Error(400, "invalid_body"),
    "too_complex": Error(400, "request_too_complex"),
    "not_convertible": Error(400, "invalid_request"),
    "no_capable_instance": Error(400, "no_capable_instance"),
    "foreign_host": Error(403, "foreign_host"),
    "not_found": Error(404, "not_found"),
    "method_not_allowed": Error(405, "method_not_allowed"),
    "request_timeout": Error(408, "request_timeout"),
    "request_too_large": Error(413, "request_too_large"),
    "feedback_too_large": Error(413, "too_large"),
    "unsupported_media_type": Error(415, "unsupported_media_type"),
    "all_limited": Error(429, "rate_limit_exceeded"),
    "internal_error": Error(500, "internal_error"),
    "ext_proc_mode": Error(500, "ext_proc_mode"),
    "instance_failed": Error(502, "instance_failed"),
    "runner_unavailable": Error(503, "runner_unavailable"),
    "instance_timeout": Error(504, "instance_timeout"),
}
"""By kind, for the built-in gateway and Envoy."""

APISIX_ERRORS = ERRORS | {
    "all_limited": Error(503, "rate_limited"),  # or the `rejected_code` of ai-rate-limiting
    "instance_failed": Error(502, "instance_unreachable"),
}
"""Clients may depend on the two that differ, so they stay different."""


def error(kind: str, message: str) -> Reply:
    return Reply.error(*ERRORS[kind], message)

"""Which values of an APISIX object are secrets, and how output hides them."""

from __future__ import annotations

import json
import re
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from collections.abc import Iterator

    from apisix_system_one.route.base import FieldPath

MASK = "******"

_HOLDERS = {"auth", "auth_config", "credentials", "headers", "req_headers"}
_NAMED_BY_USERS = {"labels", "descriptions", "examples", "groups", "tiers"}
_VERSIONS = {"api-version", "anthropic-version", "anthropic-beta"}  # they stand among the keys
_HASHED_BY = (["upstream", "key"], ["balancer", "key"])
_NAME = re.compile(
    r"(key|secret|token|password|passwd|passphrase|authorization|cookie|credential)s?$"
    r"|secret_|auth_header",
    re.IGNORECASE,
)
_REFERENCE = re.compile(
    r"\$(env|secret)://\S+|([\w-]+: +)?((Bearer|Basic|Token) )?\$\{\{\w+\}\}", re.IGNORECASE
)
_IN_URL = re.compile(r"(?<=://)[^/?#]+(?=@)|(?<=[?&])(?!api-version=)([^=&#]+=)[^&#]+")

show_secrets_option = click.option(
    "--show-secrets", is_flag=True, help="Print keys and passwords, rather than masks."
)


def masked(value: Any, path: FieldPath = ()) -> Any:
    """A copy. `path` says where in its object the value is."""
    if isinstance(value, dict):
        return {key: masked(each, (*path, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [masked(each, (*path, index)) for index, each in enumerate(value)]
    if isinstance(value, str) and _REFERENCE.fullmatch(value):
        return value
    if value is not None and not isinstance(value, bool) and is_secret(path):
        return MASK
    if isinstance(value, str) and re.fullmatch(r"(\w+:/)?/\S+", value):
        return _IN_URL.sub(lambda match: (match[1] or "") + MASK, value)
    return value


def scrubbed(message: str, value: Any) -> str:
    """A server's message, without the secrets of the object that it is about."""
    secrets = {str(leaf) for path, leaf in _leaves(value) if masked(leaf, path) != leaf}
    secrets |= {secret.rpartition(" ")[2] for secret in secrets}  # without its `Bearer`
    secrets |= {json.dumps(secret)[1:-1].replace("/", "\\/") for secret in secrets}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) > 3:
            message = message.replace(secret, MASK)
    return message


def masked_fields(value: Any) -> list[FieldPath]:
    """Where a file holds a mask in place of a secret, as one that `get` printed does."""
    return [
        path
        for path, leaf in _leaves(value)
        if isinstance(leaf, str) and MASK in leaf and MASK in masked(leaf.replace(MASK, "x"), path)
    ]


def is_secret(path: FieldPath) -> bool:
    names = [
        key
        for holder, key in pairwise(("", *path))
        if isinstance(key, str) and holder not in _NAMED_BY_USERS
    ]
    if names and names[-1].lower() in _VERSIONS:
        return False
    if _HOLDERS.intersection(names) or any(name.endswith("_headers") for name in names[:-1]):
        return True
    if not names or names[-2:] in _HASHED_BY or names[-1].endswith("_tokens"):
        return False
    counts_by = names[-1] == "key" and any(name.startswith("limit-") for name in names)
    return not counts_by and _NAME.search(names[-1]) is not None


def _leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, (*path, key))
    else:
        yield path, value

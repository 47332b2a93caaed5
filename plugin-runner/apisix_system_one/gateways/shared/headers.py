"""What the router learns from a request's headers, on the gateways that have no other variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ...plan import MAX_SESSION_CHARS, SESSION_HEADERS
from .upstream import header_of, tier_header

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...route.options import Options


class Caller(NamedTuple):
    tier: str | None
    session: str
    variables: dict[str, str]


class Inputs:
    """Only a name spelled with dashes counts: a proxy that strips X-Tier may let x_tier through."""

    def __init__(self, options: Options) -> None:
        """Raises Unsupported for a variable that is not a header."""
        self.tier_header = tier_header(options)
        self.variable_headers = {
            variable: header_of(variable, f"rules[{index}].when.variable")
            for index, rule in enumerate(options.rules)
            if (variable := rule.when.variable) is not None
        }
        self._wanted = {self.tier_header, *self.variable_headers.values(), *SESSION_HEADERS}

    def read(self, headers: Iterable[tuple[str, str]]) -> Caller:
        """The values of a repeated header are joined by commas."""
        found: dict[str | None, str] = {}
        for name, value in headers:
            if (key := name.lower()) in self._wanted:
                text = value.encode(errors="replace").decode()  # it may hold any bytes
                found[key] = f"{found[key]}, {text}" if key in found else text
        if not found:
            return Caller(None, "", {})
        session = next(filter(None, map(found.get, SESSION_HEADERS)), "")
        variables = {
            name: found[key] for name, key in self.variable_headers.items() if key in found
        }
        return Caller(found.get(self.tier_header), session[:MAX_SESSION_CHARS], variables)

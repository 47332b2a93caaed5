"""The two places where a bootstrap holds keys: headers, and a path's query."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..shared.upstream import Unsupported

if TYPE_CHECKING:
    from collections.abc import Mapping

    from yarl import URL

MASK = "******"

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_PUBLIC = ("content-type", "api-version")


@dataclass(frozen=True)
class Secrets:
    shown: bool

    def headers(self, headers: Mapping[str, str], where: str) -> dict[str, str]:
        """Raises Unsupported. Envoy's own complaint would print the key."""
        for name, value in headers.items():
            if not (_TOKEN.fullmatch(name) and value.isprintable()):
                raise Unsupported(f"{where}: a header has a character that HTTP does not allow")
        return {name: self._value(name, value) for name, value in headers.items()}

    def path(self, url: URL) -> str:
        if not self.shown:
            url = url.with_query([(name, self._value(name, v)) for name, v in url.query.items()])
        return url.raw_path_qs

    def _value(self, name: str, value: str) -> str:
        return value if self.shown or name in _PUBLIC else MASK

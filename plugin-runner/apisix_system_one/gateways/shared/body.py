"""A request's body, changed for an instance without touching the rest.

Only the top level is taken apart. Every value that no change names goes on as the bytes that
the client wrote, so no number is rounded and no string is escaped anew.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec

from .limits import excess
from .sealed import without_sealed

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...plan import Plan
    from .upstream import BodyChanges

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_join = msgspec.json.Encoder().encode
_TRUE = msgspec.Raw(b"true")
_NULL = msgspec.Raw(b"null")


class BadBody(Exception):
    """The message is for the client."""

    kind = "invalid_json"
    """Its row in the table of errors."""


class TooComplex(BadBody):
    kind = "too_complex"


class Body:
    __slots__ = ("_fields",)

    def __init__(self, raw: bytes) -> None:
        if message := excess(raw):
            raise TooComplex(message)
        try:
            self._fields: dict[str, Any] = _split(raw)
        except msgspec.ValidationError:
            raise BadBody("The request body must be a JSON object.") from None
        except ValueError as error:
            raise BadBody(f"The request body is not valid JSON: {error}.") from None

    @property
    def streams(self) -> bool:
        return bool(self._fields.get("stream") == _TRUE)

    def ask_for_usage(self) -> bool:
        """Make a chat stream end with its token counts, unless the client has its own options."""
        if not self.streams or self._fields.get("stream_options", _NULL) != _NULL:
            return False
        self._fields["stream_options"] = msgspec.Raw(b'{"include_usage":true}')
        return True

    def changed(self, changes: BodyChanges, plan: Plan | None = None, instance: str = "") -> bytes:
        """The body for one attempt. `plan` tells which sealed blocks `instance` can read."""
        fields = self._fields
        if plan is not None and plan.is_sealed:
            if instance not in plan.holders:
                fields = without_sealed(fields)
            elif plan.foreign:
                fields = without_sealed(fields, plan.foreign)
        if changes.merge:
            fields = _opened(fields, changes.merge)
        return _join(changes.apply(fields))


def _opened(fields: Mapping[str, msgspec.Raw], patch: Mapping[str, Any]) -> dict[str, Any]:
    """The fields, with those objects taken apart that the patch reaches into."""
    opened: dict[str, Any] = dict(fields)
    for name, inner in patch.items():
        raw = fields.get(name)
        if (
            isinstance(inner, dict)
            and isinstance(raw, msgspec.Raw)
            and memoryview(raw)[0] == ord("{")
        ):
            opened[name] = _opened(_split(raw), inner)
    return opened

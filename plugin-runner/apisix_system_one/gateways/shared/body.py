"""A request's body, changed for an instance without touching the rest.

Only the top level is taken apart. Every value that no change names goes on as the bytes that
the client wrote, so no number is rounded and no string is escaped anew.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .upstream import BodyChanges

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_join = msgspec.json.Encoder().encode
_TRUE = msgspec.Raw(b"true")
_NULL = msgspec.Raw(b"null")


class BadBody(Exception):
    """The message is for the client."""


class Body:
    __slots__ = ("_fields",)

    def __init__(self, raw: bytes) -> None:
        try:
            self._fields: dict[str, Any] = _split(raw)
        except msgspec.ValidationError:
            raise BadBody("The request body must be a JSON object.") from None
        except ValueError as error:
            raise BadBody(f"The request body is not valid JSON: {error}.") from None
        except RecursionError:
            raise BadBody("The request body is nested too deeply.") from None

    @property
    def streams(self) -> bool:
        return bool(self._fields.get("stream") == _TRUE)

    def ask_for_usage(self) -> bool:
        """Make a chat stream end with its token counts, unless the client has its own options."""
        if not self.streams or self._fields.get("stream_options", _NULL) != _NULL:
            return False
        self._fields["stream_options"] = msgspec.Raw(b'{"include_usage":true}')
        return True

    def changed(self, changes: BodyChanges) -> bytes:
        fields = _opened(self._fields, changes.merge) if changes.merge else self._fields
        return _join(changes.apply(fields))


def _opened(fields: Mapping[str, msgspec.Raw], patch: Mapping[str, Any]) -> dict[str, Any]:
    """The fields, with those objects taken apart that the patch reaches into."""
    opened: dict[str, Any] = dict(fields)
    for name, inner in patch.items():
        if isinstance(inner, dict) and name in fields and memoryview(fields[name])[0] == ord("{"):
            opened[name] = _opened(_split(fields[name]), inner)
    return opened

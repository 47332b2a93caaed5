"""What every part of the route's model shares: strictness, and errors that name a field."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

if TYPE_CHECKING:
    from collections.abc import Iterable

FieldPath = tuple[str | int, ...]

Name = Annotated[str, Field(min_length=1, max_length=100)]
Names = Annotated[list[Name], Field(min_length=1)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$")]
Description = Annotated[str, Field(min_length=1, max_length=4096)]
Examples = Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1, max_length=64)]
Probability = Annotated[float, Field(ge=0, le=1)]


def _has_an_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host:
        raise FieldError((), "has no valid host and port")
    return url


Url = Annotated[
    str, Field(pattern=r"^https?://[^\s/?#]+([/?]\S*)?$"), AfterValidator(_has_an_address)
]


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class FieldError(ValueError):
    """A rule that spans fields is broken. `path` leads from the model that raised it."""

    def __init__(self, path: FieldPath, message: str) -> None:
        super().__init__(message)
        self.path = path


@dataclass(frozen=True)
class Problem:
    """One fault in a configuration. It never holds the value, which may be a key."""

    path: FieldPath
    message: str

    def __str__(self) -> str:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return f"{field.removeprefix('.')}: {self.message}" if field else self.message


def problems(error: ValidationError) -> list[Problem]:
    """Translate pydantic's report into paths and sentences."""
    found = []
    for item in error.errors(include_input=False, include_url=False):
        cause = item.get("ctx", {}).get("error")
        if isinstance(cause, FieldError):
            found.append(Problem(item["loc"] + cause.path, str(cause)))
        else:
            found.append(Problem(item["loc"], item["msg"]))
    return found


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A suffix for a message about `name`; empty when nothing known is close."""
    close = get_close_matches(name, list(known), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""

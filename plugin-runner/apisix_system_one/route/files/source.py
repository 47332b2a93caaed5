"""A file's text, and the one error that reading it can raise."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from pathlib import Path

MAX_BYTES = 8 * 1024 * 1024
TOO_LARGE = f"is over {MAX_BYTES // 2**20} MiB, the limit for a route file"


class RouteFileError(Exception):
    """The message is whole: a line per fault, with its place. It never holds a secret."""


@dataclass(frozen=True)
class Source:
    name: str
    """What messages call it."""
    text: str = field(repr=False)
    path: Path | None = None

    @classmethod
    def read(cls, path: Path) -> Source:
        try:
            with path.open("rb") as stream:
                return cls.of_stream(stream, str(path), path)
        except OSError as error:
            raise RouteFileError(f"{path}: {error.strerror}") from None

    @classmethod
    def of_stream(cls, stream: BinaryIO, name: str, path: Path | None = None) -> Source:
        data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise RouteFileError(f"{name}: {TOO_LARGE}")
        try:
            return cls(name, data.decode("utf-8-sig"), path)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise RouteFileError(f"{name}:{line}: is not UTF-8; save the file as UTF-8") from None

    @property
    def suffixes(self) -> list[str]:
        return [suffix.lower() for suffix in self.path.suffixes] if self.path else []

    def error(self, line: int, message: str) -> RouteFileError:
        return RouteFileError(f"{self.name}:{line}: {message}")

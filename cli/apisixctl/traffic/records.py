"""The decision log's lines, read one at a time. The recorder in the router writes them."""

from __future__ import annotations

import gzip
import sys
import zlib
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

import msgspec

from apisix_system_one.runtime.decision_log import LOG_VERSION

from ..console import Failure

if TYPE_CHECKING:
    from collections.abc import Iterator
    from io import BufferedIOBase
    from pathlib import Path
    from typing import BinaryIO

MAX_LINE_BYTES = 1024 * 1024

Name = Annotated[str, msgspec.Meta(max_length=256)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e15)]


class _Record(msgspec.Struct, tag_field="type", kw_only=True, gc=False):
    v: Annotated[int, msgspec.Meta(ge=1, le=LOG_VERSION)]
    route: Name
    id: Name | None = None
    time: Annotated[float, msgspec.Meta(ge=0, le=1e11)] | None = None


class DecisionRecord(_Record, tag="decision"):
    variant: Name
    reason: Name
    plan: list[Name]
    ms: Amount
    cached: bool = False
    consumer: str | None = None
    prompt: str | None = None
    tier: Name | None = None
    rules: Annotated[list[Name], msgspec.Meta(max_length=256)] = []
    rules_digest: Name | None = None
    private: bool = False
    side_call: bool = False
    fallback: Name | None = None
    protocol: Name | None = None
    ranker: Name | None = None
    model: str | None = None
    probabilities: dict[str, float] = {}
    reserves: list[str] = []
    dropped: dict[str, str] = {}


class ShadowRecord(_Record, tag="shadow"):
    variant: Name
    plan: list[Name]
    served: Name
    result: Name


class Attempt(msgspec.Struct, gc=False):
    instance: Name
    status: int


class OutcomeRecord(_Record, tag="outcome"):
    variant: Name
    instance: Name | None
    status: int
    failed: list[Attempt] = []
    stream: bool = False
    first_byte_ms: Amount | None = None
    duration_ms: Amount | None = None
    input_tokens: Amount | None = None
    output_tokens: Amount | None = None
    costs: dict[Name, Amount] = {}
    cached_tokens: Amount | None = None
    cache_write_tokens: Amount | None = None
    response_id: str | None = None
    unplanned: bool = False

    @property
    def is_unplanned(self) -> bool:
        """The gateway routed it without the runner. Older logs show that only by the null id."""
        return self.unplanned or self.id is None

    @property
    def spend(self) -> float | None:
        return self.costs.get(self.instance or "")


class FeedbackRecord(_Record, tag="feedback"):
    consumer: str | None = None
    good: bool | None = None
    instance: Name | None = None

    @property
    def vote(self) -> str:
        return "good" if self.good else "bad"


class _Versioned(msgspec.Struct):
    v: int
    type: str


Record = DecisionRecord | ShadowRecord | OutcomeRecord | FeedbackRecord

_decode = msgspec.json.Decoder(Record).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


@dataclass
class LogReader:
    """Skips and counts what it cannot read, such as a line that a crash cut short."""

    records: int = 0
    skipped: int = 0
    first_skipped: str | None = None

    def read(self, path: Path) -> Iterator[tuple[int, Record]]:
        try:
            with _open(path) as file:
                for number, line in enumerate(_lines(file), 1):
                    try:
                        record = _decode(line)
                    except _UNREADABLE as error:
                        self._skip(f"{path}:{number}", line, error)
                    else:
                        self.records += 1
                        yield number, record
        except EOFError:
            self.skipped += 1
            self.first_skipped = self.first_skipped or f"{path}: the archive is cut short"
        except (OSError, zlib.error) as error:
            raise Failure(f"{path}: {getattr(error, 'strerror', None) or error}") from None

    def _skip(self, where: str, line: bytes, error: Exception) -> None:
        if not line.strip():
            return
        if (version := _version(line) or 0) > LOG_VERSION:
            raise Failure(
                f"{where}: has format version {version}, and this apisixctl reads {LOG_VERSION}"
            )
        self.skipped += 1
        cause = "is not UTF-8" if b"\0" in line or isinstance(error, UnicodeError) else error
        self.first_skipped = self.first_skipped or f"{where}: {str(cause)[:200]}"


def is_log(path: Path) -> bool:
    """By its first lines, of which one may be torn."""
    try:
        with _open(path) as file:
            return any(_version(line) for _, line in zip(range(5), _lines(file), strict=False))
    except (OSError, EOFError, zlib.error):
        return False


def _version(line: bytes) -> int | None:
    try:
        return msgspec.json.decode(line, type=_Versioned).v
    except _UNREADABLE:
        return None


def _open(path: Path) -> BinaryIO | BufferedIOBase | nullcontext[BinaryIO]:
    if str(path) == "-":
        return nullcontext(sys.stdin.buffer)
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def _lines(file: BinaryIO | BufferedIOBase) -> Iterator[bytes]:
    """Of an overlong line only the start, which does not parse."""
    read = partial(file.readline, MAX_LINE_BYTES)
    for line in iter(read, b""):
        rest = line
        while len(rest) == MAX_LINE_BYTES and not rest.endswith(b"\n"):
            rest = read()
        yield line.removeprefix(b"\xef\xbb\xbf")

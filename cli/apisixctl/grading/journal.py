"""What a grading has paid for, on disk, so that the next run goes on where this one ended."""

from __future__ import annotations

import sqlite3
from hashlib import blake2b
from typing import TYPE_CHECKING, TypeVar

import msgspec

from ..console import Failure

if TYPE_CHECKING:
    from pathlib import Path

T = TypeVar("T")

# The exclusive lock keeps a second run from paying for the same answers.
_SET_UP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB);
COMMIT;
"""


def journal_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.journal")


class Journal:
    """Values by a key of anything that JSON can hold. Only the key's hash is stored."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.touch(0o600)
            self._file = sqlite3.connect(path, timeout=0, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise Failure(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None
        try:
            self._file.executescript(_SET_UP)
        except sqlite3.Error as error:
            self._file.close()
            is_held = error.sqlite_errorname == "SQLITE_BUSY"
            raise Failure(f"{path}: {'another grade is using it' if is_held else error}") from None

    def get(self, key: object, kind: type[T]) -> T | None:
        row = self._run("SELECT value FROM entries WHERE key = ?", _hashed(key)).fetchone()
        return msgspec.json.decode(row[0], type=kind) if row else None

    def put(self, key: object, value: object) -> None:
        self._run("REPLACE INTO entries VALUES (?, ?)", _hashed(key), msgspec.json.encode(value))

    @property
    def is_empty(self) -> bool:
        return self._run("SELECT 1 FROM entries").fetchone() is None

    def close(self) -> None:
        is_empty = self.is_empty
        self._file.close()
        if is_empty:
            self._path.unlink(missing_ok=True)

    def _run(self, statement: str, *values: bytes) -> sqlite3.Cursor:
        try:
            return self._file.execute(statement, values)
        except sqlite3.Error as error:
            raise Failure(f"{self._path}: {error}") from None


def _hashed(key: object) -> bytes:
    return blake2b(msgspec.json.encode(key, order="sorted"), digest_size=16).digest()

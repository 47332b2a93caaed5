"""Ties outcomes and votes to their decisions, however far apart or out of order the lines are.

Only a decision names its consumer, tier and rules. An outcome nearly always comes soon after it,
and is tied to it in memory. The rest waits in a temporary SQLite file until the log has been read.
The file holds no prompts, and SQLite deletes it.
"""

from __future__ import annotations

import sqlite3
from collections import OrderedDict
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from ..console import Failure
from .records import DecisionRecord, FeedbackRecord, OutcomeRecord

if TYPE_CHECKING:
    from collections.abc import Iterator

OPEN_DECISIONS = 5000  # that wait in memory for their outcome
_BATCH = 1000

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE decisions (id, route, caller);
CREATE TABLE waiting (id, route, voter, time, record);
"""
_TIE = """
DROP TABLE IF EXISTS callers;
CREATE TABLE callers (id, route, caller, PRIMARY KEY (id, route)) WITHOUT ROWID;
INSERT OR IGNORE INTO callers SELECT * FROM decisions WHERE id IN (SELECT id FROM waiting);
"""
# One row for each outcome, and for each voter on a decision. With max(), SQLite takes `record` from
# the row that has the maximum, which is the latest vote.
_SETTLED = """
SELECT record, count(*), caller, max(printf('%015.3f %020d', time, waiting.rowid))
FROM waiting LEFT JOIN callers USING (id, route)
GROUP BY id, route, coalesce(voter, waiting.rowid)
"""


class Caller(msgspec.Struct, array_like=True, gc=False):
    variant: str
    consumer: str | None
    tier: str | None
    rules: list[str]

    @classmethod
    def of(cls, decision: DecisionRecord) -> Caller:
        return cls(decision.variant, decision.consumer or None, decision.tier, decision.rules)


_encode = msgspec.json.Encoder().encode
_caller = msgspec.json.Decoder(Caller).decode
_record = msgspec.json.Decoder(OutcomeRecord | FeedbackRecord).decode


class Ledger:
    def __init__(self) -> None:
        self._open: OrderedDict[tuple[str | None, str], Caller] = OrderedDict()
        self._decisions: list[tuple[Any, ...]] = []
        self._waiting: list[tuple[Any, ...]] = []
        self._file = sqlite3.connect("")
        self._file.executescript(_TABLES)

    def add_decision(self, record: DecisionRecord) -> None:
        if record.id is None:
            return
        caller = self._open[record.id, record.route] = Caller.of(record)
        if len(self._open) > OPEN_DECISIONS:
            self._open.popitem(last=False)
        self._decisions.append((record.id, record.route, _encode(caller)))
        if len(self._decisions) >= _BATCH:
            self._write()

    def add_outcome(self, record: OutcomeRecord) -> Caller | None:
        """Its caller, if that is at hand. If not, and it has an id, `settle` yields it."""
        caller = self._open.pop((record.id, record.route), None)
        if caller is None and record.id is not None:
            self._wait(record, None)
        return caller

    def add_vote(self, record: FeedbackRecord) -> None:
        self._wait(record, record.consumer or "")

    def settle(self) -> Iterator[tuple[OutcomeRecord | FeedbackRecord, int, Caller | None]]:
        """What has waited, with its caller if the log has the decision.

        Of one consumer's votes on one decision it yields the latest, and how many there were.
        """
        self._write()
        with _on_disk():
            self._file.executescript(_TIE)
            for record, times, caller, _ in self._file.execute(_SETTLED):
                yield _record(record), times, _caller(caller) if caller else None
            self._file.execute("DELETE FROM waiting")

    def close(self) -> None:
        self._file.close()

    def _wait(self, record: OutcomeRecord | FeedbackRecord, voter: str | None) -> None:
        self._waiting.append((record.id, record.route, voter, record.time, _encode(record)))
        if len(self._waiting) >= _BATCH:
            self._write()

    def _write(self) -> None:
        with _on_disk():
            self._file.executemany("INSERT INTO decisions VALUES (?, ?, ?)", self._decisions)
            self._file.executemany("INSERT INTO waiting VALUES (?, ?, ?, ?, ?)", self._waiting)
        self._decisions, self._waiting = [], []


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Failure(
            f"cannot write a temporary file ({error}); set TMPDIR to a folder with free space"
        ) from None

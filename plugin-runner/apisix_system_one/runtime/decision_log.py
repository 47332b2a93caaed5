"""Appends JSON lines to the decision log from a thread, so that a bad disk costs only lines."""

from __future__ import annotations

import logging
import os
import queue
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from .logs import Throttle

if TYPE_CHECKING:
    from pathlib import Path

    from prometheus_client import Counter

LOG_VERSION = 1

_MAX_WAITING = 10_000
_GATHER_SECONDS = 0.02  # lets a busy process write many lines at once


class DecisionLog:
    def __init__(self, path: Path, lost: Counter) -> None:
        """Raises OSError if the file cannot be opened."""
        self._path = path
        self._lost = lost
        self._log = Throttle(logging.getLogger(__name__))
        self._waiting: queue.Queue[bytes] = queue.Queue(_MAX_WAITING)
        self._closing = False
        self._may_be_torn = True
        os.close(self._open())
        self._thread = threading.Thread(target=self._run, name="decision-log", daemon=True)
        self._thread.start()

    def write(self, kind: str, fields: dict[str, Any]) -> None:
        record = {"v": LOG_VERSION, "type": kind, "time": round(time.time(), 3), **fields}
        try:
            self._waiting.put_nowait(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        except queue.Full:
            self._lost.inc()

    def close(self) -> None:
        self._closing = True
        with suppress(queue.Full):
            self._waiting.put_nowait(b"")
        self._thread.join(timeout=2)

    def _open(self) -> int:
        return os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def _run(self) -> None:
        while not (self._closing and self._waiting.empty()):
            lines = [self._waiting.get()]
            time.sleep(_GATHER_SECONDS)
            lines += (self._waiting.get() for _ in range(self._waiting.qsize()))
            try:
                self._append(b"".join(lines))
            except OSError as error:
                self._may_be_torn = True
                self._lost.inc(sum(map(bool, lines)))
                self._log.warning("write", "cannot write %s: %s", self._path, error.strerror)

    def _append(self, data: bytes) -> None:
        """Open anew each time, to follow rotation. One write keeps processes' lines apart."""
        with open(self._open(), "wb") as file:
            if self._may_be_torn and os.fstat(file.fileno()).st_size and not self._ends_a_line():
                data = b"\n" + data
            file.write(data)
        self._may_be_torn = False

    def _ends_a_line(self) -> bool:
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) == b"\n"

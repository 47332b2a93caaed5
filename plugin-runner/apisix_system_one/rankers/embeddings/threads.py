"""Slow work away from the event loop, in threads that never keep the process from ending."""

from __future__ import annotations

import asyncio
import atexit
import math
import os
import sys
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable, Hashable

T = TypeVar("T")

_LONGEST_END_SECONDS = 5.0
_FITS_AT_ONCE = 2
_LONGEST_TURN_SECONDS = 1.0
_NICENESS = 5  # when the cores are full, the event loop and its cheap stage go first


async def in_background(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, which would make SIGTERM wait for a stalled download."""
    future: Future[T] = Future()
    job = _Job(work, future, math.inf)
    threading.Thread(target=job.run, name="embeddings-load", daemon=True).start()
    return await asyncio.wrap_future(future)


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):  # the other version of cgroups, or a quota of "max"
            continue
        if quota > 0:
            return max(min(cores or 1, quota // period), 1)
    return cores or 1


class _Job(NamedTuple):
    work: Callable[[], Any]
    future: Future[Any]
    deadline: float

    def run(self) -> bool:
        """Whether the work was done. It is not if the caller has left or its time is up."""
        if not self.future.set_running_or_notify_cancel():
            return False
        if time.monotonic() >= self.deadline:
            self.future.set_exception(TimeoutError())
            return False
        try:
            self.future.set_result(self.work())
        except Exception as error:
            self.future.set_exception(error)
        return True


class Lanes:
    """Threads that take one job from each owner in turn, so a busy owner delays only itself."""

    def __init__(self, name: str, threads: int) -> None:
        self._name = name
        self._threads = threads
        self._started = 0
        self._lanes: dict[Hashable, deque[_Job]] = {}
        self._changed = threading.Condition()
        self._seconds = 0.02
        """What recent jobs took."""

    def expected_wait(self, owner: Hashable) -> float:
        """Seconds until a job that this owner gave now would start."""
        with self._changed:
            turns = len(self._lanes.get(owner, ())) + 1
            ahead = sum(min(len(lane), turns) for lane in self._lanes.values())
        return ahead * self._seconds / self._threads

    async def run(self, owner: Hashable, work: Callable[[], T], seconds: float = math.inf) -> T:
        """Raises TimeoutError, with the work undone, if it cannot start within `seconds`."""
        future: Future[T] = Future()
        with self._changed:
            job = _Job(work, future, time.monotonic() + seconds)
            self._lanes.setdefault(owner, deque()).append(job)
            self._changed.notify()
            if self._started < self._threads:
                self._started += 1
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        if sys.platform == "linux":  # elsewhere, this would lower the whole process
            os.nice(_NICENESS)
        # numpy's own threads follow the host's cores, not the quota, and spin while they wait.
        threadpool_limits(1, "blas")
        while True:
            self._time(self._next())  # no variable keeps a finished job, and its route, alive

    def _time(self, job: _Job) -> None:
        started = time.monotonic()
        if job.run():
            self._seconds += (time.monotonic() - started - self._seconds) / 16

    def _next(self) -> _Job:
        with self._changed:
            self._changed.wait_for(lambda: self._lanes)
            owner = next(iter(self._lanes))
            lane = self._lanes.pop(owner)
            job = lane.popleft()
            if lane:
                self._lanes[owner] = lane
            return job


@lru_cache(maxsize=16)
def _turns(_: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(_FITS_AT_ONCE)


@asynccontextmanager
async def turn_to_fit() -> AsyncIterator[None]:
    """Lets routes begin their fits in the order in which they came. A long fit lets others by.

    If a thousand fits shared the thread, none would end before the last, and all would hold memory.
    """
    loop = asyncio.get_running_loop()
    turns, over = _turns(loop), loop.create_future()
    await turns.acquire()
    over.add_done_callback(lambda _: turns.release())
    timer = loop.call_later(_LONGEST_TURN_SECONDS, over.cancel)
    try:
        yield
    finally:
        timer.cancel()
        over.cancel()


class NativeCalls:
    """Lets the process end only between calls into C++, since stopping a thread there aborts."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._ending: threading.Thread | None = None
        atexit.register(self._end)

    def __enter__(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._ending in (None, threading.current_thread()))
            self._running += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._running -= 1
            self._changed.notify_all()

    def _end(self) -> None:
        with self._changed:
            self._ending = threading.current_thread()
            self._changed.wait_for(lambda: not self._running, _LONGEST_END_SECONDS)


NATIVE = NativeCalls()

# Each has threads of its own, so that no prompt queues behind a route that is being fitted.
PROMPTS = Lanes("embeddings-prompt", min(usable_cores(), 4))
FITS = Lanes("embeddings-fit", 1)

"""One runner process, or several on one socket under a parent that replaces those that die."""

from __future__ import annotations

import logging
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import wait
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import socket
    from multiprocessing.process import BaseProcess

    from ...runtime.settings import Settings

log = logging.getLogger(__name__)

BAD_SETTINGS = 2
RESTART_SECONDS = 0.2
MAX_FAILURES = 10  # each within FAILURE_SECONDS of the last; a signal is no failure
FAILURE_SECONDS = 5


def run(listener: socket.socket, settings: Settings, workers: int) -> int:
    """Serve until SIGTERM or Ctrl-C, and return the exit code."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # there is nothing to reload; children inherit it
    _allow_many_sockets()
    if workers == 1:
        return _serve(listener, settings)
    if settings.redis is None:
        log.warning("without --redis, each process remembers only the conversations that it saw")
    with tempfile.TemporaryDirectory(prefix="system-one-metrics-") as folder:
        # prometheus_client reads this when it is imported, so nothing above may import it.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        return _supervise(listener, settings, workers)


def _allow_many_sockets() -> None:
    """A decision in flight holds two, and each of APISIX's workers keeps its idle ones."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):  # macOS refuses an unlimited number
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _serve(listener: socket.socket, settings: Settings) -> int:
    import uvloop

    from ...runtime.services import SetupError
    from .server import serve

    try:
        uvloop.run(serve(listener, settings))
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_SETTINGS
    return 0


def _supervise(listener: socket.socket, settings: Settings, workers: int) -> int:
    from prometheus_client.multiprocess import mark_process_dead

    def start() -> BaseProcess:
        child = multiprocessing.get_context("spawn").Process(
            target=_child, args=(listener, settings)
        )
        child.start()
        return child

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    children = []
    failures, failed_at = 0, 0.0
    try:
        children += [start() for _ in range(workers)]
        while True:
            wait([child.sentinel for child in children])
            for index, child in enumerate(children):
                if child.exitcode == BAD_SETTINGS:
                    return BAD_SETTINGS
                if child.exitcode is not None and child.exitcode > 0:
                    is_recent = time.monotonic() - failed_at < FAILURE_SECONDS
                    failures, failed_at = failures + 1 if is_recent else 1, time.monotonic()
                    if failures >= MAX_FAILURES:
                        # Requests would wait out their timeout on a socket that nobody serves.
                        log.error("the processes keep failing, last with %d", child.exitcode)
                        return 1
                if child.exitcode is not None:
                    log.warning("process %d ended with %d; replacing it", child.pid, child.exitcode)
                    mark_process_dead(child.pid)  # type: ignore[no-untyped-call]
                    time.sleep(RESTART_SECONDS)
                    children[index] = start()
    except KeyboardInterrupt:
        return 0
    finally:
        for child in children:
            child.terminate()
        for child in children:
            child.join()


def _child(listener: socket.socket, settings: Settings) -> None:
    from ...runtime import logs

    logs.configure()
    sys.exit(_serve(listener, settings))

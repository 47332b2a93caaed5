"""The runner's socket: open to APISIX's workers, and not to every local user."""

from __future__ import annotations

import os
import re
import shutil
import socket
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator

BACKLOG = 4096


class SocketError(Exception):
    """The message is whole, for the user."""


@contextmanager
def listening(address: str, group: str | None) -> Iterator[socket.socket]:
    path = Path(address.removeprefix("unix:"))
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            _clear(path)
            _make_folders(path)
            listener.bind(str(path))
            ours = _identity(path)
        except OSError as error:
            raise SocketError(f"cannot listen on {path}: {error.strerror or error}") from None
        try:
            _open_to_workers(path, group)
            listener.listen(BACKLOG)  # until now, every connection was refused
            yield listener
        finally:
            with suppress(OSError):
                if _identity(path) == ours:  # else a successor has taken the path
                    path.unlink()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def _make_folders(path: Path) -> None:
    """A strict umask would shut the workers out, whatever the socket's own mode."""
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)


def _clear(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_socket():
        raise SocketError(f"cannot listen on {path}: it exists, and is not a socket")
    # On a reload, APISIX starts the new runner before the old one has gone.
    if "APISIX_CONF_EXPIRE_TIME" not in os.environ:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            if probe.connect_ex(str(path)) == 0:
                raise SocketError(f"cannot listen on {path}: another process does")
    path.unlink(missing_ok=True)


def _open_to_workers(path: Path, group: str | None) -> None:
    try:
        path.chmod(0o660)
        if group is not None:
            shutil.chown(path, group=int(group) if group.isdecimal() else group)
        elif os.geteuid() == 0:
            shutil.chown(path, user=_worker_user(path.parent / "nginx.conf"))
    except LookupError as error:
        raise SocketError(f"--socket-group: {error}") from None
    except OSError as error:
        message = f"--socket-group {group}: {error.strerror}; the runner's user must be in it"
        raise SocketError(message) from None


def _worker_user(nginx_conf: Path) -> str:
    """Who the workers of a root APISIX are. It puts a runner's socket beside its nginx.conf."""
    text = nginx_conf.read_text(errors="replace") if nginx_conf.is_file() else ""
    directive = re.search(r"^\s*user\s+([^\s;]+)", text, re.MULTILINE)
    return directive[1] if directive else "nobody"

"""One run of wrk, and what the processes under it spent."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .routes import SERIAL

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

CONNECTIONS = 16
CLIENT_KEY = f"sk-{os.urandom(32).hex()}"  # LiteLLM does not start without one

_SCRIPT = """
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
wrk.headers["Authorization"] = "Bearer {key}"
local before, after = [=====[{before}]=====], [=====[{after}]=====]
local run, serial, ramped = "{run}", 0, 0
wrk.body = before
if after ~= "" then
    function request()
        serial = serial + 1
        return wrk.format(nil, nil, nil, before .. run .. serial .. after)
    end
end
local bodies = {{{bodies}}}
if bodies[1] then
    function request()
        serial = serial + 1
        return wrk.format(nil, nil, nil, bodies[serial % #bodies + 1])
    end
end
if {ramp} > 0 then
    function delay()
        ramped = ramped + 1
        return ramped <= {connections} and ramped * {ramp} / {connections} or 0
    end
end
"""


class FellBack(Exception):
    """The figures would be of something else than what they claim."""


@dataclass(frozen=True)
class Target:
    url: str
    body: str | Sequence[str]
    """Several are sent in turn."""
    pids: Sequence[int]
    """These processes and their children are counted."""


@dataclass(frozen=True)
class Run:
    requests: int
    per_second: float
    cpu_ms: float
    """For each request."""


def run(target: Target, seconds: int, connections: int = CONNECTIONS, ramp_ms: int = 0) -> Run:
    """With `ramp_ms`, the connections' first requests are spread over that time."""
    body, several = (target.body, ()) if isinstance(target.body, str) else ("", target.body)
    before, _, after = body.partition(SERIAL)
    script = _SCRIPT.format(
        key=CLIENT_KEY,
        before=before,
        after=after,
        bodies=",".join(f"[=====[{each}]=====]" for each in several),
        run=os.urandom(4).hex(),
        ramp=ramp_ms,
        connections=connections,
    )
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script)
        file.flush()
        spent = cpu_seconds(target.pids)
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", file.name]
        report = subprocess.check_output(["wrk", *flags, target.url], text=True)
        spent = cpu_seconds(target.pids) - spent
    found = re.search(r"(\d+) requests in.*Requests/sec:\s*([\d.]+)", report, re.DOTALL)
    if not found or found[1] == "0" or "Non-2xx" in report or "Socket errors" in report:
        raise FellBack(f"requests to {target.url} fell back or failed:\n{report}")
    return Run(int(found[1]), float(found[2]), spent * 1000 / int(found[1]))


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _family(pid: int) -> Iterator[int]:
    yield pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield from _family(int(child))


def cpu_seconds(pids: Sequence[int]) -> float:
    stats = (Path(f"/proc/{each}/stat").read_text() for pid in pids for each in _family(pid))
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:13])
    return ticks / os.sysconf("SC_CLK_TCK")

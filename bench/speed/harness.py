"""What the measures share: an APISIX node with routes, and a pair of targets run in turn."""

from __future__ import annotations

import json
import re
import time
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import uvloop

from t.apisix.node import Node

from . import arrivals, load
from .load import Target

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

PATH = "/v1/chat/completions"
NO_LOG = {
    "nginx_config": {
        "http": {"enable_access_log": False, "access_log_format": None},
        "http_server_location_configuration_snippet": None,
    }
}


@dataclass(frozen=True)
class Bench:
    folder: Path
    mocks: str
    rounds: int
    seconds: int
    litellm: str | None
    gguf: str | None
    """The default local model, converted for llama.cpp."""
    data: Path | None
    """A folder with routes.yaml and prompts.jsonl."""


class Line(NamedTuple):
    measure: str
    result: str
    target: str
    is_met: bool
    detail: str = ""


@contextmanager
def apisix(blocks: dict[str, Any], body: str, *, log: bool = False) -> Iterator[Any]:
    """A node with a route for each block, and a Target for each in `targets`."""
    listed = [
        {"id": n, "uri": f"/{n}/*", "plugins": {"ai-proxy-multi": b}} for n, b in blocks.items()
    ]
    node = Node(routes=json.dumps({"routes": listed}) + "\n#END\n", config={} if log else NO_LOG)
    try:
        node.start().runner.start()
        pids = [node.process.popen.pid, node.runner.process.popen.pid]
        node.targets = [Target(f"{node.url}/{name}{PATH}", body, pids) for name in blocks]
        node.wait_for(f"/{next(iter(blocks))}/v1/models")
        yield node
    finally:
        node.close()


def pair(bench: Bench, measure: str, targets: list[Target], least: float) -> Line:
    """Ours, then the other, in each round."""
    for target in targets:
        load.run(target, 2, connections=2)
    rounds = [[load.run(target, bench.seconds) for target in targets] for _ in range(bench.rounds)]
    ratios = [ours.per_second / other.per_second for ours, other in rounds]
    sides = [
        f"{median(r.per_second for r in runs):.0f}/s at {median(r.cpu_ms for r in runs):.2f} ms CPU"
        for runs in zip(*rounds, strict=True)
    ]
    detail = f"{' against '.join(sides)}; rounds {min(ratios):.2f} to {max(ratios):.2f}"
    return Line(measure, f"{median(ratios):.2f}×", f"≥ {least:g}×", median(ratios) >= least, detail)


def logged(node: Any, start: int) -> list[tuple[str, int]]:
    """The reason and the milliseconds of each, as APISIX's access log has them."""
    with node.access_log.open() as log:
        log.seek(start)
        text = log.read()
    return [(why, int(ms)) for why, ms in re.findall(r"reason=(\w+) .*decision_ms=(\d+)", text)]


def settle(pid: int, *urls: str) -> None:
    """Send each URL a request, and wait until the process has ended the work that this began."""
    uvloop.run(arrivals.send([(url, "How do tides work?") for url in urls], 100))
    before = -1.0
    while (spent := load.cpu_seconds([pid])) - before > 0.1:
        before = spent
        time.sleep(1)

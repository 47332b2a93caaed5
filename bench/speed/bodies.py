"""What the limits on a body's shape cost APISIX, for ordinary bodies and for hostile ones."""

from __future__ import annotations

import json
import resource
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import requests

from apisix_system_one.gateways.shared.limits import MAX_DEPTH, MAX_VALUES
from t.apisix.node import Node

from . import load, routes
from .harness import PATH, Bench, Line
from .load import FellBack

if TYPE_CHECKING:
    from collections.abc import Iterator

SIZE = 10_000_000
ROOM = 256 * 2**20  # how much more memory the worker may map

_TIMER = """return function()
    local excess = require("system_one.limits").excess
    local body, began = require("apisix.core").request.get_body(), os.clock()
    for _ = 1, 500 do assert(not excess(body)) end
    return 200, tostring((os.clock() - began) * 2)
end"""


def _ordinary() -> dict[str, str]:
    rows = json.dumps([{"id": "a", "name": "b"}] * 58)
    return {
        "an agent's history": routes.agent(200_000),
        "tool results in JSON": json.dumps({"messages": [{"role": "tool", "content": rows}] * 100}),
    }


def _filled(item: str, before: str = "") -> str:
    return f'{{"x":[{before}' + f"{item}," * ((SIZE - len(before)) // (len(item) + 1)) + "1]}"


def _hostile() -> dict[str, str]:
    nest = "[" * 900 + "]" * 900
    return {
        "900-deep arrays": _filled(nest),
        "empty objects": _filled("{}"),
        "escapes before the depth": _filled(nest, json.dumps('"\\' * (SIZE // 4 - 1000)) + ","),
        "strings with quotes": _filled(json.dumps('"' * 17)),
    }


def _just_within() -> dict[str, str]:
    nest = "[" * (MAX_DEPTH - 2) + "]" * (MAX_DEPTH - 2)
    return {
        "deep arrays": '{"messages":[' + f"{nest}," * (MAX_VALUES // MAX_DEPTH) + "1]}",
        "empty messages": '{"messages":[' + "{}," * (MAX_VALUES // 2 - 2) + "{}]}",
        "a long key": f'{{"messages":[],"{"k" * 500_000}":[' + "[]," * 100_000 + "1]}",
    }


def bodies(bench: Bench) -> Iterator[Line]:
    sound = routes.block("system_one", bench.mocks, fallback="instance-0")
    timer = {"serverless-pre-function": {"functions": [_TIMER]}}
    listed = [
        {"id": "r", "uri": "/r/*", "plugins": {"ai-proxy-multi": sound}},
        {"id": "timer", "uri": "/timer", "plugins": timer},
    ]
    with closing(Node(routes=json.dumps({"routes": listed}) + "\n#END\n")) as node:
        node.start().runner.start()
        [worker] = map(int, node.wait_for("/r/v1/models"))
        for name, body in _ordinary().items():
            ms = float(requests.post(f"{node.url}/timer", body, timeout=60).text)
            measure = f"APISIX, checking {len(body) // 1000} KB of {name}"
            yield Line(measure, f"{ms:.2f} ms CPU", "< 0.3 ms", ms < 0.3)

        mapped = int(Path(f"/proc/{worker}/statm").read_text().split()[0]) * resource.getpagesize()
        resource.prlimit(node.process.popen.pid, resource.RLIMIT_AS, (mapped + ROOM,) * 2)
        node.reload()  # the new worker inherits the cap
        [worker] = map(int, node.wait_for("/r/v1/models"))

        def send(body: str, status: int) -> tuple[float, str]:
            spent, began = load.cpu_seconds([worker]), time.monotonic()
            headers = {"Content-Type": "application/json"}
            answer = requests.post(f"{node.url}/r{PATH}", body, headers=headers, timeout=60)
            if answer.status_code != status:
                raise FellBack(f"a body got {answer.status_code}: {answer.text[:200]}\n")
            cpu_ms = (load.cpu_seconds([worker]) - spent) * 1000
            return (time.monotonic() - began) * 1000, f"{cpu_ms:.0f} ms of the worker's CPU"

        for name, body in _hostile().items():
            ms, detail = send(body, 400)
            measure = f"APISIX, refusing 10 MB of {name}"
            yield Line(measure, f"{ms:.0f} ms", "< 200 ms", ms < 200, detail)
        for name, body in _just_within().items():
            ms, detail = send(body, 200)
            yield Line(f"APISIX, {name} just within the limits", f"{ms:.0f} ms", "", True, detail)

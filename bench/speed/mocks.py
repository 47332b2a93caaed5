"""Rankers and LLMs that answer at once (nginx), and a ranker that takes a second."""

from __future__ import annotations

import asyncio
import json
import random
import socket
import sys
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import httptools
import uvloop

from apisix_system_one.network.accepting import Acceptor
from t.processes import Process, accepts, free_port

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

NAMES = [f"instance-{number}" for number in range(14)]
BEST = 3
EXAMPLES_EACH = 3
DIMENSIONS = 1536

_ANSWER = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": "m",
    "choices": [
        {"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}
    ],
    "usage": {"prompt_tokens": 20, "completion_tokens": 2, "total_tokens": 22},
}
_CONF = """\
daemon off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 4000; }}
worker_rlimit_nofile 8192;
http {{
    access_log off;
    default_type application/json;
    keepalive_requests 100000000;
    client_max_body_size 0;
    client_body_temp_path body; proxy_temp_path body; fastcgi_temp_path body;
    uwsgi_temp_path body; scgi_temp_path body;
    open_file_cache max=16;
    server {{
        listen 127.0.0.1:{port} backlog=2048;
        root {folder};
        error_page 405 =200 $uri;  # answers a POST with the file
        location /llm/ {{ return 200 '{answer}'; }}
        location /fallback/ {{ return 500; }}  # so that wrk counts every request that fell back
        location /ranker/ {{ return 200 '{ranking}'; }}
        location /tiers/ {{ return 200 '{tiers}'; }}
        location /embeddings {{
            if ($content_length ~ "^[0-9]{{4}}") {{ rewrite ^ /examples.json break; }}
            rewrite ^ /prompt.json break;
        }}
    }}
}}
"""


def ranking(question: str, names: list[str]) -> str:
    probabilities = dict.fromkeys(names, 0.01) | {names[BEST]: 1.01 - len(names) / 100}
    answer = {"type": "choice", "choice": names[BEST], "probabilities": probabilities}
    usage = {"input_tokens": 400, "output_tokens": 1}
    return json.dumps({"model": "m", "answers": {question: answer}, "usage": usage})


def _embeddings(vectors: list[list[float]]) -> str:
    data: list[dict[str, Any]] = [{"index": i, "embedding": v} for i, v in enumerate(vectors)]
    return json.dumps({"data": data}, separators=(",", ":"))


@contextmanager
def instant(folder: Path) -> Iterator[str]:
    dice, port = random.Random(0), free_port()
    vectors = [
        [round(dice.gauss(0, 0.025), 9) for _ in range(DIMENSIONS)]
        for _ in range(len(NAMES) * EXAMPLES_EACH)
    ]
    (folder / "examples.json").write_text(_embeddings(vectors))
    (folder / "prompt.json").write_text(_embeddings([vectors[BEST * EXAMPLES_EACH]]))
    conf = _CONF.format(
        port=port,
        folder=folder,
        answer=json.dumps(_ANSWER),
        ranking=ranking("instance", NAMES),
        tiers=ranking("tier", ["SIMPLE", "MEDIUM", "COMPLEX", "REASONING"]),
    )
    (folder / "nginx.conf").write_text(conf)
    with running(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder, port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def slow(folder: Path) -> Iterator[str]:
    port = free_port()
    with running([sys.executable, "-m", __name__, port], folder, port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def running(
    command: list[Any], folder: Path, port: int, env: dict[str, str] | None = None
) -> Iterator[Any]:
    process = Process(command, folder / f"{port}.log", env=env)
    try:
        process.wait_until(lambda: accepts(port), f"{command[0]} to listen", timeout=180)
        yield process
    finally:
        process.stop()


async def _serve_slowly(port: int) -> None:
    """With little work, since whatever it adds to its second counts as the router's."""
    body, loop = ranking("instance", NAMES).encode(), asyncio.get_running_loop()
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    class Slow(asyncio.Protocol):
        def connection_made(self, transport: Any) -> None:
            self._transport, self._parser = transport, httptools.HttpRequestParser(self)

        def data_received(self, data: bytes) -> None:
            self._parser.feed_data(data)

        def on_message_complete(self) -> None:
            loop.call_later(1, lambda: self._transport.is_closing() or self._transport.write(reply))

    Acceptor(socket.create_server(("127.0.0.1", port), backlog=2048), Slow)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_serve_slowly(int(sys.argv[1])))

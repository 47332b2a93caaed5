"""examples/self-hosted against callo and llama.cpp, an independent System One server.

Optional: it needs `callo` and `llama-server` on PATH, and CALLO_MODEL, the path of a chat GGUF.
"""

import json
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import requests

from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.cli.run import apisixctl
from t.processes import Process, accepts, free_port, script

ROUTE = Path(__file__).parents[2] / "examples/self-hosted/route.yaml"
MODEL = os.environ.get("CALLO_MODEL")


def is_up(url):
    with suppress(requests.ConnectionError):
        return requests.get(f"{url}/health", timeout=30).ok


@pytest.mark.skipif(
    not (MODEL and shutil.which("callo") and shutil.which("llama-server")),
    reason="callo and llama-server are not on PATH, or CALLO_MODEL is not set",
)
def test_callo_ranks_and_answers(tmp_path, llms):
    callo_port, port = free_port(), free_port()
    env = {"CALLO_URL": f"http://127.0.0.1:{callo_port}", "OLLAMA_URL": llms["ollama"].url}
    with ExitStack() as stack:
        command = ["callo", "serve", "--model", MODEL, "--host", "127.0.0.1", "--port", callo_port]
        callo = Process([*command, "--ctx", 4096], tmp_path / "callo.log")
        stack.callback(callo.stop)
        callo.wait_until(lambda: is_up(env["CALLO_URL"]), "callo was up", timeout=300)

        flags = ["--server", f"http://127.0.0.1:{free_port()}", "--socket", tmp_path / "none"]
        checks = json.loads(apisixctl("doctor", ROUTE, *flags, "-o", "json", env=env).stdout)
        of_route = [each for each in checks["checks"] if each["check"].startswith("routes/")]
        assert [each["status"] for each in of_route] == ["ok"] * 4, of_route

        command = [script("apisixctl"), "serve", ROUTE, "--port", port]
        gateway = Process(command, tmp_path / "serve.log", env=env)
        stack.callback(gateway.stop)
        gateway.wait_until(lambda: accepts(port), "the gateway listened")
        client = Client(f"http://127.0.0.1:{port}", CHAT)
        answer = client.ask("Why does my Python loop never end?", max_tokens=8)
        # The smallest models are too weak to be held to the right pick.
        assert (answer.status, answer.reason) == (200, "ranked")
        assert answer.probabilities.keys() == {"general", "code", "reasoning"}
        assert sum(answer.probabilities.values()) == pytest.approx(1, abs=0.02)

"""Tests of the built-in gateway alone. `launch` gives each its own process."""

import json

import pytest

from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.processes import Process, free_port, script


class Served(Client):
    """`apisixctl serve` on a file, and a client of it."""

    def __init__(self, file, arguments, env):
        self.file, self.port = file, free_port()
        super().__init__(f"http://127.0.0.1:{self.port}", CHAT)
        command = [script("apisixctl"), "serve", file, "--port", self.port, *arguments]
        self.process = Process(command, file.with_name(f"{self.port}.log"), env=env)

    def wait_for(self, text, times=1):
        self.process.wait_until(lambda: self.process.output().count(text) >= times, repr(text))


@pytest.fixture
def block(system_one, llms):
    """A function that returns a bare block over the mocks. The ranker likes a, then b."""
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}

    def block(options=None, a=None, **fields):
        instances = [routes.instance(llms["a"], **a or {})]
        instances += [routes.instance(llms[name]) for name in ("b", "fb")]
        return {"ai-proxy-multi": routes.block(system_one, instances, options, **fields)}

    return block


@pytest.fixture
def launch(tmp_path):
    """Start the gateway on a document, or on a file's bytes, and wait until it serves."""
    started = []

    def launch(document, *arguments, env=None):
        file = tmp_path / "route.yaml"
        file.write_bytes(document if isinstance(document, bytes) else json.dumps(document).encode())
        started.append(Served(file, arguments, env))
        started[-1].wait_for("serving route")
        return started[-1]

    yield launch
    for served in started:
        served.process.kill()
        assert "Traceback" not in served.process.output()

"""up and down, against a local server that answers as the Docker Engine API does."""

import io
import json
import tarfile
from pathlib import Path

import pytest
import yaml
from aiohttp import web

from t.cli.run import apisixctl
from t.cli.samples import route
from t.mocks.server import MockServer
from t.processes import free_port


class Engine(MockServer):
    def __init__(self):
        super().__init__()
        self.containers, self.volumes, self.images, self.files = {}, {}, set(), {}
        self.status = "running"

    async def answer(self, request, received):
        path = received.path.removeprefix("/v1.45")
        kind, _, rest = path.strip("/").partition("/")
        if kind in ("_ping", "version"):
            return web.json_response(text="OK" if kind == "_ping" else '{"ApiVersion": "1.45"}')
        if kind == "build":
            self._unpack(received)
            self.images.add(received.query["t"])
            return web.json_response({"stream": "Successfully built abc123\n"})
        if kind == "images":
            name = rest.removesuffix("/json")
            if rest == "create":
                self.images.add(f"{received.query['fromImage']}:{received.query['tag']}")
            elif name not in self.images | {"abc123"}:
                return web.json_response({"message": f"No such image: {name}"}, status=404)
            return web.json_response({"Id": name})
        return self._object(received, getattr(self, kind), *rest.partition("/")[::2])

    def _object(self, received, store, name, action):
        if name == "create":
            name = received.query.get("name") or received.json["Name"]
            store[name] = received.json | {"Id": name, "Name": name, "Config": {"Tty": True}}
        elif name in ("", "json"):
            [label] = json.loads(received.query["filters"])["label"]
            found = [o for o in store.values() if tuple(label.split("=")) in o["Labels"].items()]
            return web.json_response(found if name else {"Volumes": found})
        elif received.method == "DELETE":
            return web.json_response(store.pop(name))
        elif action == "archive":
            self._unpack(received)
        elif action == "logs":
            return web.Response(text="listening on the socket")
        return web.json_response(store[name] | {"State": {"Status": self.status}})

    def _unpack(self, received):
        with tarfile.open(fileobj=io.BytesIO(received.body)) as archive:
            self.files |= {each.name: archive.extractfile(each).read() for each in archive}


@pytest.fixture
def engine():
    with Engine() as server:
        yield server


def docker(port):
    return {"DOCKER_HOST": f"tcp://127.0.0.1:{port}", "DOCKER_CONTEXT": None}


def test_up_then_down(engine, write, llms):
    port, env = llms["stands in for APISIX"].port, docker(engine.port)
    engine.containers["theirs"] = {"Id": "theirs", "Labels": {}}
    for _ in range(2):
        done = apisixctl("up", write("r.json", route()), "--port", port, env=env)
        assert (done.exit_code, done.stdout) == (0, f"http://127.0.0.1:{port}\n"), done.stderr
    host = engine.containers["system-one-apisix"]["HostConfig"]
    assert host["PortBindings"] == {"9080/tcp": [{"HostIp": "127.0.0.1", "HostPort": str(port)}]}
    assert host["Binds"][0] in engine.containers["system-one-runner"]["HostConfig"]["Binds"]
    assert yaml.safe_load(engine.files["usr/local/apisix/conf/apisix.yaml"]) == {
        "routes": [route()]
    }
    assert engine.files["Dockerfile"] == (Path(__file__).parents[2] / "Dockerfile").read_bytes()
    [build] = [each for each in engine.requests if each.path.endswith("/build")]
    assert json.loads(build.query["buildargs"])["EXTRAS"] == ""
    assert not [name for name in engine.files if "__pycache__" in name]

    assert len(apisixctl("down", env=env).stdout.splitlines()) == 2
    assert (list(engine.containers), engine.volumes) == (["theirs"], {})


def test_a_container_that_stops_is_reported_and_nothing_stays(engine, write):
    engine.status = "exited"
    done = apisixctl("up", write("r.json", route()), "--port", free_port(), env=docker(engine.port))
    assert (done.exit_code, "system-one-runner stopped" in done.stderr) == (2, True)
    assert engine.containers == {}


def test_with_no_engine_it_points_to_serve(write):
    file = write("r.json", route())
    done = apisixctl("up", file, env=docker(free_port()))
    assert (done.exit_code, f"apisixctl serve {file}" in done.stderr) == (2, True)

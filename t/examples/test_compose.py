"""The compose files without an engine: the Blablador example's own commands and files, replayed.

Each path in a container becomes a folder here, and each port a free one on loopback. This cannot
show that the images exist, or how an engine orders and restarts the containers.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import yaml

from apisixctl.control.diagnosis import TESTED_VERSIONS
from t.apisix import node as apisix
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.examples.context import ROOT, copy_build_context
from t.processes import Process

EXAMPLE = ROOT / "examples/blablador"
COMPOSE_FILES = [ROOT / "docker-compose.yml", *sorted(ROOT.glob("examples/*/docker-compose.yml"))]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
USER = int(re.search(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[1])
IS_ROOT = os.geteuid() == 0
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"] * IS_ROOT


@pytest.mark.parametrize("file", COMPOSE_FILES, ids=lambda file: file.parent.name)
def test_only_root_reads_the_hosts_files_and_every_image_is_current(file):
    for service in yaml.safe_load(file.read_text())["services"].values():
        for bind in (each for each in service.get("volumes", ()) if each.startswith(".")):
            assert (service["user"], bind.rpartition(":")[2]) == ("0", "ro,z")
        if "build" in service:
            assert service["pull_policy"] == "build"
        elif service["image"].startswith("apache/apisix:"):
            assert re.search(r":-([\d.]+)-", service["image"])[1] in TESTED_VERSIONS


def python_for_the_user():
    for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
        check = [*AS_USER, python, "-c", "import sys, venv; sys.exit(sys.version_info < (3, 11))"]
        if Path(python).exists() and subprocess.run(check, capture_output=True).returncode == 0:
            return python
    pytest.skip("there is no Python 3.11 that an unprivileged user may run")


class Containers:
    def __init__(self, node, services):
        self.folder, self.services = node.folder, services
        self.paths = {
            "/opt/system-one": self.folder / "overlay",
            "/run/system-one": self.folder,
            "/usr/local/apisix": self.folder,
            "/docker-entrypoint.sh": "true",  # Node.start does what it does
            "/host": self.folder / "host",
            "/src": self.folder / "src",
        }
        image = dict(each.split("=") for each in re.search(r"\nENV (.*)", DOCKERFILE)[1].split())
        self.env = {name: self.local(value) for name, value in image.items()}
        self.env |= {"PATH": f"{self.folder}/image/bin:{os.environ['PATH']}", "PYTHONPATH": ""}

    def local(self, text):
        return re.sub("|".join(self.paths), lambda match: str(self.paths[match[0]]), text)

    def build(self, python):
        copy_build_context(self.paths["/src"])
        subprocess.run([python, "-m", "venv", "--without-pip", self.folder / "image"], check=True)
        pip = shlex.join([sys.executable, "-m", "pip", "--python", f"{self.folder}/image"])
        arguments = re.search(r"\nRUN pip (.*)", DOCKERFILE)[1]
        env = os.environ | self.env | self.services["runner"]["build"]["args"]
        command = f"{pip} {self.local(arguments)} --quiet --no-compile"
        subprocess.run(["sh", "-ec", command], env=env, check=True)

    def command(self, name, words=None):
        service = self.services[name]
        entrypoint = yaml.safe_load(re.search(r"\nENTRYPOINT (.*)", DOCKERFILE)[1])
        words = words or service.get("entrypoint", entrypoint) + service.get("command", [])
        return AS_USER * (service.get("user") != "0") + [self.local(word) for word in words]

    def run(self, name, words=None):
        done = subprocess.run(self.command(name, words), env=self.env, capture_output=True)
        return done.returncode, done.stderr

    def is_healthy(self, name):
        return self.run(name, self.services[name]["healthcheck"]["test"][1:])[0] == 0


def as_the_user(node, *commands):
    """Has the node run these commands as the image's user, who owns its logs."""
    (node.folder / "bin").mkdir()
    for name in commands:
        lines = ["#!/bin/sh", f"export PATH={shlex.quote(os.environ['PATH'])}"]
        lines += [f"chown {USER} {node.folder}/logs"] * IS_ROOT
        lines += [f'exec {shlex.join([*AS_USER, name])} "$@"']
        (node.folder / "bin" / name).write_text("\n".join(lines))
        (node.folder / "bin" / name).chmod(0o755)
    node.env["PATH"] = f"{node.folder}/bin:{os.environ['PATH']}"


@pytest.mark.skipif(not apisix.is_native(), reason="apisix: there is no apisix on PATH")
def test_the_blablador_example_as_its_compose_file_runs_it(system_one, llms):
    python = python_for_the_user()
    services = yaml.safe_load((EXAMPLE / "docker-compose.yml").read_text())["services"]
    route = (EXAMPLE / "route.yaml").read_text()
    route = route.replace("https://api.blablador.fz-juelich.de/v1/systemone", system_one.endpoint)
    route = route.replace("https://api.blablador.fz-juelich.de", llms["blablador"].url)
    system_one.key, system_one.probabilities = "k-1", {"alias-eve": 0.9}
    env = dict.fromkeys(services["apisix"]["environment"].keys() - {"APISIX_STAND_ALONE"}, "k-1")

    with ExitStack() as stack:
        node = apisix.Node(routes=route, base=EXAMPLE / "config.yaml", env=env)
        stack.enter_context(closing(node))
        shutil.rmtree(node.folder / "overlay")
        (node.folder / "conf/apisix.yaml").unlink()
        containers = Containers(node, services)
        containers.build(python)

        containers.paths["/host"].mkdir(mode=0o700)  # as a clone under umask 077 has it
        files = {"./route.yaml": route, "./config.yaml": yaml.safe_dump(node.config)}
        for source, target, _ in (each.split(":") for each in services["setup"]["volumes"][:-1]):
            Path(containers.local(target)).write_text(files[source])
            Path(containers.local(target)).chmod(0o600)
        assert containers.run("setup")[0] == 0
        for folder in (node.folder, node.folder / "conf"):
            os.chown(folder, *[USER if IS_ROOT else -1] * 2)

        assert not containers.is_healthy("runner")
        runner = Process(containers.command("runner"), node.runner.log, env=containers.env)
        stack.callback(runner.stop)
        runner.wait_until(lambda: containers.is_healthy("runner"), "the runner was healthy")
        assert containers.run("apisix") == (0, b"")
        as_the_user(node, "apisix", "openresty")
        node.start().wait_for("/v1/models")

        answer = Client(node.url, CHAT).ask()
        assert (answer.picked, answer.reason) == ("alias-eve", "ranked")
        assert llms["blablador"].last.headers["Authorization"] == "Bearer k-1"
        for process in (runner, node.process):
            assert Path(f"/proc/{process.popen.pid}/status").read_text().count("Uid:\t0") == 0

        runner.kill()
        assert (node.runner.socket.is_socket(), containers.is_healthy("runner")) == (True, False)
        assert Client(node.url, CHAT).ask().picked == "alias-large"

"""A real APISIX in a scratch folder, on free loopback ports: from PATH, else the official image.

APISIX_IMAGE names an image to use in any case.
"""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import docker
import requests
import yaml

from t.cases import merged
from t.polling import eventually
from t.processes import Process, accepts, free_port, script

ROOT = Path(__file__).parents[2]
SHIPPED_CONFIG = ROOT / "deploy/apisix/config.yaml"
IMAGE = os.environ.get("APISIX_IMAGE") or "apache/apisix:3.18.0-debian"
ADMIN_KEY = "admin-key-of-the-tests"


def is_native():
    return "APISIX_IMAGE" not in os.environ and shutil.which("apisix") is not None


@cache
def engine():
    try:
        client = docker.from_env()
        return client if client.ping() else None
    except (docker.errors.DockerException, OSError):
        return None


def unavailable():
    if not is_native() and engine() is None:
        return "there is no apisix on PATH, and no Docker engine for the official image"
    if not shutil.which("etcd") and engine() is None:
        return "there is no etcd on PATH, and no Docker engine for its image"
    return None


def scratch_folder():
    """Short, since it holds sockets, and open to workers that run as another user."""
    folder = Path(tempfile.mkdtemp(prefix="s1-", dir="/tmp"))
    folder.chmod(0o755)
    return folder


class Etcd:
    def __init__(self):
        self.folder, self.port, self.peer_port = scratch_folder(), free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = self.container = None

    def start(self):
        command = ["etcd", f"--data-dir={self.folder}/data", f"--listen-client-urls={self.url}"]
        command += [f"--advertise-client-urls={self.url}"]
        command += [f"--listen-peer-urls=http://127.0.0.1:{self.peer_port}"]
        if shutil.which("etcd"):
            self.process = Process(command, self.folder / "etcd.log")
        else:
            compose = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
            self.container = engine().containers.run(
                compose["services"]["etcd"]["image"],
                command,
                detach=True,
                network_mode="host",
                user=os.getuid(),
                volumes=[f"{self.folder}:{self.folder}"],
            )
        eventually(lambda: accepts(self.port) and requests.get(f"{self.url}/health").ok, "etcd")
        return self

    def kill(self):
        if self.process:
            self.process.kill()
        if self.container:
            self.container.remove(force=True)
        self.process = self.container = None

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)


class Runner:
    def __init__(self, folder):
        self.socket, self.log = folder / "runner.sock", folder / "runner.log"
        self.process = None
        self.log.touch()

    def start(self, *flags, env=None):
        self.stop()
        before = self.log.read_text().count("listening on")
        command = [script("system-one-runner"), "--listen", self.socket, *flags]
        if not is_native():
            command += ["--socket-group", os.getgid()]
        self.process = Process(command, self.log, env=env)
        self.process.wait_until(
            lambda: self.log.read_text().count("listening on") > before, "the runner"
        )
        return self

    def stop(self):
        if self.process:
            self.process.stop()


class Node:
    """With `etcd`, it has an Admin API. With `routes`, that text is its apisix.yaml."""

    def __init__(
        self, *, etcd=None, routes=None, workers=1, config=None, base=None, env=None, overlay=None
    ):
        self.folder, self.workers = scratch_folder(), workers
        self.runner = Runner(self.folder)
        self.port, admin, control, metrics = (free_port() for _ in range(4))
        self.url, self.admin_url, self.control_url, self.metrics_url = (
            f"http://127.0.0.1:{port}" for port in (self.port, admin, control, metrics)
        )
        self.env = {"APISIX_ADMIN_KEY": ADMIN_KEY, "APISIX_KEYRING": "keyring-of-tests"}
        self.env |= {"AWS_EC2_METADATA_DISABLED": "true", **(env or {})}
        self.error_log, self.access_log = self.folder / "error.log", self.folder / "access.log"
        self.process = self.container = None

        shutil.copytree(overlay or ROOT / "lua-overlay", self.folder / "overlay")
        text = (base or SHIPPED_CONFIG).read_text()
        text = text.replace("/opt/system-one", f"{self.folder}/overlay")
        shipped = yaml.safe_load(text.replace("/run/system-one", str(self.folder)))
        loopback = {"ip": "127.0.0.1"}
        local = {
            "apisix": {
                "node_listen": [loopback | {"port": self.port}],
                "control": loopback | {"port": control},
                "enable_admin": etcd is not None,
                "enable_ipv6": False,
                "ssl": {"enable": False},
                "proxy_cache": {"zones": [{"name": "memory_cache", "memory_size": "1m"}]},
            },
            "nginx_config": {
                "worker_processes": workers,
                "worker_rlimit_nofile": 16384,
                "worker_shutdown_timeout": "10s",
                "event": {"worker_connections": 10620},
                # APISIX itself must pass on those that its files name, as in the compose files.
                "envs": [
                    name for name in self.env if f"{{{{{name}}}}}" not in text + (routes or "")
                ],
                "error_log": str(self.error_log),
                "http": {"access_log": str(self.access_log), "access_log_buffer": 1},
                "http_server_configuration_snippet": "add_header X-Worker $pid always;",
            },
            "plugin_attr": {
                "prometheus": {"export_addr": loopback | {"port": metrics}, "refresh_interval": 1}
            },
            "deployment": {"role": "data_plane", "role_data_plane": {"config_provider": "yaml"}},
        }
        if etcd is not None:
            local["deployment"] = {
                "admin": {"admin_listen": loopback | {"port": admin}},
                "etcd": {"host": [etcd.url]},
            }
        if is_native():  # a build from source may lack the default client, which is in C
            local["plugin_attr"]["ai-proxy"] = {"http_client": "lua-resty-http"}
        self.config = merged(merged(shipped, local), config or {})
        (self.folder / "conf").mkdir()
        (self.folder / "conf/apisix.yaml").write_text(routes or "routes: []\n#END\n")
        for log in (self.error_log, self.access_log):
            log.touch()
            log.chmod(0o666)

    def start(self):
        (self.folder / "conf/config.yaml").write_text(yaml.safe_dump(self.config))
        (self._start_native if is_native() else self._start_container)()
        eventually(lambda: accepts(self.port), f"APISIX; see {self.folder}", timeout=60)
        self.wait_for("/", lambda status: True)
        return self

    def _start_native(self):
        version = subprocess.run(["apisix", "version"], cwd="/", capture_output=True, text=True)
        tree = Path(re.search(r"(\S+)/apisix/cli/apisix\.lua", version.stdout)[1])
        if not (tree / "deps").exists():  # the official packages keep the command elsewhere
            tree = Path("/usr/local/apisix")
        (self.folder / "logs").mkdir()
        for name in ("apisix", "deps", "conf/mime.types", "conf/cert"):
            (self.folder / name).symlink_to(tree / name)
        for step in ("init", "init_etcd"):
            done = subprocess.run(
                ["apisix", step], cwd=self.folder, env=os.environ | self.env, capture_output=True
            )
            assert done.returncode == 0, done
        command = ["openresty", "-p", self.folder, "-c", "conf/nginx.conf", "-g", "daemon off;"]
        self.process = Process(command, self.error_log, env=self.env, cwd=self.folder)
        self.process.wait_until(lambda: accepts(self.port), "APISIX listened")

    def _start_container(self):
        files = [
            f"{self.folder}/conf/{name}:/usr/local/apisix/conf/{name}:ro"
            for name in ("config.yaml", "apisix.yaml")
        ]
        is_standalone = self.config["deployment"]["role"] == "data_plane"
        self.container = engine().containers.run(
            IMAGE,
            detach=True,
            network_mode="host",
            group_add=[os.getgid()],
            environment=self.env | {"APISIX_STAND_ALONE": str(is_standalone).lower()},
            volumes=[f"{self.folder}:{self.folder}", *files],
        )

    def reload(self):
        """As `apisix reload` does. Returns when only new workers answer."""
        old = self.wait_for("/", lambda status: True)
        if self.container:
            self.container.kill("SIGHUP")
        else:
            self.process.popen.send_signal(signal.SIGHUP)
        eventually(lambda: not old & self.wait_for("/", lambda status: True), "new workers")

    def close(self):
        self.runner.stop()
        if self.process:
            self.process.stop()
        if self.container:
            self.container.remove(force=True)
        shutil.rmtree(self.folder)

    def wait_for(self, path, condition=lambda status: status != 404):
        """Until every worker answers a GET of `path` with such a status. Returns their pids."""
        seen = set()

        def all_agree():
            try:
                response = requests.get(self.url + path, timeout=30)
            except requests.ConnectionError:
                return False
            if condition(response.status_code):
                seen.add(response.headers["X-Worker"])
            return len(seen) >= self.workers

        eventually(all_agree, f"{path} on every worker", interval=0.005, timeout=60)
        return seen

    def admin(self, method, path, body=None):
        url = f"{self.admin_url}/apisix/admin/{path}"
        return requests.request(method, url, json=body, headers={"X-API-KEY": ADMIN_KEY})

    def put(self, path, body):
        response = self.admin("PUT", path, body)
        assert response.ok, response.text

"""`apisixctl serve` as a gateway under test: one process, which reloads for each route."""

import json
import signal
from typing import ClassVar

from t.gateways.base import PATHS, Feature, Gateway, settings_env
from t.processes import Process, free_port, script


class Builtin(Gateway):
    name = "builtin"
    lacks: ClassVar = {
        Feature.SEPARATE_ROUTER: "the router runs in the gateway's own process",
        Feature.PLUGINS: "it refuses routes with other plugins",
    }

    def start(self):
        self.port = free_port()
        self.file = self.scratch / "route.json"
        self.log = self.scratch / "serve.log"
        self.log.touch()
        self.process = self.env = None

    def stop(self):
        if self.process:
            self.process.stop()

    def serve(self, block, *, route_id, settings=None, plugins=None):
        route = {
            "id": route_id,
            "uris": PATHS,
            "plugins": {"ai-proxy-multi": block, **(plugins or {})},
        }
        self.file.write_text(json.dumps(route))
        env = settings_env(settings)
        if env == self.env and self.process.running:
            start = self.log.stat().st_size
            self.process.signal(signal.SIGHUP)
            self._wait_for(f"reloaded route {route_id!r}", start)
        else:
            self.env = env
            self.restart_router()
        return f"http://127.0.0.1:{self.port}"

    def restart_router(self):
        self.stop()
        start = self.log.stat().st_size
        command = [script("apisixctl"), "serve", self.file, "--port", self.port, "--no-watch"]
        self.process = Process(command, self.log, env=self.env)
        self._wait_for("serving route", start)

    def log_files(self):
        return [self.log]

    def _wait_for(self, line, start):
        def logged():
            news = self.log.read_bytes()[start:].decode()
            assert "keeping the old route" not in news, news
            return line in news

        self.process.wait_until(logged, repr(line))


GATEWAY = Builtin

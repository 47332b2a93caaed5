"""Real APISIX with etcd, the overlay and the runner, as a gateway under test."""

from itertools import count

from t.apisix import node
from t.gateways.base import PATHS, Feature, Gateway, settings_env


class Apisix(Gateway):
    name = "apisix"
    unavailable = staticmethod(node.unavailable)
    etcd = node = None

    def start(self):
        self.lacks = {
            Feature.DROPS_OTHER_PROTOCOLS: "it converts Anthropic messages to chat completions",
            Feature.EXACT_NUMBERS: "it parses a request's numbers as doubles",
            Feature.CANCELS_UPSTREAM: "it notices that the client left only at the next token",
        }
        self.etcd = node.Etcd().start()
        self.node = node.Node(etcd=self.etcd)
        self.node.start()
        self.runner, self.env = self.node.runner.start(), {}
        self.prefixes, self.routes = count(), set()

    def stop(self):
        for each in (self.node, self.etcd):
            if each:
                each.close()

    def serve(self, block, *, route_id, settings=None, plugins=None):
        if (env := settings_env(settings)) != self.env:
            self.env = env
            self.restart_router()
        # A path of its own shows when this very route has arrived.
        prefix = f"/{next(self.prefixes)}"
        route = {
            "uris": [prefix + path for path in PATHS],
            "plugins": {"ai-proxy-multi": block, **(plugins or {})},
        }
        self.node.put(f"routes/{route_id}", route)
        self.routes.add(route_id)
        self.node.wait_for(f"{prefix}/v1/models")
        return self.node.url + prefix

    def end_test(self):
        super().end_test()
        while self.routes:
            self.node.admin("DELETE", f"routes/{self.routes.pop()}")

    def log_files(self):
        return [self.node.error_log, self.node.access_log, self.runner.log]

    def restart_router(self):
        self.runner.start(env=self.env)

    def kill_router(self):
        self.runner.process.kill()

    def freeze_router(self):
        self.runner.process.freeze()

    def restore_router(self):
        self.runner.process.thaw()
        if not self.runner.process.running:
            self.restart_router()


GATEWAY = Apisix

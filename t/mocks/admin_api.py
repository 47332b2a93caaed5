"""APISIX's Admin API, by its documented replies. Like older versions, it stores defaults."""

import base64
import copy
import time

from aiohttp import web

from t.mocks.server import MockServer

KEY = "admin-key-of-the-tests"
SCHEMAS = {
    "route": {"properties": {"status": {"default": 1}, "priority": {"default": 0}}},
    "plugins/key-auth": {
        "properties": {"header": {"default": "apikey"}, "hide_credentials": {"default": False}}
    },
    "plugins/limit-count": {"properties": {"count": {}, "rejected_code": {"default": 503}}},
    "plugins/ai-proxy-multi": {
        "properties": {"timeout": {"default": 30000}, "keepalive": {"default": True}}
    },
}


def _with_defaults(value, schema):
    fields = schema.get("properties", {}).items()
    return {name: each["default"] for name, each in fields if "default" in each} | value


class MockAdmin(MockServer):
    def __init__(self):
        super().__init__()
        kinds = ("routes", "services", "plugin_configs", "upstreams", "global_rules")
        self.store = {kind: {} for kind in kinds}
        self.schemas = copy.deepcopy(SCHEMAS)
        self.intercepts = {}
        """By method, the 200 body that a proxy sends without passing the call on."""
        self.version = "3.18.0"
        self.refuses = {}
        """The message with which a PUT of "kind/id" fails, though it was found valid."""
        self.still_used = {}
        """The routes that the next DELETEs of "kind/id" take for its users, one for each."""
        self._revision = 0

    async def answer(self, request, received):
        if received.method in self.intercepts:
            return web.Response(text=self.intercepts[received.method])
        status, body = self._reply(received)
        return web.json_response(body, status=status, headers={"Server": f"APISIX/{self.version}"})

    def _reply(self, received):
        if received.headers.get("X-API-KEY") != KEY:
            why = "wrong apikey" if "X-API-KEY" in received.headers else "missing apikey"
            return 401, {"error_msg": "failed to check token", "description": why}
        kind, _, id = received.path.removeprefix("/apisix/admin/").partition("/")
        if kind == "schema":
            found = self.schemas.get(id)
            return (200, found) if found else (400, {"error_msg": "not found schema"})
        if kind == "configs":
            [[value]] = received.json.values()
            errors = [{"error": fault} for fault in self._faults(value)]
            failed = {"error_msg": "Configuration validation failed", "errors": errors}
            return (400, failed) if errors else (200, {})
        objects = self.store[kind]
        if received.method == "PUT":
            return self._put(kind, id, copy.deepcopy(received.json))
        if not id:
            size, page = (
                int(received.query.get(n, d)) for n, d in (("page_size", 10), ("page", 1))
            )
            items = list(objects.values())[(page - 1) * size : page * size]
            return 200, {"total": len(objects), "list": items or {}}
        if id not in objects:
            return 404, {"message": "Key not found"}
        if received.method == "DELETE":
            if users := self.still_used.get(f"{kind}/{id}"):
                words = "can not delete this service directly, route [{}] is still using it now"
                return 400, {"error_msg": words.format(users.pop(0))}
            return 200, {"deleted": "1", "key": objects.pop(id)["key"]}
        return 200, objects[id]

    def _faults(self, value):
        plugins = value.get("plugins", {})
        return [f"unknown plugin [{name}]" for name in plugins if f"plugins/{name}" not in SCHEMAS]

    def _put(self, kind, id, value):
        if "create_time" in value:
            return 400, {"error_msg": "the property is forbidden: create_time"}
        if message := self.refuses.get(f"{kind}/{id}") or next(iter(self._faults(value)), None):
            return 400, {"error_msg": message}
        for name, conf in value.get("plugins", {}).items():
            value["plugins"][name] = _with_defaults(conf, SCHEMAS[f"plugins/{name}"])
        value = _with_defaults(value, SCHEMAS["route"] if kind == "routes" else {})
        tls = value.get("upstream", {}).get("tls", {})
        if tls.get("client_key", "").startswith("---"):  # encrypted, and never decrypted for a GET
            tls["client_key"] = base64.b64encode(tls["client_key"].encode()).decode()
        value |= {"id": id, "create_time": 1, "update_time": int(time.time())}
        is_new = id not in self.store[kind]
        self._revision += 1
        item = {"key": f"/apisix/{kind}/{id}", "value": value, "modifiedIndex": self._revision}
        self.store[kind][id] = item
        return 201 if is_new else 200, item

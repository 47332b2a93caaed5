"""APISIX's Admin API. All of the control plane's I/O is here."""

from __future__ import annotations

import json
import ssl
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

import requests

from apisix_system_one.route.schema import KINDS

from ..console import Failure
from ..masking import masked, scrubbed

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .options import Connection

Value = dict[str, Any]

PAGE_SIZE = 100
MAX_BODY = 1536 * 1024  # the Admin API's own limit


class Unreachable(Failure):
    """No call can work. The message has the cause and the fix."""


class Rejected(Failure):
    """The server turned one call down, in these words."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status


class Admin:
    def __init__(self, connection: Connection) -> None:
        self._url = connection.server.rstrip("/").removesuffix("/apisix/admin")
        self.name: str = masked(self._url)
        self.version: str | None = None
        """Known after the first call, unless the server hides it."""
        if not self._url.startswith(("http://", "https://")):
            raise Failure("--server must be a URL, such as http://127.0.0.1:9180")
        token = (connection.token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Failure("--token holds a character that no admin key can have")
        certificate, key = connection.tls_client_cert_file, connection.tls_client_key_file
        self._session = requests.Session()
        self._session.headers.update({"X-API-KEY": token} if token else {})
        self._session.cert = (certificate, key) if certificate and key else certificate
        self._verify = not connection.tls_skip_verify and (connection.ca_cert_file or True)
        self._timeout = connection.timeout
        self._schemas: dict[str, Value] = {}

    @property
    def host(self) -> str:
        return urlsplit(self._url).hostname or ""

    def get(self, kind: str, id: str) -> Value | None:
        try:
            return self._value(self._call("GET", f"{kind}/{id}"))
        except Rejected as error:
            if error.status == 404:
                return None
            raise

    def list(self, kind: str) -> Iterator[Value]:
        seen: set[str] = set()
        for page in count(1):
            reply = self._call("GET", f"{kind}?page={page}&page_size={PAGE_SIZE}")
            if "list" not in reply:
                raise self._stranger()
            values = {str(v["id"]): v for v in map(self._value, reply["list"] or ())}
            yield from (value for id, value in values.items() if id not in seen)
            if values.keys() <= seen:
                return
            seen.update(values)
            if len(seen) >= reply.get("total", len(seen) + 1):
                return

    def put(self, kind: str, value: Value) -> None:
        self._write("PUT", f"{kind}/{value['id']}", "value", value)

    def delete(self, kind: str, id: str) -> None:
        self._write("DELETE", f"{kind}/{id}", "deleted")

    def everything(self) -> dict[tuple[str, str], Value]:
        """The objects of KINDS and the global rules, by kind and id."""
        found = {(kind, str(value["id"])): value for kind in KINDS for value in self.list(kind)}
        with suppress(Rejected, Unreachable):  # a proxy may expose only the kinds that we write
            found |= {("global_rules", str(v["id"])): v for v in self.list("global_rules")}
        return found

    def stock_fields(self, name: str) -> Value:
        """The schema of a kind of object or of a plugin. Empty if the server cannot be asked."""
        try:
            return self.object_schema(name) if name in KINDS else self.plugin_schema(name)
        except Unreachable:
            return {}

    def objection(self, kind: str, value: Value) -> str | None:
        """Why the server would reject the object. It writes nothing."""
        body = {kind: [value]}
        if len(_encoded(body)) > MAX_BODY:
            return "is over 1.5 MiB, the most that the Admin API takes"
        response = self._send("POST", "configs/validate", body)
        errors = _json(response).get("errors") if response.status_code == 400 else None
        if not isinstance(errors, list):  # the object is valid, or the server lacks this call
            return None
        return scrubbed("; ".join(str(each.get("error")) for each in errors), value)

    def plugin_schema(self, name: str) -> Value:
        """Empty if the server does not have the plugin."""
        if name not in self._schemas:
            response = self._send("GET", f"schema/plugins/{quote(name, safe='')}")
            self._schemas[name] = _json(response) if response.ok else {}
        return self._schemas[name]

    def object_schema(self, kind: str) -> Value:
        if kind not in self._schemas:
            response = self._send("GET", f"schema/{kind.removesuffix('s')}")
            self._schemas[kind] = _json(response) if response.ok else {}
        return self._schemas[kind]

    def _value(self, item: Any) -> Value:
        if not (isinstance(item, dict) and isinstance(item.get("value"), dict)):
            raise self._stranger()
        return {"id": str(item.get("key")).rpartition("/")[2]} | dict(item["value"])

    def _stranger(self) -> Unreachable:
        return Unreachable(
            f"{self.name} does not answer as APISIX's Admin API does. Give the admin port (9180),"
            " not the gateway's. A standalone APISIX takes `render --for standalone` instead"
        )

    def _write(self, method: str, path: str, proof: str, body: Value | None = None) -> None:
        """Only a reply that names the object, as APISIX's does, shows that the write happened."""
        reply = self._call(method, path, body)
        if not (str(reply.get("key")).endswith(f"/{path}") and reply.get(proof)):
            raise Unreachable(
                f"{self.name} did not answer the {method} as APISIX does, so it may not have"
                f" happened. Check that any proxy in front of the Admin API passes {method} on"
            )

    def _call(self, method: str, path: str, body: Value | None = None) -> Value:
        response = self._send(method, path, body)
        reply = _json(response)
        message = str(reply.get("error_msg") or reply.get("message") or "")
        if response.status_code < 300 and (reply or method != "GET"):
            return reply
        if response.status_code < 400 or "Route Not Found" in message:
            raise self._stranger()
        if response.status_code == 404 and not message:
            raise self._stranger()
        raise Rejected(response.status_code, scrubbed(message or response.reason, body))

    def _send(self, method: str, path: str, body: Value | None = None) -> requests.Response:
        try:
            response = self._session.request(
                method,
                f"{self._url}/apisix/admin/{path}",
                data=body and _encoded(body),
                headers={"Content-Type": "application/json"} if body else {},
                timeout=self._timeout,
                verify=self._verify,
                allow_redirects=False,  # a redirect would send the admin key elsewhere
            )
        except (OSError, ValueError) as error:
            raise Unreachable(f"{self.name}: {self._explain(error)}") from None
        self.version = response.headers.get("Server", "").partition("APISIX/")[2] or None
        if response.status_code == 403:
            raise Unreachable(
                f"{self.name} forbids this address (HTTP 403)."
                " Add it to deployment.admin.allow_admin in APISIX's config.yaml"
            )
        if response.status_code == 401 and not path.startswith(("configs/", "schema/")):
            reply = _json(response)
            raise Unreachable(
                f"{self.name}: {reply.get('description') or reply.get('error_msg') or 'no access'}"
                " (HTTP 401). Give a key of deployment.admin.admin_key with --token or"
                " APISIXCTL_TOKEN"
            )
        return response

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, requests.Timeout):
            return (
                f"no answer in {self._timeout:g} s. Check APISIX and its etcd, or raise --timeout"
            )
        while cause := error.__cause__ or error.__context__:
            error = cause
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"its certificate: {error.verify_message}. Name its CA with --ca-cert-file"
        if isinstance(error, ssl.SSLError):
            return (
                f"TLS failed: {error.reason or 'a certificate or key is unreadable'}. Check the"
                " scheme, --ca-cert-file, --tls-client-cert-file and --tls-client-key-file"
            )
        cause_text = getattr(error, "strerror", None) or type(error).__name__
        return f"cannot reach it: {cause_text}. Start APISIX, or name its Admin API with --server"


def _encoded(body: Value) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def _json(response: requests.Response) -> Value:
    try:
        reply = response.json()
    except ValueError:
        return {}
    return reply if isinstance(reply, dict) else {}

"""A client of the route under test, and what it can tell from an answer."""

import base64
import itertools
import json
import random
import re
import time
from urllib.parse import unquote

import requests
import urllib3

TIMEOUT = 60
_numbers = itertools.count()


def fresh(text="Describe the life cycle of the common frog in northern ponds"):
    """A whole question that no cache has seen."""
    return f"{text}, case {next(_numbers)}."


def image_data(size=3000):
    """Base64 of about that many characters."""
    return base64.b64encode(random.Random(0).randbytes(size * 3 // 4)).decode()


def by_keyword(**instances):
    """A script for the ranker: the instance whose keyword comes last in the text, else a tie."""

    def probabilities(state):
        best = max(instances, key=lambda name: state.rfind(instances[name]))
        return {best: 1.0} if instances[best] in state else {}

    return probabilities


class Answer:
    def __init__(self, response, started):
        self.response = response
        self.status = response.status_code
        self.headers = response.headers
        self.started = started
        self.body = b""
        self.broken = False
        """The connection ended in the middle of the body."""

    def read_until(self, text=None):
        """Read on until `text` has arrived, or else to the end."""
        try:
            while text is None or text not in self.text:
                if not (chunk := self.response.raw.read1(65536, decode_content=True)):
                    break
                self.body += chunk
        except urllib3.exceptions.ProtocolError:
            self.broken = True
        self.seconds = time.monotonic() - self.started
        return self

    def hang_up(self):
        self.response.close()

    @property
    def text(self):
        return self.body.decode(errors="replace")

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def instance(self):
        """The mock whose words these are. It does not rest on the gateway's own headers."""
        found = re.search(r'(?:answer|error|") from ([\w.-]+)"', self.text)
        return found and found[1]

    @property
    def response_id(self):
        return re.search(r'"id": ?"([^"]+)"', self.text)[1]

    @property
    def reason(self):
        return self.headers.get("X-AI-System-One-Reason")

    @property
    def picked(self):
        return self.headers.get("X-AI-System-One-Picked-Instance")

    @property
    def decision(self):
        return self.headers.get("X-AI-System-One-Decision-Id")

    @property
    def probabilities(self):
        pairs = self.headers["X-AI-System-One-Probabilities"].split(",")
        return {unquote(name): float(value) for name, value in (p.split(":") for p in pairs)}

    def __repr__(self):
        return f"<{self.status} {self.reason} {self.text[:300]!r}>"


class Client:
    def __init__(self, url, dialect):
        self.url = url
        self.dialect = dialect

    def ask(self, *turns, **fields):
        """Send a conversation; a string is a user's turn. With no turns, a fresh question."""
        return self.begin(*turns, **fields).read_until()

    def begin(self, *turns, system=None, headers=None, **fields):
        """Like `ask`, but returns as soon as the headers are there."""
        turns = [self.dialect.user(t) if isinstance(t, str) else t for t in turns or [fresh()]]
        body = self.dialect.body(turns, system) | fields
        data = json.dumps(body, ensure_ascii=False).encode()
        return self._request("POST", self.dialect.path, data, headers)

    def post(self, data, path=None, headers=None):
        data = json.dumps(data).encode() if isinstance(data, dict) else data
        return self._request("POST", path or self.dialect.path, data, headers).read_until()

    def get(self, path, headers=None):
        return self._request("GET", path, None, headers).read_until()

    def delete(self, path, headers=None):
        return self._request("DELETE", path, None, headers).read_until()

    def models(self, headers=None):
        return [model["id"] for model in self.get("/v1/models", headers).json["data"]]

    def _request(self, method, path, data, headers):
        started = time.monotonic()
        with requests.Session() as session:
            session.trust_env = False
            response = session.request(
                method,
                self.url + path,
                data=data,
                headers={"Content-Type": "application/json", **(headers or {})},
                stream=True,
                timeout=TIMEOUT,
            )
        return Answer(response, started)

"""An Admin API for the commands: a mock always, and real APISIX with etcd where there is one."""

import json
from contextlib import ExitStack

import pytest
import requests

from t.apisix import node as apisix
from t.cli.run import apisixctl
from t.mocks.admin_api import KEY, MockAdmin

KINDS = ("routes", "services", "plugin_configs")


class Server:
    def __init__(self, url):
        self.url = url

    def ctl(self, *arguments, env=None, **options):
        env = {"APISIXCTL_SERVER": self.url, "APISIXCTL_TOKEN": KEY, **(env or {})}
        return apisixctl(*arguments, env=env, **options)

    def call(self, method, path, body=None):
        url = f"{self.url}/apisix/admin/{path}"
        response = requests.request(method, url, json=body, headers={"X-API-KEY": KEY})
        assert response.ok, response.text
        return response.json()

    def revisions(self):
        """By "kind/id". Any write changes it."""
        return {
            f"{kind}/{item['value']['id']}": item["modifiedIndex"]
            for kind in KINDS
            for item in self.call("GET", f"{kind}?page=1&page_size=500")["list"]
        }


@pytest.fixture(scope="module")
def real_node():
    if reason := apisix.unavailable():
        pytest.skip(f"apisix: {reason}")
    with ExitStack() as stack:
        etcd = apisix.Etcd().start()
        stack.callback(etcd.close)
        node = apisix.Node(etcd=etcd)
        stack.callback(node.close)
        yield node.start()


@pytest.fixture
def mock_admin():
    with MockAdmin() as mock:
        yield mock


@pytest.fixture(params=["mock", "apisix"])
def server(request):
    if request.param == "mock":
        yield Server(request.getfixturevalue("mock_admin").url)
        return
    real = Server(request.getfixturevalue("real_node").admin_url)
    yield real
    for rule in real.call("GET", "global_rules")["list"]:
        real.call("DELETE", f"global_rules/{rule['value']['id']}")
    for name in real.revisions():
        real.call("DELETE", f"{name}?force=true")


@pytest.fixture
def mock_server(mock_admin):
    return Server(mock_admin.url)


@pytest.fixture
def write(tmp_path):
    """Writes text, or a value as JSON, to a file, and returns its path."""

    def to(name, content):
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file

    return to

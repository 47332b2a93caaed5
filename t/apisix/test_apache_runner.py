"""The plugin class, in Apache's own runner. APACHE_PYTHON_RUNNER names a checkout of that.

That runner also needs the package minicache.
"""

import os
import shutil
import sys

import pytest

from t.polling import eventually
from t.processes import Process

CHECKOUT = os.environ.get("APACHE_PYTHON_RUNNER")

pytestmark = pytest.mark.skipif(not CHECKOUT, reason="APACHE_PYTHON_RUNNER is not set")


def test_it_routes_there_and_after_a_restart(
    new_node, etcd, tmp_path, name, uris, block, client_of, system_one, llms
):
    home = shutil.copytree(CHECKOUT, tmp_path / "runner")
    (home / "apisix/plugins/system_one.py").write_text(
        "import apisix_system_one.gateways.apisix.apache\n"
    )
    node = new_node(etcd=etcd, config={"plugin_attr": {"system_one": {"max_body_size": 30_000}}})
    node.start().put(f"routes/{name}", {"uris": uris, "plugins": {"ai-proxy-multi": block()}})
    env = {"APISIX_LISTEN_ADDRESS": f"unix:{node.runner.socket}"}
    env["PYTHONPATH"] = os.pathsep.join([str(home), os.environ.get("PYTHONPATH", "")])
    client = client_of(node)
    for _ in range(2):
        runner = Process(
            [sys.executable, home / "bin/py-runner", "start"], tmp_path / "log", env=env
        )
        try:
            runner.wait_until(lambda: client.ask().instance == "b", "a ranked answer")
            for size in (10, 3000, 500_000):
                assert client.ask(f"开头 {size} " + "汉字" * size + "结尾").instance == "b"
                assert system_one.states[-1].endswith("汉字结尾")
            llms["b"].status = 503
            assert client.ask().instance == "a"
            llms["b"].status = 200
            assert client.models() == ["auto"]
        finally:
            runner.kill()
    eventually(lambda: client.ask().reason == "runner_unavailable")

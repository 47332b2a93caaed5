"""The faults that only APISIX has, under steady load. The behaviour suite has the others."""

import time

import pytest

from t.behaviour.routes import CHECKS
from t.load import Load
from t.polling import eventually


@pytest.fixture
def load(serve, block):
    with Load(serve(block())) as running:
        running.until("b")
        yield running
    assert running.failures == []


def test_apisix_reloads(load, node):
    for _ in range(2):
        node.reload()
        load.until("b")


def test_the_plugins_reload(load, node):
    assert node.admin("PUT", "plugins/reload").ok
    time.sleep(1)
    load.until("b")


def test_the_route_is_applied_ten_times_a_second(load, node, name, uris, block, system_one):
    system_one.delay = 0.05  # so that decisions span the changes
    start = len(load.answers)
    for turn in range(30):
        checked = {each: {"checks": CHECKS} for each in ("c", "fb")}
        changed = block({"threshold": 0.3 + turn / 1000}, checked)
        if turn % 2:
            del changed["instances"][2]
        node.put(f"routes/{name}", {"uris": uris, "plugins": {"ai-proxy-multi": changed}})
        time.sleep(0.1)
    assert {answer.instance for answer in load.answers[start:]} == {"b"}


def test_etcd_goes_away(load, etcd, node, name, uris, block):
    etcd.kill()
    time.sleep(1)
    load.until("b")
    etcd.start()
    changed = {"uris": uris, "plugins": {"ai-proxy-multi": block({"threshold": 0.9})}}
    eventually(lambda: node.admin("PUT", f"routes/{name}", changed).ok, timeout=60, interval=0.5)
    load.until("fb")

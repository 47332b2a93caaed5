"""Under steady load no request fails, and ranked routing comes back by itself.

`make bench` measures how long a decision can take meanwhile.
"""

import time

import pytest

from apisix_system_one.runtime.settings import Settings
from t.gateways.base import Feature
from t.load import Load

TIMEOUT_MS = 500
MARGIN_SECONDS = 5


@pytest.fixture
def load(serve, system_one):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    with Load(serve({"timeout": TIMEOUT_MS})) as running:
        running.until("a")
        yield running
    assert running.failures == []
    assert max(each.seconds for each in running.answers) < TIMEOUT_MS / 1000 + MARGIN_SECONDS


@pytest.mark.needs(Feature.SEPARATE_ROUTER)
@pytest.mark.parametrize("fault", ["kill_router", "freeze_router"])
def test_the_router_goes_away(load, gateway, fault):
    getattr(gateway, fault)()
    load.until("fb")
    gateway.restore_router()
    load.until("a")


@pytest.mark.needs(Feature.SEPARATE_ROUTER)
def test_the_router_restarts(load, gateway):
    gateway.restart_router()
    load.until("a")


@pytest.mark.parametrize("fault", ["hang", "drip", "reset", "huge"])
def test_the_ranker_misbehaves(load, system_one, fault):
    system_one.fault = fault
    load.until("fb")
    system_one.fault = None
    load.until("a")


def test_the_top_instance_dies(load, llms):
    llms["a"].stop()
    load.until("b")
    llms["a"].start()
    load.until("a")


class TestWithRedis:
    @pytest.fixture
    def settings(self, redis_server):
        return Settings(redis=redis_server.url)

    @pytest.mark.parametrize("fault", ["kill", "freeze"])
    def test_redis_goes_away(self, load, redis_server, fault):
        getattr(redis_server.process, fault)()
        time.sleep(1)
        load.until("a")

"""Under steady load no request fails, and ranked routing comes back by itself.

`make bench` measures how long a decision can take meanwhile.
"""

import re

import pytest
import redis
import requests

from apisix_system_one.runtime.settings import Settings
from t.behaviour.client import fresh
from t.behaviour.dialects import CHAT
from t.gateways.base import Feature
from t.load import Load
from t.mocks.llm import PREAMBLE
from t.polling import eventually
from t.processes import free_port

TIMEOUT_MS = 500
MARGIN_SECONDS = 5


@pytest.fixture
def load(serve, system_one):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    with Load(serve({"timeout": TIMEOUT_MS, "cooldown": 1})) as running:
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


@pytest.mark.parametrize(
    "script",
    [
        pytest.param([], id="empty", marks=pytest.mark.needs(Feature.READS_ANSWERS)),
        pytest.param(
            [PREAMBLE, CHAT.error_event], id="error", marks=pytest.mark.needs(Feature.READS_ANSWERS)
        ),
        pytest.param(
            [PREAMBLE, *[b": waiting\n\n", 0.1] * 600],
            id="late",
            marks=pytest.mark.needs(Feature.FIRST_TOKEN_TIMEOUT),
        ),
    ],
)
def test_the_top_instance_streams_no_answer(serve, system_one, llms, script):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    options = {"cooldown": 1} | ({"first_token_timeout": 1000} if len(script) > 2 else {})
    with Load(serve(options), stream=True) as load:
        load.until("a")
        llms["a"].script = script
        load.until("b")
        llms["a"].script = None
        load.until("a")
    assert load.failures == []
    assert {answer.instance for answer in load.answers} == {"a", "b"}


def test_an_instance_stalls_on_the_host_that_the_next_one_shares(serve, system_one, llms):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    host = llms["a"]
    client = serve({"cooldown": 0}, {"b": {"override": {"endpoint": host.url}}}, timeout=1000)
    with Load(client, stream=True) as load:
        load.until("a")
        host.script = lambda received: [3600] if "model-a" in received else None
        eventually(lambda: sum(each.picked == "b" for each in load.answers) >= 8, "retries")
    assert load.failures == []
    assert {answer.picked for answer in load.answers} == {"a", "b"}


def test_a_top_instance_that_never_answers_costs_only_the_first_requests(serve, system_one, llms):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    llms["a"].fault = "hang"
    with Load(serve(timeout=1000)) as load:
        load.until("b", times=60)
    assert load.failures == []
    assert llms["a"].calls <= 12  # five failures, and those that were on their way by then


class TestWithRedis:
    @pytest.fixture
    def settings(self, redis_server):
        return Settings(redis=redis_server.url, metrics_listen=("127.0.0.1", free_port()))

    @pytest.mark.parametrize("fault", ["kill", "freeze"])
    def test_redis_goes_away(self, serve, system_one, settings, redis_server, fault):
        """Each request is a tool's result, for which the router reads the turn's pick."""
        system_one.probabilities = {"a": 0.6, "b": 0.4}
        # The route gives a read a third of its 30 s, so only Redis's own deadline is shorter.
        client = serve({"timeout": 30_000})

        def errors():
            page = requests.get("http://{}:{}/metrics".format(*settings.metrics_listen), timeout=20)
            return float(re.search(r"^system_one_memory_errors_total (.+)", page.text, re.M)[1])

        with Load(client, turns=lambda: [fresh(), *CHAT.tool_round("call_1", "ok")]) as load:
            load.until("a")
            with redis.Redis.from_url(redis_server.url) as store:
                eventually(store.dbsize, "picks in Redis")
                assert store.info("commandstats")["cmdstat_mget"]["calls"]
            before = errors()
            getattr(redis_server.process, fault)()
            eventually(lambda: errors() > before + 1, "Redis to fail twice")
            load.until("a")
        assert load.failures == []
        assert max(each.seconds for each in load.answers) < MARGIN_SECONDS

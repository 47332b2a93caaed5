"""The memory of conversations in a real Redis: shared, expiring, and never in the way."""

import pytest
import redis

from apisix_system_one.runtime.settings import Settings
from t.behaviour.dialects import RESPONSES, in_dialects
from t.gateways.base import Feature
from t.polling import eventually

TASK = "Find out why the nightly build of PROMPT-MARK fails, and repair the script."


@pytest.fixture
def settings(redis_server):
    return Settings(redis=redis_server.url)


@pytest.fixture
def store(redis_server):
    with redis.Redis.from_url(redis_server.url) as connection:
        yield connection


@pytest.fixture
def client(serve, system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}
    return serve({"cache_ttl": 0})


def values(store):
    return [store.get(key) for key in store.scan_iter()]


def test_another_process_continues_the_turn(client, gateway, system_one, llms, store, dialect):
    llms["a"].status = 503
    assert client.ask(TASK).instance == "b"
    llms["a"].status = 200
    eventually(lambda: any(b'["b"' in value for value in values(store)), "the corrected pick")
    gateway.restart_router()
    answer = client.ask(TASK, *dialect.tool_round("call_1", "ok"))
    assert (answer.instance, answer.reason, system_one.calls) == ("b", "sticky", 1)
    assert all(0 < store.ttl(key) <= 3600 for key in store.scan_iter())
    assert "PROMPT-MARK" not in f"{store.keys()} {values(store)}"


@in_dialects(RESPONSES)
@pytest.mark.needs(Feature.RESPONSE_ID)
def test_another_process_knows_who_holds_a_response(client, gateway, system_one, store):
    first = client.ask()
    eventually(lambda: store.dbsize() >= 2, "the turn's pick and the response's")
    gateway.restart_router()
    system_one.probabilities = {"c": 1}
    assert client.ask(previous_response_id=first.response_id).instance == "a"


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_routing_goes_on_without_redis(client, redis_server, store, dialect, fault):
    assert client.ask(TASK).instance == "a"
    eventually(store.dbsize, "the pick to be stored")
    getattr(redis_server.process, fault)()
    result = dialect.tool_round("call_1", "ok")
    known, unknown = client.ask(TASK, *result), client.ask("Plan a trip to Oslo.", *result)
    assert (known.instance, known.reason) == ("a", "sticky")
    assert (unknown.instance, unknown.reason) == ("a", "ranked")
    assert max(known.seconds, unknown.seconds) < 5, "far less than the route's timeout"

    redis_server.process.kill()
    redis_server.start()
    store.connection_pool.disconnect()
    eventually(lambda: client.ask() and store.dbsize(), "Redis to be used again", interval=0.1)

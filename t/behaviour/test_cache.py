"""The decision cache, and calls that identical requests share."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from t.polling import eventually

QUESTION = "How does a heat pump work in a cold winter?"


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}


def test_the_same_text_is_ranked_once(serve, system_one):
    client = serve()
    assert client.ask(QUESTION).instance == "a"
    system_one.probabilities = {"c": 1}
    assert client.ask(QUESTION, system="Be brief.", temperature=1).instance == "a"
    assert system_one.calls == 1
    assert client.ask().instance == "c"


def test_it_can_be_turned_off(serve, system_one):
    client = serve({"cache_ttl": 0})
    client.ask(QUESTION)
    client.ask(QUESTION)
    assert system_one.calls == 2


def test_an_entry_expires(serve, system_one):
    client = serve({"cache_ttl": 1})
    client.ask(QUESTION)
    system_one.probabilities = {"c": 1}
    eventually(lambda: client.ask(QUESTION).instance == "c", "a new ranking", interval=0.1)


def test_another_policy_does_not_use_the_old_rankings(serve, system_one):
    serve().ask(QUESTION)
    system_one.probabilities = {"c": 1}
    assert serve(each={"c": {"description": "Heating."}}).ask(QUESTION).instance == "c"


def test_a_failure_is_not_cached(serve, system_one):
    client = serve()
    system_one.status = 500
    assert client.ask(QUESTION).instance == "fb"
    system_one.status = 200
    assert client.ask(QUESTION).instance == "a"


def test_capabilities_and_failures_apply_afresh_to_a_hit(serve, system_one, llms, dialect):
    client = serve(each={"a": {"capabilities": {"tools": False}}})
    assert client.ask(QUESTION).instance == "a"
    assert client.ask(QUESTION, tools=dialect.tools()).instance == "b"
    llms["a"].status = 429
    assert client.ask(QUESTION).instance == "b"
    assert system_one.calls == 1


def test_identical_requests_in_flight_share_one_call(serve, system_one):
    system_one.delay = 1
    client = serve()
    with ThreadPoolExecutor(20) as pool:
        answered = list(pool.map(lambda _: client.ask(QUESTION).instance, range(20)))
    assert (answered, system_one.calls) == (["a"] * 20, 1)


def test_the_first_caller_leaving_does_not_cancel_it_for_the_rest(serve, system_one, dialect):
    system_one.delay = 1
    client = serve()
    url = urlsplit(client.url + dialect.path)
    body = json.dumps(dialect.body([dialect.user(QUESTION)]))
    with socket.create_connection((url.hostname, url.port)) as leaver:
        head = f"POST {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Length: {len(body)}"
        leaver.sendall(f"{head}\r\nContent-Type: application/json\r\n\r\n{body}".encode())
        eventually(lambda: system_one.calls, "the ranking to begin")
    assert (client.ask(QUESTION).instance, system_one.calls) == ("a", 1)


def test_many_decisions_in_flight_each_get_their_own_answer(serve, system_one):
    system_one.delay = 0.5
    system_one.probabilities = lambda state: {state[-1]: 1}
    client = serve()
    wanted = ["a", "b", "c"] * 40
    prompts = [f"Request number {number} is for {name}" for number, name in enumerate(wanted)]
    with ThreadPoolExecutor(len(prompts)) as pool:
        assert [answer.instance for answer in pool.map(client.ask, prompts)] == wanted

"""An instance that keeps failing stands last, and one that asks for a rest gets it."""

import time

import pytest

from t.gateways.base import Feature
from t.polling import eventually

FAILURES = 5  # in a row, after which an instance cools


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}


def ask_and_wait(client, records, times, **fields):
    """Each request waits until the router knows how the one before it ended."""
    answers = []
    for _ in range(times):
        answers.append(client.ask(**fields))
        records.line("outcome", answers[-1])
    return answers


@pytest.mark.parametrize(
    "fields",
    [
        {"status": 503},
        {"fault": "hang"},
        pytest.param({"script": []}, marks=pytest.mark.needs(Feature.READS_ANSWERS)),
    ],
    ids=repr,
)
def test_a_failing_instance_stops_costing_time(serve, llms, records, fields):
    vars(llms["a"]).update(fields)
    answers = ask_and_wait(serve(timeout=500), records, FAILURES + 3, stream=True)
    assert {answer.status for answer in answers} == {200}
    assert llms["a"].calls == FAILURES
    assert records.metric("instance_cooling", llm_instance="a") == 1


def test_it_comes_back_after_its_cooldown(serve, llms, records):
    client = serve({"cooldown": 1})
    llms["a"].status = 503
    ask_and_wait(client, records, FAILURES)
    llms["a"].status = 200
    time.sleep(1.1)
    assert [answer.instance for answer in ask_and_wait(client, records, 3)] == ["a"] * 3
    assert records.metric("instance_cooling", llm_instance="a") == 0


def test_a_clients_bad_requests_cool_nobody(serve, llms, records):
    client = serve()
    llms["a"].status = 400
    ask_and_wait(client, records, FAILURES + 1)
    llms["a"].status = 200
    assert client.ask().instance == "a"


@pytest.mark.needs(Feature.RESTS_AFTER_429)
def test_retry_after_reaches_the_client_and_rests_the_instances(serve, llms):
    client = serve(names=("a", "fb"))
    for llm in llms.values():
        llm.status, llm.headers = 429, {"Retry-After": "120"}
    last = client.ask()
    assert (last.status, last.instance, last.headers["Retry-After"]) == (429, "fb", "120")
    [refused] = eventually(lambda: [x for x in [client.ask()] if not x.instance], "the rest")
    assert (refused.status, refused.json["error"]["code"]) == (429, "rate_limit_exceeded")
    assert 60 < int(refused.headers["Retry-After"]) <= 120

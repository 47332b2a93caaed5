"""Whatever the ranker or the router does wrong, the client gets an answer."""

import json

import pytest

from t.gateways.base import Feature
from t.polling import eventually

TIMEOUT_MS = 400
# The exact bound is a benchmark's business. Each fault here would last far longer than this.
MARGIN_SECONDS = 3


def in_time(answer):
    return answer.seconds < TIMEOUT_MS / 1000 + MARGIN_SECONDS


@pytest.mark.parametrize(
    "probabilities",
    [
        {"a": 0.1, "b": 0.8, "c": 0.05, "fb": 0.04},
        {"a": 0, "b": 1, "c": 0, "fb": 0},
        {"stranger": 0.6, "b": 0.4, "a": 0, "c": 0, "fb": 0},
        {"b": 0.9, "a": 0.1},
    ],
    ids=["sum of 0.99", "integers", "an unknown name", "a missing name"],
)
def test_an_imperfect_answer_is_used(serve, system_one, probabilities):
    system_one.answer_with(probabilities)
    answer = serve().ask()
    assert (answer.instance, answer.reason) == ("b", "ranked")


def test_an_answer_wrapped_in_result_is_used(serve, system_one):
    system_one.answer_with({"c": 1})
    system_one.raw = json.dumps({"success": True, "result": json.loads(system_one.raw)}).encode()
    assert serve().ask().instance == "c"


@pytest.mark.parametrize(
    "reply",
    [
        {"a": float("nan"), "b": 0.5},
        {"a": 0, "b": 0, "c": 0, "fb": 0},
        {},
        {"stranger": 1},
        {"a": "0.9"},
        {"a": -3, "b": 4},
        [0.9, 0.1],
        b"<html><body>Please sign in</body></html>",
        b"",
        b"null",
        b'{"answers": {"instance": 7}}',
        b"\xff\xfe{",
    ],
    ids=repr,
)
def test_nonsense_fails_open(serve, system_one, reply):
    if isinstance(reply, bytes):
        system_one.raw = reply
    else:
        system_one.answer_with(reply)
    answer = serve().ask()
    assert (answer.status, answer.instance, answer.reason) == (200, "fb", "ranker_error")


@pytest.mark.parametrize("status", [401, 422, 429, 500, 529])
def test_an_error_status_fails_open(serve, system_one, status):
    system_one.status = status
    answer = serve().ask()
    assert (answer.status, answer.instance, answer.reason) == (200, "fb", "ranker_error")


@pytest.mark.parametrize("fault", ["down", "reset", "huge"])
def test_a_broken_connection_fails_open(serve, system_one, fault):
    client = serve()
    if fault == "down":
        system_one.stop()
    system_one.fault = fault
    answer = client.ask()
    assert (answer.instance, answer.reason) == ("fb", "ranker_error")


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_slow_ranker_costs_no_more_than_the_timeout(serve, system_one, fault):
    system_one.fault = fault
    answer = serve({"timeout": TIMEOUT_MS}).ask()
    assert answer.instance == "fb"
    # On a busy machine the gateway's own deadline can pass before the router's answer is read.
    assert answer.reason in ("ranker_timeout", "runner_unavailable")
    assert in_time(answer)


@pytest.mark.needs(Feature.SEPARATE_ROUTER)
@pytest.mark.parametrize("fault", ["kill_router", "freeze_router"])
def test_without_the_router_the_fallback_answers_until_it_is_back(
    serve, gateway, system_one, fault
):
    system_one.probabilities = {"a": 1}
    client = serve({"timeout": TIMEOUT_MS})
    eventually(lambda: client.ask().instance == "a", "a ranked answer")
    getattr(gateway, fault)()
    answer = client.ask()
    assert (answer.status, answer.instance, answer.reason) == (200, "fb", "runner_unavailable")
    assert in_time(answer)
    gateway.restore_router()
    eventually(lambda: client.ask().instance == "a", "ranking to come back", interval=0.1)


@pytest.mark.needs(Feature.SEPARATE_ROUTER)
def test_without_the_router_the_reserves_follow_the_fallback(serve, gateway, llms, calls):
    llms["fb"].status = 503
    client = serve({"timeout": TIMEOUT_MS})
    gateway.kill_router()
    assert client.ask().instance == "a"
    assert calls() == {"fb": 1, "a": 1}


def test_a_restarted_router_still_knows_the_route(serve, gateway, system_one):
    system_one.probabilities = {"c": 1}
    client = serve()
    assert client.ask().instance == "c"
    gateway.restart_router()
    assert client.ask().instance == "c"

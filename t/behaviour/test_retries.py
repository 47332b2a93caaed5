"""The walk along a plan when instances fail."""

import pytest

from t.behaviour.dialects import every_dialect
from t.gateways.base import Feature

CLOSE_RACE = {"a": 0.5, "b": 0.4, "fb": 0.1}


def fail(llm, how):
    if how == "refuses":
        llm.stop()
    elif isinstance(how, str):
        llm.fault = how
    else:
        llm.status = how


@pytest.mark.parametrize("how", [503, 500, 429, "refuses", "reset"])
def test_the_runner_up_answers_without_a_second_ranking(serve, system_one, llms, how):
    system_one.probabilities = CLOSE_RACE
    fail(llms["a"], how)
    of_a = {
        "auth": {"header": {"X-Key": "secret-of-a"}, "query": {"key": "secret-of-a"}},
        "options": {"model": "model-a", "user": "option-of-a"},
    }
    answer = serve(each={"a": of_a}).ask()
    assert (answer.status, answer.instance) == (200, "b")
    assert system_one.calls == 1
    [received] = llms["b"].requests
    assert received.json["model"] == "model-b"
    assert received.headers.getall("Authorization") == ["Bearer key-of-b"]
    assert received.headers["Host"].startswith("127.0.0.1")
    assert "of-a" not in received
    assert llms["a"].calls == (how != "refuses")


@every_dialect
@pytest.mark.parametrize("stream", [False, True])
def test_failover_works_in_every_protocol(serve, system_one, llms, calls, stream):
    system_one.probabilities = CLOSE_RACE
    llms["a"].status = 503
    answer = serve().ask(stream=stream)
    assert (answer.status, answer.instance) == (200, "b")
    assert calls() == {"a": 1, "b": 1}


def test_after_a_confident_pick_the_fallback_is_next(serve, system_one, llms, calls):
    system_one.probabilities = {"a": 0.92, "b": 0.07, "fb": 0.01}
    llms["a"].status = 503
    assert serve().ask().instance == "fb"
    assert calls() == {"a": 1, "fb": 1}


def test_retry_threshold_admits_a_runner_up_but_no_first_pick(serve, system_one, llms):
    client = serve({"retry_threshold": 0.05})
    llms["a"].status = 503
    system_one.probabilities = {"a": 0.92, "b": 0.07, "fb": 0.01}
    assert client.ask().instance == "b"
    system_one.probabilities = {"a": 0.25, "b": 0.29, "c": 0.25, "fb": 0.21}
    assert client.ask().instance == "fb"


@pytest.mark.parametrize("status", [429, 503])
def test_when_all_fail_the_client_gets_the_last_answer(serve, system_one, llms, calls, status):
    system_one.probabilities = CLOSE_RACE
    client = serve()
    for llm in llms.values():
        llm.status = status
    answer = client.ask()
    assert (answer.status, answer.json) == (status, llms["fb"].error)
    assert calls() == {"a": 1, "b": 1, "fb": 1}, "each of the list once, and no reserve"


def test_the_fallback_is_not_tried_twice(serve, system_one, llms, calls):
    system_one.probabilities = {"fb": 0.6, "b": 0.4}
    llms["fb"].status, llms["b"].status = 503, 502
    answer = serve().ask()
    assert (answer.status, answer.instance) == (502, "b")
    assert calls() == {"fb": 1, "b": 1}


@pytest.mark.parametrize(("how", "status"), [("refuses", 502), ("hang", 504)])
def test_a_last_instance_that_never_answers_gives_a_json_error(
    serve, system_one, llms, how, status
):
    system_one.probabilities = {"fb": 1}
    fail(llms["fb"], how)
    answer = serve(timeout=500).ask()
    assert answer.status == status
    assert answer.headers["Content-Type"].startswith("application/json")
    assert answer.json["error"]["message"]


def test_an_instance_that_times_out_is_followed_by_the_next(serve, system_one, llms):
    system_one.probabilities = CLOSE_RACE
    llms["a"].fault = "hang"
    assert serve(timeout=1500).ask().instance == "b"


@pytest.mark.parametrize(
    ("strategy", "status", "expected"),
    [
        (None, 503, "a"),
        (["http_429"], 503, "a"),
        (["http_5xx"], 429, "a"),
        ("http_429", 429, "b"),
        (["http_429", "http_5xx"], 400, "a"),
        (["http_429", "http_5xx"], 401, "a"),
    ],
)
def test_only_the_failures_in_fallback_strategy_are_retried(
    serve, system_one, llms, strategy, status, expected
):
    system_one.probabilities = CLOSE_RACE
    llms["a"].status = status
    answer = serve(fallback_strategy=strategy).ask()
    assert (answer.instance, answer.status) == (expected, status if expected == "a" else 200)


@pytest.mark.needs(Feature.FALLBACK_HTTP_STATUSES)
def test_fallback_http_statuses_adds_to_them(serve, system_one, llms):
    system_one.probabilities = CLOSE_RACE
    client = serve(fallback_http_statuses=[401])
    llms["a"].status = 401
    assert client.ask().instance == "b"
    llms["a"].status = 403
    assert client.ask().status == 403


@pytest.mark.needs(Feature.MAX_RETRIES)
@pytest.mark.parametrize(("retries", "tried"), [(0, ["a"]), (1, ["a", "b"])])
def test_max_retries_ends_the_walk(serve, system_one, llms, calls, retries, tried):
    system_one.probabilities = CLOSE_RACE
    llms["a"].status = llms["b"].status = 503
    answer = serve(max_retries=retries).ask()
    assert (answer.status, answer.instance) == (503, tried[-1])
    assert calls() == dict.fromkeys(tried, 1)


@pytest.mark.needs(Feature.RETRY_WINDOW)
def test_a_slow_failure_is_not_retried(serve, system_one, llms):
    system_one.probabilities = CLOSE_RACE
    llms["a"].status, llms["a"].delay = 503, 0.3
    assert serve(retry_on_failure_within_ms=20_000).ask().instance == "b"
    answer = serve(retry_on_failure_within_ms=100).ask()
    assert (answer.status, answer.instance) == (503, "a")


def test_with_no_ranking_the_reserves_follow_a_failed_fallback(serve, system_one, llms, calls):
    system_one.status = 500
    llms["fb"].status = llms["a"].status = 503
    assert serve().ask().instance == "b"
    assert calls() == {"fb": 1, "a": 1, "b": 1}


def test_below_the_threshold_they_do_not(serve, llms, calls):
    llms["fb"].status = 503
    assert serve().ask().status == 503
    assert calls() == {"fb": 1}

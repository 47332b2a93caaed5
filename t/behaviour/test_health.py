"""Instances that are unhealthy or rate limited are skipped without being called."""

import pytest

from t.behaviour.routes import CHECKS, NAMES
from t.gateways.base import Feature
from t.polling import eventually

CHECKED = {name: {"checks": CHECKS} for name in NAMES}


def until_answered_by(client, name):
    eventually(lambda: client.ask().instance == name, f"{name} to answer", interval=0.1)


@pytest.mark.needs(Feature.HEALTH_CHECKS)
def test_an_unhealthy_instance_is_skipped_until_it_recovers(serve, system_one, llms):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}
    llms["a"].health_status = 503
    client = serve(each=CHECKED, fallback_strategy=None)
    until_answered_by(client, "b")
    assert llms["a"].probes[0].headers["Authorization"] == "Bearer key-of-a"
    llms["a"].health_status = 200
    until_answered_by(client, "a")


@pytest.mark.needs(Feature.HEALTH_CHECKS)
def test_a_reserve_serves_when_nothing_in_the_list_is_up(serve, system_one, llms):
    system_one.probabilities = {"a": 0.8, "b": 0.05, "c": 0.15}
    llms["a"].health_status = llms["fb"].health_status = 503
    until_answered_by(serve(each=CHECKED), "c")


@pytest.mark.needs(Feature.HEALTH_CHECKS)
def test_checks_that_fail_every_instance_are_not_believed(serve, system_one, llms):
    system_one.probabilities = {"b": 1}
    llms["b"].health_status = 503
    client = serve(each=CHECKED, names=["b", "fb"])
    until_answered_by(client, "fb")
    llms["fb"].health_status = 503
    until_answered_by(client, "b")


@pytest.mark.needs(Feature.RESTS_AFTER_429)
def test_an_instance_rests_for_its_retry_after(serve, system_one, llms, calls):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}
    llms["a"].status, llms["a"].headers = 429, {"Retry-After": "120"}
    client = serve()
    assert [client.ask().instance for _ in range(3)] == ["b"] * 3
    assert calls() == {"a": 1, "b": 3}


@pytest.mark.needs(Feature.RESTS_AFTER_429)
def test_it_comes_back_after_the_rest(serve, system_one, llms):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}
    llms["a"].status, llms["a"].headers = 429, {"Retry-After": "1"}
    client = serve()
    assert client.ask().instance == "b"
    llms["a"].status = 200
    until_answered_by(client, "a")


@pytest.mark.needs(Feature.RESTS_AFTER_429)
def test_when_all_rest_the_client_is_told_how_long(serve, llms, calls):
    llms["fb"].status, llms["fb"].headers = 429, {"Retry-After": "120"}
    client = serve(names=["fb"])
    assert client.ask().headers["Retry-After"] == "120"
    answer = client.ask()
    assert answer.status == 429
    assert 60 < int(answer.headers["Retry-After"]) <= 120
    assert calls() == {"fb": 1}


@pytest.mark.needs(Feature.PLUGINS)
@pytest.mark.parametrize("strategy", [None, ["http_5xx"], ["rate_limiting"]])
def test_an_instance_over_its_token_budget_is_skipped(serve, system_one, llms, strategy):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}
    budget = {"instances": [{"name": "a", "limit": 10, "time_window": 600}]}
    client = serve(plugins={"ai-rate-limiting": budget}, fallback_strategy=strategy)
    assert client.ask().instance == "a"
    until_answered_by(client, "b")
    before = llms["a"].calls
    assert client.ask().instance == "b"
    assert llms["a"].calls == before

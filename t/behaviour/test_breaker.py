"""A failing ranker is left alone, tested now and then, and used again when it is back."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from apisix_system_one.runtime.settings import Settings
from t.polling import eventually


@pytest.fixture(autouse=True)
def _a_is_best(system_one):
    system_one.probabilities = {"a": 1}


def open_breaker(client, system_one):
    system_one.status = 500
    eventually(lambda: client.ask().reason == "breaker_open", "the breaker to open")


def test_it_opens_after_a_few_failures_and_closes_by_itself(serve, system_one):
    client = serve()
    open_breaker(client, system_one)
    assert 2 <= system_one.calls <= 10
    system_one.status = 200
    eventually(lambda: client.ask().instance == "a", "ranking to come back", interval=0.1)
    assert [client.ask().reason for _ in range(3)] == ["ranked"] * 3


def test_one_probe_at_a_time_goes_out(serve, system_one):
    client = serve({"timeout": 60_000})
    open_breaker(client, system_one)
    system_one.fault, before = "hang", system_one.calls
    with ThreadPoolExecutor(100) as pool:
        eventually(
            lambda: pool.submit(client.ask) and system_one.calls > before, "a probe", interval=0.1
        )
        others = [client.ask() for _ in range(5)]
        probes = system_one.calls - before
        system_one.stop()
    assert {(answer.instance, answer.reason) for answer in others} == {("fb", "breaker_open")}
    assert probes == 1


def test_the_retry_after_of_a_429_is_respected(serve, system_one):
    client = serve()
    system_one.status, system_one.headers = 429, {"Retry-After": "120"}
    assert client.ask().instance == "fb"
    system_one.status = 200
    assert [client.ask().reason for _ in range(3)] == ["breaker_open"] * 3
    assert system_one.calls == 1


@pytest.mark.parametrize("status", [400, 422])
def test_one_clients_bad_prompts_do_not_open_it(serve, system_one, status):
    system_one.status = lambda state: status if "poison" in state else 200
    client = serve()
    assert {client.ask(f"Some poison, number {n}").instance for n in range(15)} == {"fb"}
    assert client.ask().instance == "a"


def test_an_outage_logs_a_few_lines(serve, gateway, system_one):
    client = serve()
    system_one.stop()
    assert {client.ask().instance for _ in range(60)} == {"fb"}
    about_it = [line for line in gateway.logs().splitlines() if str(system_one.port) in line]
    assert 1 <= len(about_it) <= 5, about_it


@pytest.mark.parametrize("settings", [Settings(max_in_flight=3)], ids=["3 in flight"])
def test_past_the_limit_in_flight_the_excess_falls_back_at_once(serve, system_one):
    system_one.fault = "hang"
    client = serve()
    with ThreadPoolExecutor(3) as pool:
        for _ in range(3):
            pool.submit(client.ask)
        eventually(lambda: system_one.calls == 3, "three rankings in flight")
        excess, calls = client.ask(), system_one.calls
        system_one.stop()
    assert (excess.instance, excess.reason, calls) == ("fb", "overloaded", 3)

"""Cost, latency, top-K and replicas: the steps between a ranking and its plan."""

from collections import Counter

import pytest

from t.behaviour.client import fresh
from t.gateways.base import Feature
from t.polling import eventually

PRICES = {
    name: {"price": {"input": price, "output": price}}
    for name, price in {"a": 100, "b": 1, "c": 1, "fb": 1}.items()
}
NEAR_TIE = {"a": 0.5, "b": 0.45, "c": 0.05}


def tiers(**paid):
    everyone = {"instances": list(PRICES)}
    return {
        "tier_variable": "http_x_tier",
        "default_tier": "plain",
        "tiers": {"plain": everyone, "special": everyone | paid},
    }


def shares(client, count=120):
    answers = Counter(client.ask().instance for _ in range(count))
    return {name: times / count for name, times in answers.items()}


def test_a_near_tie_goes_to_the_cheaper_instance(serve, system_one):
    system_one.probabilities = NEAR_TIE
    assert serve(each=PRICES).ask().instance == "a", "prices alone change nothing"
    client = serve({"cost_preference": 0.1}, PRICES)
    assert client.ask().instance == "b"
    system_one.probabilities = {"a": 0.65, "b": 0.35}
    assert client.ask().instance == "a"


def test_max_cost_drops_what_would_cost_more(serve, system_one):
    system_one.probabilities = NEAR_TIE
    client = serve({"max_cost": 0.05}, PRICES)
    assert client.ask(max_tokens=100).instance == "a"
    assert client.ask(max_tokens=1000).instance == "b"
    refused = client.ask(max_tokens=100_000)
    assert refused.status == 400
    assert "max_cost" in refused.json["error"]["message"]


@pytest.mark.parametrize("terms", [{"cost_preference": 0.1}, {"max_cost": 0.05}], ids=repr)
def test_a_tier_has_its_own_terms_for_cost(serve, system_one, terms):
    system_one.probabilities = NEAR_TIE
    client = serve(tiers(**terms), PRICES)
    assert client.ask().instance == "a"
    assert client.ask(headers={"X-Tier": "special"}).instance == "b"


@pytest.mark.needs(Feature.SEPARATE_ROUTER)
def test_max_cost_holds_without_the_router(serve, gateway, llms, calls):
    client = serve(tiers(max_cost=0.05) | {"fallback": "a"}, PRICES)
    gateway.kill_router()
    capped = {"X-Tier": "special"}
    assert client.ask(headers=capped).instance == "b"
    for dear in ({"max_tokens": 100_000}, {"n": 100}, {"system": "A long story. " * 20_000}):
        refused = client.ask(headers=capped, **dear)
        assert refused.status == 503
        assert "max_cost" in refused.json["error"]["message"]
    for name in ("b", "c", "fb"):
        llms[name].status = 500
    assert client.ask(headers=capped).status == 500
    assert calls() == {"b": 2, "c": 1, "fb": 1}
    assert client.ask(max_tokens=100_000).instance == "a", "this tier has no max_cost"


@pytest.mark.needs(Feature.FIRST_BYTE)
def test_a_slow_instance_moves_down_the_plan(serve, system_one, llms):
    system_one.probabilities = NEAR_TIE
    llms["a"].delay = 0.6
    client = serve(tiers(max_latency=500))
    limited = {"X-Tier": "special"}
    assert client.ask().instance == "a"
    assert client.ask(headers=limited).instance == "a", "only streams tell the time to first token"
    assert client.ask(stream=True).instance == "a"
    eventually(lambda: client.ask(headers=limited).instance == "b", "a to move down")
    assert client.ask().instance == "a"
    llms["b"].status = llms["fb"].status = 503
    assert client.ask(headers=limited).instance == "a", "moved down, not dropped"


@pytest.mark.needs(Feature.FIRST_BYTE)
def test_a_long_stream_with_a_quick_first_token_is_not_slow(serve, system_one, llms):
    system_one.probabilities = NEAR_TIE
    client = serve({"max_latency": 1500})
    llms["a"].hold = True
    stream = client.begin(stream=True)
    llms["a"].delay = 1.6
    client.ask()  # takes longer than the limit, while the stream stays open
    llms["a"].hold, llms["a"].delay = False, 0
    stream.read_until()
    assert [client.ask().instance for _ in range(5)] == ["a"] * 5


# The draws depend on the route's id, which is random. Each margin is over five standard deviations.


def test_top_k_draws_by_probability_times_weight(serve, system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.3, "c": 0.2}
    drawn = shares(serve({"top_k": 2, "threshold": 0.1}, {"b": {"weight": 5}, "c": {"weight": 99}}))
    assert drawn.keys() == {"a", "b"}
    assert drawn["b"] == pytest.approx(0.75, abs=0.22)


def test_a_conversation_keeps_its_draw(serve, system_one, dialect):
    system_one.probabilities = {"a": 0.5, "b": 0.5}
    client = serve({"top_k": 2})
    for _ in range(8):
        turns, answered = [], set()
        for _ in range(3):
            turns.append(fresh())
            answered.add(client.ask(*turns).instance)
            turns.append(dialect.assistant("Here you are."))
        assert len(answered) == 1


REPLICAS = {"a": {"description": "Code.", "weight": 1}, "c": {"description": "Code.", "weight": 3}}


def test_replicas_are_one_option_and_share_its_traffic_by_weight(serve, system_one):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    drawn = shares(serve(each=REPLICAS))
    assert list(system_one.last.json["questions"]["instance"]["criteria"]) == ["a", "b", "fb"]
    assert drawn.keys() == {"a", "c"}
    assert drawn["c"] == pytest.approx(0.75, abs=0.22)


def test_replicas_back_each_other_up_first(serve, system_one, llms):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    llms["c"].status = 503
    client = serve(each=REPLICAS)
    assert shares(client, 4) == {"a": 1}
    llms["a"].status = 503
    assert client.ask().instance == "b"

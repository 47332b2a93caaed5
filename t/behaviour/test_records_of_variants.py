"""A second policy on a share of the conversations, or in shadow, and what is recorded of it."""

import pytest

from t.behaviour.client import fresh
from t.mocks.system_one import MockSystemOne
from t.polling import eventually


@pytest.fixture
def other(system_one):
    """The variant's ranker. It likes b, where the route's own likes a."""
    system_one.probabilities = {"a": 1}
    with MockSystemOne() as server:
        server.probabilities = {"b": 1}
        yield server


def variant(ranker, **fields):
    return {"variants": [{"name": "new", "endpoint": ranker.endpoint, "model": "m", **fields}]}


def test_a_variant_takes_a_stable_share_of_conversations(serve, records, other, dialect):
    client = serve(variant(other, share=0.5))
    openings = [fresh() for _ in range(40)]
    answers = [client.ask(opening) for opening in openings]
    first = [answer.instance for answer in answers]
    later = [client.ask(o, dialect.assistant("There."), fresh()).instance for o in openings]
    assert set(first) == {"a", "b"}
    assert later == first
    served = answers[first.index("b")]
    assert records.line("decision", served)["variant"] == "new"
    assert records.line("outcome", served)["variant"] == "new"
    assert records.metric("decisions_total", variant="new") == 2 * first.count("b")


def test_a_variant_has_its_own_descriptions_and_threshold(serve, records, system_one):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    changes = {"name": "new", "share": 1, "threshold": 0.7, "descriptions": {"a": "Poems."}}
    answer = serve({"variants": [changes]}).ask()
    assert (answer.instance, records.line("decision", answer)["variant"]) == ("fb", "new")
    assert system_one.last.json["questions"]["instance"]["criteria"]["a"] == "Poems."


def test_a_shadow_is_decided_and_logged_but_never_served(serve, records, other, calls):
    auth = {"auth": {"header": {"X-Key": "of-the-route"}}}
    answer = serve(variant(other, shadow=True) | auth).ask()
    shadow = records.line("shadow", answer)
    assert (shadow["variant"], shadow["plan"][0], shadow["served"]) == ("new", "b", "a")
    assert calls() == {"a": 1}
    assert "of-the-route" not in other.last
    assert records.metric("shadow_decisions_total", variant="new", result="disagreed") == 1


def test_a_request_does_not_wait_for_its_shadow(serve, records, other):
    other.fault = "hang"
    answer = serve(variant(other, shadow=True)).ask()
    eventually(lambda: other.calls, "the shadow's call")
    assert (answer.instance, other.abandoned, records.lines("shadow")) == ("a", 0, [])

"""From a ranking to the instance that answers, and what the debug headers say of it."""

import re

import pytest

from t.behaviour.dialects import every_dialect


@every_dialect
def test_the_most_probable_instance_answers(serve, system_one, llms, calls, dialect):
    system_one.probabilities = {"a": 0.05, "b": 0.9, "c": 0.05}
    answer = serve().ask()
    assert (answer.status, answer.instance) == (200, "b")
    assert calls() == {"b": 1}
    assert llms["b"].last.path == dialect.path
    assert llms["b"].last.json["model"] == "model-b"


def test_the_ranker_gets_one_choice_question_in_the_files_order(serve, system_one):
    system_one.key = "ranker-key"
    auth = {"header": {"Authorization": "Bearer ranker-key"}, "query": {"project": "p 1"}}
    names = ["zeta", "alpha", "fb", "mid.1", "b-2"]
    client = serve({"auth": auth, "instructions": "Which desk?"}, names=names)
    assert client.ask("Why is the sky blue at noon?").reason == "below_threshold"
    [call] = system_one.requests
    criteria = {name: f"Requests of kind {name}." for name in names}
    question = {"type": "choice", "instructions": "Which desk?", "criteria": criteria}
    assert call.json == {
        "model": "ranker-model",
        "state": "Why is the sky blue at noon?",
        "questions": {"instance": question},
    }
    assert list(call.json["questions"]["instance"]["criteria"]) == names
    assert call.query == {"project": "p 1"}


def test_an_endpoint_with_no_path_gets_the_standard_one(serve, system_one):
    system_one.probabilities = {"c": 1}
    assert serve({"endpoint": system_one.url}).ask().instance == "c"
    assert system_one.last.path == "/v1/systemone"


@pytest.mark.parametrize(
    ("probabilities", "expected", "reason"),
    [
        ({"a": 0.28, "b": 0.29, "c": 0.27, "fb": 0.16}, "fb", "below_threshold"),
        ({"a": 0.25, "b": 0.3, "c": 0.25, "fb": 0.2}, "b", "ranked"),
        ({"b": 0.5, "c": 0.5}, "b", "ranked"),
        ({"a": 0.5, "fb": 0.5}, "fb", "ranked"),
    ],
    ids=["all below", "exactly at it", "tie by file order", "tie to the fallback"],
)
def test_threshold_and_ties(serve, system_one, probabilities, expected, reason):
    system_one.probabilities = probabilities
    answer = serve().ask()
    assert (answer.instance, answer.reason) == (expected, reason)


def test_an_instances_own_threshold_overrides_the_routes(serve, system_one):
    client = serve(each={"a": {"threshold": 0.9}, "c": {"threshold": 0.1}})
    system_one.probabilities = {"a": 0.65, "b": 0.2, "c": 0.15}
    assert client.ask().instance == "c"
    system_one.probabilities = {"a": 0.9, "c": 0.1}
    assert client.ask().instance == "a"


def test_the_fallback_is_the_first_instance_by_default(serve, system_one):
    assert serve({"fallback": None}).ask().instance == "a"


def test_priority_and_weight_do_not_reorder_the_ranking(serve, system_one, llms):
    system_one.probabilities = {"b": 0.55, "c": 0.45}
    client = serve(each={"a": {"priority": 9, "weight": 100}, "c": {"priority": -1, "weight": 50}})
    assert client.ask().instance == "b"
    llms["b"].status = 503
    assert client.ask().instance == "c"


def test_one_instance_needs_no_ranking(serve, system_one):
    assert serve(names=["fb"]).ask().instance == "fb"
    assert system_one.calls == 0


def test_a_changed_route_takes_effect(serve, system_one):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    assert serve().ask("How do tides come about?").instance == "a"
    assert serve({"threshold": 0.7}).ask("How do tides come about?").instance == "fb"


@pytest.mark.parametrize("stream", [False, True])
def test_debug_headers_name_the_instance_that_really_answered(serve, system_one, llms, stream):
    system_one.probabilities = {"a": 0.35, "b": 0.55, "c": 0.1}
    llms["b"].status = 503
    answer = serve().ask(stream=stream)
    assert (answer.instance, answer.picked, answer.reason) == ("a", "a", "ranked")
    assert answer.headers["X-AI-System-One-Probabilities"] == "b:0.5500,a:0.3500,c:0.1000,fb:0.0000"


def test_names_are_percent_encoded_in_headers(serve, system_one):
    name = "größe, 大: 1"
    system_one.probabilities = {name: 0.91, "fb": 0.09}
    answer = serve(each={"a": {"name": name}}).ask()
    assert answer.instance == "a"
    assert re.fullmatch(r"[\w%.~-]+", answer.picked, re.ASCII)
    assert answer.headers["X-AI-System-One-Probabilities"].startswith(f"{answer.picked}:0.9100,")
    assert next(iter(answer.probabilities)) == name


def test_there_are_no_debug_headers_by_default(serve, system_one):
    system_one.probabilities = {"a": 1}
    answer = serve({"debugging": None}).ask()
    assert answer.instance == "a"
    assert [name for name in answer.headers if "system-one" in name.lower()] == []

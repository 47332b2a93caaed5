"""A client that names an instance, and the list that it picks from."""

import pytest

from t.behaviour.dialects import every_dialect
from t.gateways.base import Feature


@pytest.fixture(autouse=True)
def _a_is_best(system_one):
    system_one.probabilities = {"a": 1}


@every_dialect
def test_a_named_instance_answers_with_no_ranking(serve, system_one, llms):
    client = serve({"pinning": True})
    answer = client.ask(model="c")
    assert (answer.instance, answer.reason, system_one.calls) == ("c", "pinned", 0)
    assert llms["c"].last.json["model"] == "model-c"
    for other in ("auto", "model-c", "C", ""):
        assert client.ask(model=other).instance == "a"


def test_a_name_means_nothing_without_pinning(serve):
    assert serve().ask(model="c").instance == "a"


def test_the_client_of_a_pinned_instance_gets_its_failure(serve, llms, calls):
    llms["c"].status = 503
    assert serve({"pinning": True}).ask(model="c").status == 503
    assert calls() == {"c": 1}


def test_models_lists_auto_and_with_pinning_the_instances(serve, system_one, calls):
    assert serve().models() == ["auto"]
    client = serve({"pinning": True})
    answer = client.get("/v1/models")
    assert answer.headers["Content-Type"].startswith("application/json")
    assert answer.json["object"] == "list"
    assert [model["id"] for model in answer.json["data"]] == ["auto", "a", "b", "c", "fb"]
    for model in answer.json["data"]:
        assert model.keys() >= {"id", "object", "created", "owned_by"}
    assert (system_one.calls, calls()) == (0, {})


REPLICAS = {name: {"description": "The same.", "aliases": ["llama-70b"]} for name in "bc"}


def test_an_alias_names_replicas_and_is_listed_once(serve, llms):
    client = serve({"pinning": True}, REPLICAS)
    assert client.models() == ["auto", "a", "b", "c", "fb", "llama-70b"]
    assert {client.ask(model="llama-70b").instance for _ in range(30)} == {"b", "c"}
    llms["b"].status = 503
    assert {client.ask(model="llama-70b").instance for _ in range(4)} == {"c"}


@every_dialect
def test_strict_serves_the_named_model_or_nothing(serve, llms, calls):
    client = serve({"pinning": "strict"}, REPLICAS)
    llms["b"].status = 503
    assert client.ask(model="b").instance == "c"
    llms["c"].status = 429
    assert client.ask(model="b").status == 429
    assert calls() == {"b": 2, "c": 2}
    assert client.ask(model="auto").instance == "a"


def test_strict_refuses_what_it_cannot_serve_as_asked(serve, calls):
    rule = {"name": "cases", "when": {"text": "CASE"}, "only": ["a"]}
    small = {"b": {"capabilities": {"context_window": 100}}}
    client = serve({"pinning": "strict", "rules": [rule]}, small)
    typo = client.ask(model="bb")
    assert (typo.status, typo.json["error"]["code"]) == (404, "model_not_found")
    assert client.ask("About the CASE.", model="b").status == 403
    assert client.ask("A long story. " * 100, model="b").status == 400
    assert calls() == {}


@pytest.mark.needs(Feature.SEPARATE_ROUTER)
def test_strict_holds_without_the_router(serve, gateway, llms, calls):
    client = serve({"pinning": "strict"}, REPLICAS)
    gateway.kill_router()
    llms["a"].status = 503
    assert [client.ask(model=name).status for name in ("a", "typo")] == [503, 404]
    assert calls() == {"a": 1}
    assert client.ask(model="llama-70b").instance == "b"
    assert client.ask(model="auto").instance == "fb"


@pytest.mark.parametrize(
    "is_down", [False, pytest.param(True, marks=pytest.mark.needs(Feature.SEPARATE_ROUTER))]
)
def test_strict_refuses_a_model_that_is_no_string(serve, gateway, calls, is_down):
    client = serve({"pinning": "strict"})
    if is_down:
        gateway.kill_router()
    models = (7, 0, 1.5, True, False, None, [], ["b"], {}, {"name": "b"})
    served = [model for model in models if client.ask(model=model).status not in (400, 404)]
    assert (served, calls()) == ([], {})
    assert client.post({"messages": [client.dialect.user("No model is named.")]}).status == 200

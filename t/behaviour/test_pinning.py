"""A client that names an instance, and the list that it picks from."""

import pytest

from t.behaviour.dialects import every_dialect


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

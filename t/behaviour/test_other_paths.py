"""Counting tokens, one model, compacting, and the calls about a stored response."""

import pytest

from t.behaviour.client import by_keyword, fresh
from t.behaviour.dialects import MESSAGES, RESPONSES, in_dialects
from t.gateways.base import Feature
from t.polling import eventually

stored = pytest.mark.needs(Feature.STORED_RESPONSES)


@pytest.fixture(autouse=True)
def _by_fruit(system_one):
    system_one.probabilities = by_keyword(a="apples", b="bananas")


@pytest.mark.needs(Feature.COUNT_TOKENS)
@in_dialects(MESSAGES)
def test_counting_tokens_calls_nobody(serve, system_one, calls):
    client = serve()

    def count(text):
        body = MESSAGES.body([MESSAGES.user(text)])
        return client.post(body, "/v1/messages/count_tokens?beta=true").json["input_tokens"]

    assert 0 < count("Hello there.") < 100 < count("Hello there. " * 200)
    assert client.post(b"{", "/v1/messages/count_tokens").status == 400
    assert (system_one.calls, calls()) == (0, {})


@pytest.mark.needs(Feature.COUNT_TOKENS)
def test_one_model(serve):
    client = serve({"pinning": True}, {"a": {"aliases": ["org/big:8b"]}})
    for written, name in [("auto", "auto"), ("b", "b"), ("org%2Fbig:8b", "org/big:8b")]:
        assert client.get(f"/v1/models/{written}").json["id"] == name
    assert client.get("/v1/models/nobody").status == 404


@pytest.mark.parametrize("method", ["get", "delete"])
def test_feedback_is_taken_only_by_post(serve, records, method):
    assert getattr(serve({"feedback": True}), method)("/v1/feedback").status in (404, 405)


@stored
@in_dialects(RESPONSES)
def test_compacting_is_routed_and_gets_no_allowance(serve, llms):
    override = {"endpoint": llms["b"].url, "llm_options": {"max_tokens": 50}}
    body = RESPONSES.body([RESPONSES.user(fresh("All about bananas"))])
    answer = serve(each={"b": {"override": override}}).post(body, "/v1/responses/compact")
    assert answer.instance == "b"
    assert (llms["b"].last.path, llms["b"].last.json) == (
        "/v1/responses/compact",
        body | {"model": "model-b"},
    )


@stored
@in_dialects(RESPONSES)
def test_a_response_is_found_where_it_was_made(serve, system_one, llms, calls):
    client = serve()
    path = f"/v1/responses/{client.ask(fresh('All about bananas')).response_id}"
    eventually(lambda: client.get(path).instance == "b", "the outcome to arrive")
    answers = [
        client.get(f"{path}/input_items?limit=5&apikey=of-the-client"),
        client.post(b"", f"{path}/cancel"),
        client.delete(path, {"Authorization": "Bearer of-the-client"}),
    ]
    assert [answer.instance for answer in answers] == ["b"] * 3
    received = llms["b"].requests[-4:]
    assert [(each.method, each.path, each.query, each.body) for each in received] == [
        ("GET", path, {}, b""),
        ("GET", f"{path}/input_items", {"limit": "5"}, b""),
        ("POST", f"{path}/cancel", {}, b""),
        ("DELETE", path, {}, b""),
    ]
    assert all(each.headers["Authorization"] == "Bearer key-of-b" for each in received)
    llms["b"].status = 503
    assert client.get(path).status == 503
    assert (system_one.calls, calls().keys()) == (1, {"b"})


@stored
@in_dialects(RESPONSES)
def test_an_unknown_response_reaches_no_instance(serve, calls):
    client = serve()
    for path in ("resp_unknown", "resp_unknown/input_items", "resp_1/other", "a%3Fb"):
        assert client.get(f"/v1/responses/{path}").status == 404
    assert calls() == {}


@pytest.mark.needs(Feature.STATE_IDS)
@in_dialects(RESPONSES)
@pytest.mark.parametrize("stream", [False, True])
def test_a_reference_to_an_item_goes_to_its_instance(serve, records, stream):
    client = serve()
    first = client.ask(fresh("All about bananas"), stream=stream)
    records.line("outcome", first)
    reference = {"type": "item_reference", "id": first.response_id.replace("resp_", "msg_")}
    assert client.ask(reference, fresh("All about apples")).instance == "b"


@pytest.mark.needs(Feature.STATE_IDS)
@in_dialects(MESSAGES)
@pytest.mark.parametrize("stream", [False, True])
def test_a_container_is_found_again(serve, llms, records, stream):
    client = serve()
    llms["b"].extra = {"container": {"id": "container_1"}}
    records.line("outcome", client.ask(fresh("All about bananas"), stream=stream))
    assert client.ask(fresh("All about apples"), container="container_1").instance == "b"

"""The paths that ask for no completion, among APISIX's consumers and limits."""

import pytest

from t.behaviour.client import Client, image_data
from t.behaviour.dialects import MESSAGES, RESPONSES
from t.polling import eventually

COUNT = "/v1/messages/count_tokens"


@pytest.mark.parametrize("path", ["/v1/feedback", COUNT, "/v1/responses/resp_1/cancel"])
def test_limits_come_first(serve, block, path):
    client = serve(block(), **{"limit-count": {"count": 2, "time_window": 600}})
    statuses = [client.post({"messages": []}, path).status for _ in range(3)]
    assert [status == 503 for status in statuses] == [False, False, True]


def test_a_wrong_method_is_told_the_right_one(serve, block):
    client = serve(block())
    for path in ("/v1/feedback", COUNT):
        answer = client.get(path)
        assert (answer.status, answer.headers["Allow"]) == (405, "POST")


def test_tokens_are_counted_without_the_runner(node, serve, block, llms):
    client = serve(block(each={name: {"provider": "anthropic"} for name in ("b", "fb")}))
    body = MESSAGES.body([MESSAGES.user("Hello there. " * 200, MESSAGES.image(image_data(10**6)))])
    node.runner.process.kill()
    try:
        assert 500 < client.post(body, COUNT).json["input_tokens"] < 2000
        assert client.get("/v1/models/auto").json["id"] == "auto"
        assert client.get("/v1/responses/resp_1").status == 503
    finally:
        node.runner.start()
    assert not any(llm.calls for llm in llms.values())


def test_a_response_belongs_to_the_consumer_who_made_it(node, serve, block, llms, name):
    own, other = ({"apikey": f"{name}_{each}"} for each in ("own", "other"))
    for user in (own["apikey"], other["apikey"]):
        node.put("consumers", {"username": user, "plugins": {"key-auth": {"key": user}}})
    budget = {"limit": 10**6, "time_window": 600}
    client = Client(serve(block(), **{"key-auth": {}, "ai-rate-limiting": budget}).url, RESPONSES)
    eventually(lambda: all(client.get("/v1/models", other).status == 200 for _ in range(8)))
    made = client.ask(headers=own).response_id
    path = f"/v1/responses/{made}"
    eventually(lambda: client.get(path, own).instance == "b", "the outcome to arrive")
    calls = llms["b"].calls
    answers = client.get(path, other), client.delete(path, other), client.get(path)
    assert [answer.status for answer in answers] == [404, 404, 401]
    item = {"type": "item_reference", "id": made.replace("resp_", "msg_")}
    answers = client.ask(previous_response_id=made, headers=other), client.ask(item, headers=other)
    assert [answer.status for answer in answers] == [404, 404]
    assert llms["b"].calls == calls
    assert client.ask(previous_response_id=made, headers=own).reason == "previous_response"
    assert "failed to get token usage" not in node.error_log.read_text()


def test_a_stored_response_whose_instance_is_down_gives_a_502(serve, block, llms):
    client = Client(serve(block()).url, RESPONSES)
    path = f"/v1/responses/{client.ask().response_id}"
    eventually(lambda: client.get(path).status == 200, "the outcome to arrive")
    llms["b"].fault = "reset"
    assert client.get(path).json["error"]["code"] == "instance_unreachable"

"""A private request's text stays out of all that APISIX logs."""

import pytest

from t.behaviour.client import Client
from t.behaviour.dialects import MESSAGES
from t.mocks.llm import PREAMBLE
from t.polling import eventually

RULE = {"name": "r", "when": {"text": r"CASE-\d+"}, "only": ["a", "b"], "private": True}


@pytest.fixture(params=["route", "global rule"])
def logged(request, node, serve, block, name):
    """Serves a route that logs all it can. Returns a client and a function for the first lines."""
    file = node.folder / f"{name}.log"
    file.touch()
    file.chmod(0o666)
    logger = {"path": str(file), "include_req_body": True, "include_resp_body": True}
    logger["match"] = [[["route_id", "==", name], ["request_method", "==", "POST"]]]

    def lines(count):
        eventually(lambda: file.read_text().count("\n") >= count, "the logger's lines")
        return file.read_text() + node.error_log.read_text()

    def start(each=None, **plugins):
        if request.param == "route":
            plugins["file-logger"] = logger
        else:
            node.put("global_rules/log", {"plugins": {"file-logger": logger}})
        logging = {"payloads": True, "summaries": True}
        return serve(block({"rules": [RULE]}, each, logging=logging), **plugins), lines

    yield start
    node.admin("DELETE", "global_rules/log")


def test_only_private_bodies_are_left_out(logged, llms):
    client, lines = logged()
    llms["b"].pieces = ["OPEN-ANSWER"]
    assert client.ask("OPEN-QUESTION").status == 200
    assert all(mark in lines(1) for mark in ("OPEN-QUESTION", "OPEN-ANSWER"))
    llms["a"].pieces = ["On CASE-1"]
    for text, stream in [("CASE-1", False), ("CASE-1", True), ("CASE-1" + " word" * 50_000, False)]:
        assert "CASE-1" in client.ask(text, stream=stream).text
        assert "CASE-1" in llms["a"].last
    assert "CASE-1" not in lines(4)


def test_errors_and_refusals_leave_nothing_either(logged, llms):
    each = {name: {"provider": "anthropic"} for name in "ab"}
    client, lines = logged(each, **{"limit-count": {"count": 30, "time_window": 600}})
    client = Client(client.url, MESSAGES)
    error = MESSAGES.error_event.replace(b"no capacity", b"CASE-2")
    llms["a"].script = [PREAMBLE, MESSAGES.thought, 0.05, error]
    assert "CASE-2" in client.ask("CASE-2", stream=True).text
    for llm in (llms["a"], llms["b"]):
        llm.status, llm.error = 500, {"error": {"message": "CASE-2"}}
    assert "CASE-2" in client.ask("CASE-2").text
    assert client.post(b'{"messages": "CASE-2').status == 400
    body = MESSAGES.body([MESSAGES.user("CASE-2")])
    assert client.post(body, "/v1/messages/count_tokens").status == 200
    assert [client.ask("CASE-2").status for _ in range(30)][-1] == 503
    assert client.post(body, "/v1/messages/count_tokens").status == 503
    assert "CASE-2" not in lines(35)


@pytest.mark.parametrize("logged", ["route"], indirect=True)
def test_nor_does_a_request_that_an_earlier_plugin_stops(logged):
    client, lines = logged(**{"ai-prompt-guard": {"deny_patterns": ["frog"]}})
    assert client.ask("CASE-4 on a frog").status == 400
    assert "CASE-4" not in lines(1)


def test_without_the_runner_every_request_may_be_private(node, logged):
    client, lines = logged()
    node.runner.process.kill()
    try:
        answer = client.ask("CASE-3")
    finally:
        node.runner.start()
    assert (answer.instance, answer.headers["X-AI-System-One-Rules"]) == ("a", "r")
    assert "CASE-3" not in lines(1)

"""Envoy without its service: from the start of a request, and from the middle of a response."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from apisix_system_one.runtime.settings import Settings
from t.behaviour.dialects import RESPONSES
from t.mocks.llm import PREAMBLE, REST
from t.polling import eventually

FORGED = {"x-llm-route": "a", "x-llm-protocol": "openai-responses", "x-llm-retry": "1"}
FORGED |= {"x-llm-tail": "/other", "x-llm-bodiless": "1", "x-llm-judged": "1"}
FAULTS = pytest.mark.parametrize("fault", ["kill_router", "freeze_router"])


@FAULTS
def test_the_fallback_gets_its_own_model_and_key_whatever_the_client_sends(
    serve, gateway, llms, fault
):
    client = serve({"timeout": 300})
    getattr(gateway, fault)()
    answer = client.ask(headers=FORGED | {"Authorization": "Bearer CLIENT", "Cookie": "CLIENT"})
    assert (answer.instance, answer.picked, llms["a"].calls) == ("fb", "fb", 0)
    received = llms["fb"].last
    assert (received.path, received.json["model"]) == ("/v1/chat/completions", "model-fb")
    assert received.headers.getall("Authorization") == ["Bearer key-of-fb"]
    assert received.headers["Content-Length"] == str(len(received.body))
    assert "CLIENT" not in received


def test_with_the_service_those_headers_pick_nothing_either(serve, system_one):
    system_one.probabilities = {"b": 1}
    assert serve().ask(headers=FORGED).instance == "b"


def test_what_needs_no_router_is_still_answered(serve, gateway, llms):
    client = serve({"pinning": True, "feedback": True}, max_req_body_size=1000)
    gateway.kill_router()
    assert client.models() == ["auto", "a", "b", "fb"]
    answers = [
        client.post(b"[]"),
        client.post(iter([b"{}", b" " * 1000])),
        client.post({"model": "auto"}, "/v1/messages"),
        client.post({"good": True}, "/v1/feedback"),
        client.post({"model": "auto"}, "/v1/messages/count_tokens"),
        client.get("/v1/responses/resp_1"),
        client.post(b"[" * 200 + b"]" * 200),
    ]
    assert [(each.status, each.json["error"]["code"]) for each in answers] == [
        (400, "invalid_json"),
        (413, "request_too_large"),
        (400, "no_capable_instance"),
        *[(503, "runner_unavailable")] * 3,
        (400, "request_too_complex"),
    ]
    assert client.get("/v1/models/b").json["id"] == "b"
    assert [llm.calls for llm in llms.values()] == [0, 0, 0]


def test_sealed_blocks_are_left_out_when_nobody_knows_their_holder(serve, gateway, llms):
    client = serve()
    client.dialect = RESPONSES
    gateway.kill_router()
    reasoning = {"type": "reasoning", "summary": [], "encrypted_content": "sealed-by-b"}
    assert client.ask("Why?", reasoning, "And then?").instance == "fb"
    assert ("sealed-by-b" in llms["fb"].last, "And then?" in llms["fb"].last) == (False, True)


@FAULTS
def test_a_held_preamble_outlives_the_service(serve, gateway, llms, fault):
    client = serve({"timeout": 2000})
    llms["a"].script = [PREAMBLE, 1, REST]
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(client.ask, stream=True)
        eventually(lambda: llms["a"].calls, "the attempt")
        getattr(gateway, fault)()
        answer = asked.result()
    assert (answer.instance, answer.broken, answer.text.count("[DONE]")) == ("a", False, 1)


def numbered_stream(client, llm, between, **fields):
    """The numbers that arrive, if `between` happens after the first token."""
    llm.hold, llm.pieces = True, [f"<{number}>" for number in range(3000)]
    answer = client.begin(stream=True, **fields).read_until("<0>")
    between()
    llm.hold = False
    assert not answer.read_until().broken
    return [int(part.partition(">")[0]) for part in answer.text.split("<")[1:3001]]


@FAULTS
def test_a_stream_that_the_service_reads_outlives_it(serve, gateway, llms, tmp_path, fault):
    client = serve({"timeout": 1000}, settings=Settings(decision_log=tmp_path / "log.jsonl"))
    eventually(lambda: client.ask().instance == "a", "a ranked answer")
    assert numbered_stream(client, llms["a"], getattr(gateway, fault)) == list(range(3000))


def test_nor_are_chunks_lost_that_it_dies_with(serve, gateway, llms, tmp_path):
    client = serve({"timeout": 60_000}, settings=Settings(decision_log=tmp_path / "log.jsonl"))

    def die_with_chunks_unanswered():
        gateway.freeze_router()
        llms["a"].hold = False
        sent = "cluster.attempt.upstream_rq_active: 0"
        eventually(lambda: sent in gateway.admin("/stats").text, "the stream to reach Envoy")
        gateway.kill_router()

    assert numbered_stream(client, llms["a"], die_with_chunks_unanswered) == list(range(3000))


@pytest.mark.parametrize("protocol", ["chat", "responses"])
def test_by_default_a_stream_does_not_wait_for_the_service(serve, gateway, llms, protocol):
    """Were it asked, the frozen service would hold the stream for a minute."""
    client = serve({"timeout": 60_000})
    if protocol == "responses":
        client.dialect = RESPONSES

    def freeze():
        closed = "cluster.ext_proc.upstream_rq_active: 0"
        eventually(lambda: closed in gateway.admin("/stats").text, "the service to let go")
        gateway.freeze_router()

    assert numbered_stream(client, llms["a"], freeze, store=False) == list(range(3000))


def test_nothing_is_lost_when_the_service_lets_go_of_a_fast_stream(serve, llms):
    client = serve()
    client.dialect = RESPONSES
    llms["a"].pieces = [f"<{number}>" for number in range(1000)]
    for _ in range(20):
        text = client.ask(stream=True, store=False).text
        assert (text.count("event: response.output_text.delta"), text[-2:]) == (1000, "\n\n")
        assert "response.completed" in text

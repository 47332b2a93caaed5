"""The service behind a configuration that only matches on x-llm-route: the example's."""

import json
import re
from pathlib import Path

import pytest
import yaml

from t.behaviour.dialects import CHAT, RESPONSES
from t.polling import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "envoy" / "hand-written.yaml"
FORGED = {"x-llm-route": "code"}
TASK = "Find out why the nightly build fails, and repair the build script."


@pytest.fixture
def plain(serve, gateway, system_one, llms):
    """Returns a client. Without `guarded`, only the service removes a client's header."""

    def plain(options=None, *, guarded=False, fails_closed=False, **modes):
        names = ["general", "code", "other"]
        client = serve({"fallback": "general", **(options or {})}, names=names)
        system_one.probabilities = {"code": 1}
        ports = {"9080": gateway.port, "9002": gateway.service_port}
        ports |= {"8000": llms["general"].port, "8001": llms["code"].port}
        text = re.sub(r"(?<=port_value: )\d+", lambda n: str(ports[n[0]]), EXAMPLE.read_text())
        config = yaml.safe_load(text)
        [listener] = config["static_resources"]["listeners"]
        manager = listener["filter_chains"][0]["filters"][0]["typed_config"]
        if not guarded:
            del manager["early_header_mutation_extensions"]
        processor = manager["http_filters"][0]["typed_config"]
        processor["message_timeout"] = "20s"
        processor["processing_mode"] |= modes
        if fails_closed:
            processor["failure_mode_allow"] = False
            promise = {"key": "x-llm-fails-closed", "value": "true"}
            processor["grpc_service"]["initial_metadata"] = [promise]
        gateway.run_envoy(config)
        return client

    return plain


def test_the_header_names_the_pick_and_the_body_is_shaped_for_it(plain, llms):
    answer = plain().ask("Warum hängt meine Schleife?")
    assert (answer.instance, answer.picked, answer.reason) == ("code", "code", "ranked")
    received = llms["code"].last
    assert received.headers.getall("x-llm-route") == ["code"]
    assert received.json["model"] == "model-code"
    assert received.headers["Content-Length"] == str(len(received.body))


def test_5_mb_in_chunks_arrive_with_their_true_length(plain, llms):
    body = CHAT.body([CHAT.user(TASK)]) | {"padding": "x" * 5_000_000}
    data = json.dumps(body).encode()
    answer = plain().post(data[at : at + 50_000] for at in range(0, len(data), 50_000))
    assert answer.instance == "code"
    received = llms["code"].last
    arrived_whole = received.json == body | {"model": "model-code"}
    assert arrived_whole
    assert received.headers["Content-Length"] == str(len(received.body))


def test_bad_bodies_and_the_model_list_are_answered_by_the_service(plain, llms):
    client = plain()
    for body in (b"", iter([]), b"[]", b"{"):
        answer = client.post(body, headers=FORGED)
        assert (answer.status, answer.json["error"]["code"]) == (400, "invalid_json")
    assert client.models() == ["auto"]
    assert llms["code"].calls + llms["general"].calls == 0


def test_a_clients_header_is_removed_whatever_the_ranker_does(plain, system_one, llms):
    client = plain()
    system_one.probabilities = {"general": 1}
    assert client.ask(headers=FORGED).instance == "general"
    system_one.status = 500
    assert client.ask(headers=FORGED).instance == "general"
    assert client.post(b"as it is", "/elsewhere", FORGED).instance == "general"
    assert llms["general"].last.body == b"as it is"
    assert "x-llm-route" not in llms["general"].last.headers


def test_the_example_removes_it_with_the_service_dead_too(plain, gateway):
    client = plain(guarded=True)
    gateway.kill_router()
    assert client.ask(headers=FORGED).instance == "general"


def test_a_responses_header_says_who_answered(plain, system_one, llms):
    client = plain({"cache_ttl": 0})
    system_one.probabilities = {"other": 1}
    assert client.ask(TASK).picked == "general"
    assert client.ask(TASK, *CHAT.tool_round("call_1", "ok")).reason == "sticky"
    picks = [each.headers["x-llm-route"] for each in llms["general"].requests]
    assert picks == ["other", "general"]


@pytest.mark.parametrize("mode", ["NONE", "STREAMED"])
def test_streams_pass_as_they_come_and_their_ids_are_learnt(plain, system_one, llms, mode):
    client = plain(response_body_mode=mode)
    client.dialect, llms["code"].hold = RESPONSES, True
    first = client.begin(stream=True).read_until('"answer"')
    llms["code"].hold = False
    assert "response.completed" in first.read_until().text
    system_one.probabilities = {"general": 1}
    assert client.ask(previous_response_id=first.response_id).instance == "code"


RULE = {"name": "r", "when": {"variable": "http_x_class", "equals": "secret"}, "only": ["general"]}


@pytest.mark.parametrize("options", [{"rules": [RULE]}, {"pinning": "strict"}], ids=["only", "pin"])
def test_a_restriction_is_refused_until_the_configuration_fails_closed(plain, llms, options):
    answer = plain(options).ask(headers={"x-llm-fails-closed": "true"})
    assert (answer.status, "x-llm-fails-closed" in answer.json["error"]["message"]) == (500, True)
    assert llms["code"].calls + llms["general"].calls == 0


def test_then_it_holds(plain, gateway, llms):
    client = plain({"rules": [RULE]}, fails_closed=True)
    assert client.ask().instance == "code"
    assert client.ask(headers={"X-Class": "secret"}).instance == "general"
    gateway.kill_router()
    assert client.ask(headers={"X-Class": "secret"}).status == 500
    assert (llms["code"].calls, llms["general"].calls) == (1, 1)


def test_the_rest_of_the_api_is_served(plain, llms):
    client = plain()
    client.dialect = RESPONSES
    path = f"/v1/responses/{client.ask().response_id}"
    eventually(lambda: client.get(path).instance == "code", "the outcome to arrive")
    assert client.get("/v1/responses/resp_unknown").status == 404
    assert client.get("/v1/models/auto").json["id"] == "auto"
    counted = client.post(CHAT.body([CHAT.user(TASK)]), "/v1/messages/count_tokens")
    assert counted.json["input_tokens"] > 10
    assert llms["general"].calls == 0


def test_an_instance_rests_after_a_429(plain, llms):
    client = plain()
    llms["code"].status, llms["code"].headers = 429, {"Retry-After": "120"}
    assert [client.ask().status for _ in range(2)] == [429, 200]


@pytest.mark.parametrize(
    ("field", "mode"),
    [
        ("request_body_mode", "NONE"),
        ("request_body_mode", "STREAMED"),
        ("request_body_mode", "BUFFERED_PARTIAL"),
        ("request_body_mode", "FULL_DUPLEX_STREAMED"),
        ("response_body_mode", "BUFFERED"),
        ("request_header_mode", "SKIP"),
    ],
)
def test_another_mode_is_reported_to_the_client_and_in_the_log(plain, gateway, field, mode):
    answer = plain(**{field: mode, "request_trailer_mode": "SEND"}).ask(headers=FORGED)
    assert answer.status == 500
    assert field in answer.json["error"]["message"]
    assert f"misconfigured: {field}" in gateway.logs()

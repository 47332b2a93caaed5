"""What stock APISIX does for an instance must hold, though the overlay makes the attempts."""

import json

import pytest
import requests

from t.behaviour.dialects import CHAT
from t.mocks.llm import PREAMBLE, REST

HELLO = [{"role": "user", "content": [{"text": "Hello."}]}]
LIMITS = [{"max_stream_duration_ms": 1000}, {"max_response_bytes": 20_000}]


@pytest.fixture
def post(node, name, client_of):
    def post(block, path, body):
        node.put(f"routes/{name}", {"uri": f"/{name}/*", "plugins": {"ai-proxy-multi": block}})
        return requests.post(client_of(node).url + path, json=body)

    return post


def bedrock(llm, **override):
    return {
        "provider": "bedrock",
        "provider_conf": {"region": "us-east-1"},
        "auth": {"aws": {"access_key_id": "KEY", "secret_access_key": "secret"}},
        "override": {"endpoint": llm.url, **override},
    }


def test_embeddings_are_converted_for_vertex(post, block, llms):
    vertex = {"provider": "vertex-ai", "provider_conf": {"region": "r", "project_id": "p"}}
    llms["fb"].whole = json.dumps({"predictions": [{"embeddings": {"values": [0.5]}}]}).encode()
    answer = post(block(each={"fb": vertex}), "/v1/embeddings", {"input": "Hello."})
    assert llms["fb"].last.json["instances"] == [{"content": "Hello."}]
    assert answer.json()["data"][0]["embedding"] == [0.5]


def test_bedrock_attempts_are_signed_and_keep_their_options_apart(post, block, llms):
    each = {"a": bedrock(llms["a"], llm_options={"max_tokens": 7}), "fb": bedrock(llms["fb"])}
    llms["a"].status, llms["fb"].whole = 503, b'{"output": {}}'
    body = {"messages": HELLO, "inferenceConfig": {"maxTokens": 500}}
    assert post(block(each=each), "/model/m/converse", body).ok
    sent = [llms[name].last for name in ("a", "fb")]
    assert [each.json["inferenceConfig"]["maxTokens"] for each in sent] == [7, 500]
    assert all("AWS4-HMAC-SHA256 Credential=KEY/" in each for each in sent)


def test_a_field_that_an_option_cannot_be_written_into_is_the_requests_fault(post, block, llms):
    each = {"fb": bedrock(llms["fb"], llm_options={"max_tokens": 7})}
    body = {"messages": HELLO, "inferenceConfig": 3}
    assert post(block(each=each), "/model/m/converse", body).status_code == 400


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("end", [b"\n\n", b""], ids=["comments", "one endless line"])
def test_a_streams_limits_hold_before_its_output(serve, block, llms, limit, end):
    llms["b"].script = [PREAMBLE, *[b":" * 1000 + end, 0.05] * 100, b"\n\n", REST]
    assert serve(block(**limit)).ask(stream=True).picked == "a"


@pytest.mark.parametrize("limit", LIMITS)
def test_a_streams_limits_hold_inside_a_line(serve, block, llms, limit):
    llms["b"].script = [PREAMBLE, CHAT.thought, *[b":" * 1000, 0.05] * 100, b"\n\n", REST]
    answer = serve(block(**limit)).ask(stream=True)
    assert (answer.picked, "Hmm" in answer.text, len(answer.text) < 50_000) == ("b", True, True)

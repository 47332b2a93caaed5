"""Real Envoy on a rendered bootstrap: bodies, attempts, limits and its own answers."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from apisix_system_one.runtime.settings import Settings
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT, RESPONSES
from t.behaviour.records import Records
from t.behaviour.routes import CHECKS
from t.polling import eventually
from t.processes import free_port

QUESTION = {"model": "auto", "messages": [{"role": "user", "content": "Why is the sea salty?"}]}


def test_5_mb_in_chunks_reach_each_attempt_with_their_true_length(serve, llms):
    llms["a"].status = 503
    body = QUESTION | {"padding": 'é"\\' * 1_000_000}
    data = json.dumps(body, ensure_ascii=False).encode()
    answer = serve().post(data[at : at + 50_000] for at in range(0, len(data), 50_000))
    assert answer.instance == "b"
    for name in "ab":
        received = llms[name].last
        arrived_whole = received.json == body | {"model": f"model-{name}"}
        assert arrived_whole
        assert received.headers["Content-Length"] == str(len(received.body))
        assert "Transfer-Encoding" not in received.headers


@pytest.mark.parametrize("body", [b"", "chunked"])
def test_an_empty_body_gets_a_400(serve, llms, body):
    answer = serve().post(body and iter([]))
    assert (answer.status, answer.json["error"]["code"]) == (400, "invalid_json")
    assert llms["fb"].calls == 0


def test_a_compressed_body_is_refused_by_name(serve):
    data = gzip.compress(json.dumps(QUESTION).encode())
    answer = serve().post(data, headers={"Content-Encoding": "gzip"})
    assert answer.status == 415
    assert "Content-Encoding" in answer.json["error"]["message"]


def test_a_body_with_trailers_is_routed(serve, gateway, llms):
    serve()
    data = json.dumps(QUESTION).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
    with socket.create_connection(("127.0.0.1", gateway.port), timeout=20) as connection:
        connection.sendall(head + b"%x\r\n%s\r\n0\r\nX-Sum: 1\r\n\r\n" % (len(data), data))
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert llms["a"].calls == 1


def test_the_largest_body_may_grow_and_be_retried_and_get_a_larger_answer(serve, llms):
    data = json.dumps(QUESTION).encode().ljust(2000)
    llms["a"].status, llms["b"].pieces = 503, ["answer from b", "x" * 1_000_000]
    client = serve(each={"b": {"options": {"model": "m" * 3000}}}, max_req_body_size=2000)
    answer = client.post(data)
    assert (answer.status, len(answer.body) > 1_000_000, answer.broken) == (200, True, False)
    for too_large in (data + b" ", iter([data, b" "]), iter([data] * 50)):
        assert client.post(too_large).json["error"]["code"] == "request_too_large"


def test_an_instance_gets_its_own_headers_and_none_of_envoys(serve, llms):
    key = "100% %REQ(cookie)% $1 \\1"
    auth = {"header": {"X-Key": key}, "query": {"key": f"{key}&x=é"}}
    steering = {"x-envoy-upstream-rq-timeout-ms": "1", "X-Forwarded-For": "10.0.0.1"}
    llms["a"].delay = 0.05
    client = serve(each={"a": {"auth": auth}})
    answer = client.post(QUESTION, "/v1/chat/completions?key=theirs", steering)
    assert answer.instance == "a"
    received = llms["a"].last
    assert (received.headers["X-Key"], received.query) == (key, auth["query"])
    assert received.headers["Host"] == f"127.0.0.1:{llms['a'].port}"
    assert sorted(name.lower() for name in received.headers) == [
        *("accept", "content-length", "content-type", "host", "user-agent", "x-key")
    ]


def test_an_instance_cannot_steer_the_walk_or_show_the_operators_account(serve, llms):
    llms["a"].headers = {"x-llm-retry": "1", "x-llm-route": "b", "openai-organization": "ours"}
    llms["a"].headers |= {"x-llm-fault": "502", "x-llm-cause": "late"}
    answer = serve({"debugging": False}).ask()
    assert (answer.instance, llms["b"].calls) == ("a", 0)
    assert [name for name in answer.headers if name.startswith(("x-", "openai"))] == []


def test_the_paths_below_responses_keep_the_instances_query(serve, llms):
    client = serve(each={"a": {"auth": {"query": {"key": "1&\\2"}}}})
    client.dialect = RESPONSES
    path = f"/v1/responses/{client.ask().response_id}/input_items"
    query = "?key=theirs&include[]=a+b%26key%3Dtheirs"
    eventually(lambda: client.get(path + query).instance == "a", "the outcome to arrive")
    received = llms["a"].last
    assert (received.path, received.query) == (
        path,
        {"key": "1&\\2", "include[]": "a b&key=theirs"},
    )
    assert client.post({"input": "Why is the sea salty?"}, "/v1/responses/compact").instance == "a"
    assert (llms["a"].last.path, llms["a"].last.query) == (
        "/v1/responses/compact",
        {"key": "1&\\2"},
    )


@pytest.mark.parametrize("stream", [False, True])
def test_an_items_id_is_learnt_without_a_decision_log(serve, system_one, stream):
    client = serve()
    client.dialect = RESPONSES
    item = client.ask(stream=stream).response_id.replace("resp_", "msg_")
    system_one.probabilities = {"b": 1}
    reference = {"type": "item_reference", "id": item}
    assert client.ask(reference, "Now explain how bananas are shipped.").instance == "a"


def test_an_answer_that_is_too_long_to_judge_arrives_whole(serve, llms):
    llms["a"].whole = json.dumps({"numbers": list(range(2_000_000))}).encode()
    arrived_whole = serve(max_req_body_size=2000).ask().body == llms["a"].whole
    assert arrived_whole


def test_a_compressed_answer_passes_unread(serve, llms):
    events = b"data: [DONE]\n\n"  # no answer, if it were read
    llms["a"].script, llms["a"].headers = [gzip.compress(events)], {"Content-Encoding": "gzip"}
    client = serve()
    client.dialect = RESPONSES
    assert [client.ask(stream=True).body for _ in range(7)] == [events] * 7


def test_many_requests_are_retried_at_once(serve, llms):
    """Envoy's own limit is three retries at a time."""
    llms["a"].status = 503
    client = serve()
    llms["b"].delay = 0.3
    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(lambda _: client.ask().instance, range(20))) == {"b"}


def test_a_failed_attempt_is_logged_with_its_instance(serve, gateway, llms):
    llms["a"].stop()
    serve().ask()
    eventually(lambda: "instance a failed: 502" in gateway.logs(), "the line")


def test_max_stream_duration_ends_streams_only(serve, llms):
    client = serve(max_stream_duration_ms=400)
    llms["a"].hold = True
    assert client.ask(stream=True).broken
    llms["a"].delay = 0.6
    assert client.ask().instance == "a"


def test_the_last_real_answer_is_not_lost_to_an_unhealthy_instance(serve, llms):
    llms["a"].status = 429
    llms["b"].health_status = llms["fb"].health_status = 503
    answer = serve(each={"b": {"checks": CHECKS}, "fb": {"checks": CHECKS}}).ask()
    assert (answer.status, answer.instance) == (429, "a")


def test_a_check_may_probe_another_port_and_ignores_a_status_that_it_does_not_list(serve, llms):
    llms["probe"].stop()
    llms["b"].health_status = 401
    elsewhere = {"active": {"type": "tcp", "port": llms["probe"].port}}
    assert serve(each={"a": {"checks": elsewhere}, "b": {"checks": CHECKS}}).ask().instance == "b"


def test_other_requests_are_answered_in_json(serve, system_one):
    client = serve()
    form = {"Origin": "https://site.example", "Content-Type": "text/plain"}
    answers = [
        client.post(QUESTION, "/instance/0/openai-chat"),
        client.get("/v1/chat/completions"),
        client.post(QUESTION, headers=form),
    ]
    assert [(each.status, each.json["error"]["code"]) for each in answers] == [
        (404, "not_found"),
        (405, "method_not_allowed"),
        (415, "unsupported_media_type"),
    ]
    assert system_one.calls == 0


def test_a_service_on_another_route_cannot_widen_a_tier(serve, gateway, llms):
    free = {"free": {"instances": ["b", "fb"]}}
    client = serve({"tier_variable": "http_x_tier", "default_tier": "free", "tiers": free})
    route = json.loads(gateway.file.read_text())
    route["plugins"]["ai-proxy-multi"]["system_one_opts"]["tiers"]["free"]["instances"] += ["a"]
    gateway.file.write_text(json.dumps(route))
    gateway.reload_service(route["id"])
    assert (client.ask().instance, llms["a"].calls) == ("b", 0)
    assert "render it again" in gateway.logs()


def test_a_break_in_a_stream_that_nobody_reads_is_counted(gateway, block, llms):
    settings = Settings(metrics_listen=("127.0.0.1", free_port()))
    client = Client(gateway.serve(block(), route_id="unread", settings=settings), CHAT)
    llms["a"].fault = "garble"
    assert client.ask(stream=True).broken
    metric = Records(settings, "unread").metric
    eventually(lambda: metric("attempts_total", llm_instance="a", status="502") == 1)

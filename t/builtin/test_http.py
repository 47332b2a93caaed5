"""The built-in gateway's HTTP: its own errors, limits, and odd clients and instances."""

import gzip
import json
import socket
import threading
import uuid
from contextlib import contextmanager

import pytest

from apisix_system_one.runtime.settings import Settings
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.polling import eventually

BODY = json.dumps(CHAT.body([CHAT.user("Why is the sea salty?")])).encode()
EVENT = b'data: {"choices":[{"delta":{"content":"first"}}]}\n\n'
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"


@pytest.fixture
def gateway(use_gateway):
    return use_gateway("builtin")


@pytest.fixture
def serve(gateway, block):
    def serve(settings=None, **fields):
        conf = block(**fields)["ai-proxy-multi"]
        return Client(gateway.serve(conf, route_id=uuid.uuid4().hex, settings=settings), CHAT)

    yield serve
    assert "Traceback" not in gateway.logs()


@contextmanager
def connection(gateway, head):
    with socket.create_connection(("127.0.0.1", gateway.port), timeout=20) as opened:
        opened.sendall(f"POST {CHAT.path} HTTP/1.1\r\nHost: x\r\n{head}\r\n\r\n".encode("latin-1"))
        yield opened


@contextmanager
def raw_instance(reply):
    """An instance that writes these bytes and closes at once; yields the fields that name it."""

    def answer():
        with listener.accept()[0] as accepted:
            received = b""
            while not received.endswith(b"}"):
                received += accepted.recv(65536)
            accepted.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield {"override": {"endpoint": f"http://127.0.0.1:{listener.getsockname()[1]}"}}


def test_its_errors_have_openais_shape(serve):
    client = serve(max_req_body_size=1000)
    form = {"Origin": "https://site.test", "Content-Type": "text/plain"}
    answers = {
        404: client.post(BODY, "/v1/embeddings"),
        405: client.get(CHAT.path),
        400: client.post(b"{"),
        413: client.post(b" " * 2000),
        415: client.post(BODY, headers=form),
    }
    for status, answer in answers.items():
        assert answer.status == status
        assert answer.json["error"].keys() == {"message", "type", "param", "code"}


def test_curls_default_content_type_is_taken_for_json(serve, llms):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert serve().post(BODY, headers=form).instance == "a"
    assert llms["a"].last.headers["Content-Type"] == "application/json"


def test_a_413_comes_before_the_body_is_sent(serve, gateway):
    serve()
    with connection(gateway, f"Content-Length: {10**10}\r\nExpect: 100-continue") as opened:
        assert opened.recv(1000).startswith(b"HTTP/1.1 413")


def test_a_client_that_expects_100_continue_gets_it(serve, gateway):
    serve()
    with connection(gateway, f"Content-Length: {len(BODY)}\r\nExpect: 100-continue") as opened:
        assert opened.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        opened.sendall(BODY)
        assert opened.recv(1000).startswith(b"HTTP/1.1 200")


def test_a_compressed_body_counts_at_its_full_size(serve):
    client, zipped = serve(max_req_body_size=100_000), {"Content-Encoding": "gzip"}
    assert client.post(gzip.compress(BODY), headers=zipped).instance == "a"
    assert client.post(gzip.compress(BODY + b" " * 10**7), headers=zipped).status == 413
    assert client.post(BODY, headers=zipped).status == 400


def test_a_malformed_request_is_not_quoted_in_the_log(serve, gateway):
    client = serve()
    with connection(gateway, "Authorization: Bearer CLIENT-MARK\x01") as opened:
        assert b" 400 " in opened.recv(1000)
    assert client.ask(headers={"User-Agent": "caf\xe9"}).instance == "a"
    assert "CLIENT-MARK" not in gateway.logs()


def test_a_client_that_leaves_before_any_answer_ends_the_call(serve, gateway, llms):
    serve()
    llms["a"].fault = "hang"
    with connection(gateway, f"Content-Length: {len(BODY)}") as opened:
        opened.sendall(BODY)
        eventually(lambda: llms["a"].calls, "the call")
    eventually(lambda: llms["a"].abandoned, "the call to end")
    assert llms["b"].calls == 0


def test_a_redirect_is_not_followed_with_the_key(serve, llms):
    llms["a"].status, llms["a"].headers = 307, {"Location": llms["b"].url + CHAT.path}
    assert (serve().ask().status, llms["b"].calls) == (307, 0)


@pytest.mark.parametrize(
    "rest",
    [
        b"Connection: close\r\n\r\n" + EVENT,
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(EVENT), EVENT),
        b"Content-Length: 9999\r\n\r\n" + EVENT,
    ],
    ids=["until close", "chunked", "by length"],
)
def test_a_stream_cut_at_once_keeps_its_bytes_and_its_break(serve, llms, rest):
    with raw_instance(STREAM_HEAD + rest) as instance:
        answer = serve(a=instance).ask(stream=True)
    assert (answer.body, answer.broken, llms["b"].calls) == (EVENT, True, 0)


def test_a_whole_stream_may_end_by_closing(serve):
    with raw_instance(STREAM_HEAD + b"\r\n" + EVENT + b"data: [DONE]") as instance:
        answer = serve(a=instance).ask(stream=True)
    assert (answer.body, answer.broken) == (EVENT + b"data: [DONE]", False)


@pytest.mark.parametrize(
    "reply",
    [
        STREAM_HEAD + b"Transfer-Encoding: chunked\r\n\r\n",
        b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"half',
        b"SSH-2.0-OpenSSH\r\n\r\n",
    ],
    ids=["no event", "half a body", "not HTTP"],
)
def test_a_failure_that_the_client_has_not_seen_is_retried(serve, reply):
    with raw_instance(reply) as instance:
        assert serve(a=instance).ask(stream=True).instance == "b"


def test_max_response_bytes(serve, llms):
    llms["a"].pieces = ["answer", *["x" * 1000] * 50]
    llms["a"].hold = True
    client = serve(max_response_bytes=5000, fallback_strategy=None)
    assert client.ask().status == 502
    stream = client.begin(stream=True).read_until("answer")
    llms["a"].hold = False
    assert stream.read_until().broken
    assert len(stream.body) <= 5000


def test_max_stream_duration_ms(serve, llms):
    llms["a"].hold = True
    assert serve(max_stream_duration_ms=100).ask(stream=True).broken


def test_usage_that_only_the_log_wants_is_kept_from_the_client(serve, llms, tmp_path):
    serve().ask(stream=True)
    assert "stream_options" not in llms["a"].last.json
    log = tmp_path / "decisions.jsonl"
    client = serve(Settings(decision_log=log))
    unasked = client.ask(stream=True)
    assert "usage" not in unasked.text
    assert unasked.text.endswith("data: [DONE]\n\n")
    eventually(lambda: '"output_tokens":7' in log.read_text(), "usage in the log")
    assert "usage" in client.ask(stream=True, stream_options={"include_usage": True}).text


@pytest.mark.parametrize("zipped", [False, True])
def test_an_answer_that_only_a_lenient_parser_reads_is_passed_on(serve, zipped):
    whole = b'{"choices":[{"logprobs":{"content":[{"logprob":-Infinity}]}}]}'
    body, coding = (gzip.compress(whole), b"gzip") if zipped else (whole, b"identity")
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: %s\r\nContent-Length: %d\r\n\r\n"
    with raw_instance(head % (coding, len(body)) + body) as instance:
        answer = serve(a=instance).ask()
    assert (answer.status, answer.body) == (200, whole)


@pytest.mark.parametrize(
    "reply",
    [
        b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{\n "error": "busy"\n}',
        STREAM_HEAD + b'\r\n{"error": "busy"}',
        STREAM_HEAD + b'\r\nerror: {"code": 500, "message": "busy"}\n\n',
        STREAM_HEAD + b"\r\nevent: error\ndata: busy\n\n",
    ],
    ids=["a whole body", "bare JSON", "an error field", "plain text"],
)
def test_other_ways_to_put_an_error_in_a_200(serve, reply):
    with raw_instance(reply) as instance:
        answer = serve(a=instance, fallback_strategy=None).ask(stream=True)
    assert (answer.status, answer.json["error"]["message"]) == (502, "busy")

"""A 200 that is no answer, a first token that is late, and a stream that stalls or breaks."""

import time

import pytest

from apisix_system_one.gateways.shared.verdict import HOLD_BYTES, HOLD_SECONDS
from t.behaviour.dialects import CHAT, RESPONSES, every_dialect, in_dialects
from t.gateways.base import Feature
from t.mocks.llm import PREAMBLE, REST
from t.polling import eventually

reads_answers = pytest.mark.needs(Feature.READS_ANSWERS)
times_first_token = pytest.mark.needs(Feature.FIRST_TOKEN_TIMEOUT)

KEEP_ALIVE = b": waiting\n\n"
FOREVER = 3600


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}


@reads_answers
@every_dialect
def test_a_stream_without_output_is_retried_unseen(serve, llms, dialect):
    client, error = serve({"cooldown": 0}), dialect.error_event
    scripts = [
        [],
        [KEEP_ALIVE],
        [PREAMBLE],
        [b"data: [DONE]\n\n"],
        [error],
        [KEEP_ALIVE, PREAMBLE, 0.05, error, FOREVER],
        [PREAMBLE, error[:20], 0.05, error[20:]],
        [error.replace(b"\n", b"\r\n")],
        [error.rstrip()],
        [PREAMBLE, b'data: {"cut off'],
    ]
    for script in scripts:
        llms["a"].script = script
        answer = client.ask(stream=True)
        assert (answer.status, answer.instance, answer.picked) == (200, "b", "b"), script
        assert not answer.broken
        assert not any(mark in answer.text for mark in ("model-a", "no capacity", "waiting"))
    assert llms["a"].calls == len(scripts)


@reads_answers
@every_dialect
@pytest.mark.parametrize("stream", [False, True])
def test_a_whole_body_without_an_answer_is_retried(serve, llms, stream):
    client = serve()
    for whole in (b'{"error":{"message":"no capacity"}}', b'\n {"error": "busy"}', b"", b"<html>"):
        llms["a"].whole = whole
        answer = client.ask(stream=stream)
        assert (answer.status, answer.instance) == (200, "b"), whole


@reads_answers
@every_dialect
def test_a_whole_body_that_is_empty_inside_is_no_answer(serve, llms):
    client = serve({"cooldown": 0})
    hollow = [b"{}", b'{"choices":[]}', b'{"id":"x","choices":null}', b'{"choices":[{"index":0}]}']
    for whole in (*hollow, b'{"object":"response","output":[]}', b'{"content":[]}'):
        llms["a"].whole = whole
        answer = client.ask()
        assert (answer.status, answer.instance) == (200, "b"), whole
    answer = serve(fallback_strategy=None).ask()
    assert (answer.status, bool(answer.json["error"]["message"])) == (502, True)


@pytest.mark.parametrize("stream", [False, True])
def test_a_malformed_chunk_ends_the_attempt_at_once(serve, llms, stream):
    llms["a"].fault = "garble"
    answer = serve(timeout=20_000).ask(stream=stream)
    assert answer.seconds < 5
    assert (answer.picked, answer.broken) == (("a", True) if stream else ("b", False))


@every_dialect
@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_speaks_of_errors_is_an_answer(serve, llms, calls, stream):
    llms["a"].pieces = ['{"error": "prompt is too long"}', "\nevent: error\n"]
    llms["a"].extra = {"error": None}
    assert serve().ask(stream=stream).status == 200
    assert calls() == {"a": 1}


@reads_answers
@every_dialect
def test_without_a_retry_the_client_gets_a_502(serve, llms, calls, dialect):
    client = serve(fallback_strategy=None)
    llms["a"].script = [PREAMBLE, dialect.error_event]
    answer = client.ask(stream=True)
    assert (answer.status, answer.json["error"]["message"]) == (502, "no capacity")
    assert answer.headers["Content-Type"].startswith("application/json")
    llms["a"].script = []
    answer = client.ask(stream=True)
    assert (answer.status, bool(answer.json["error"]["message"])) == (502, True)
    llms["a"].whole = b'{"error":{"message":"no capacity"}}'
    answer = client.ask()
    assert (answer.status, answer.json["error"]["message"]) == (502, "no capacity")
    assert calls() == {"a": 3}


@reads_answers
@in_dialects(RESPONSES)
def test_the_requests_own_fault_reaches_the_client_as_it_came(serve, llms, dialect, records):
    event = dialect.error_event.replace(b"server_error", b"context_length_exceeded")
    client = serve(fallback_strategy=None)
    for llm in llms.values():
        llm.script = [PREAMBLE, event]
    answer = client.ask(stream=True)
    assert (answer.status, answer.broken) == (200, False)
    assert answer.body.endswith(event)
    assert answer.text.count("event: response.created") == 1
    outcome = records.line("outcome", answer)
    assert [outcome["status"], *(each["status"] for each in outcome["failed"])] == [400] * 4


@every_dialect
def test_a_thinking_token_is_not_held_and_is_not_retried(serve, llms, calls, dialect):
    llms["a"].script = [PREAMBLE, dialect.thought, FOREVER]
    answer = serve().begin(stream=True).read_until("Hmm")
    assert "model-a" in answer.text
    assert answer.seconds < HOLD_SECONDS / 2
    answer.hang_up()
    assert calls() == {"a": 1}


def test_keep_alives_reach_the_client_of_a_slow_thinker(serve, llms):
    llms["a"].script = [KEEP_ALIVE, 0.2] * 300
    answer = serve().begin(stream=True).read_until("waiting")
    assert answer.picked == "a"
    assert answer.seconds < HOLD_SECONDS + 20
    answer.hang_up()


def test_a_long_preamble_is_not_held(serve, llms):
    llms["a"].script = [b": %s\n\n" % (b"x" * 1020)] * (HOLD_BYTES // 1024 + 1) + [FOREVER]
    answer = serve().begin(stream=True).read_until("xxx")
    assert (answer.picked, answer.seconds < HOLD_SECONDS / 2) == ("a", True)
    answer.hang_up()


@reads_answers
@every_dialect
def test_bad_answers_count_as_failed(serve, llms, dialect, records):
    client = serve()
    llms["a"].script = [PREAMBLE, dialect.error_event]
    outcome = records.line("outcome", client.ask(stream=True))
    assert (outcome["instance"], outcome["status"]) == ("b", 200)
    assert outcome["failed"] == [{"instance": "a", "status": 502}]
    assert str(llms["b"].port) in outcome["response_id"]
    for ending in ([dialect.error_event], []):
        llms["a"].script = [PREAMBLE, dialect.thought, 0.1, *ending]
        answer = client.ask(stream=True)
        assert (answer.status, "Hmm" in answer.text) == (200, True)
        assert ("no capacity" in answer.text) == bool(ending)
        outcome = records.line("outcome", answer)
        assert (outcome["instance"], outcome["status"]) == ("a", 502)


@every_dialect
def test_a_stream_that_breaks_counts_as_failed_unless_the_client_left(
    serve, llms, dialect, records
):
    client = serve(timeout=1500)
    for fault in ("cut", "garble", "stall"):
        llms["a"].hold, llms["a"].fault = True, fault
        answer = client.begin(stream=True).read_until("answer")
        llms["a"].hold = fault == "stall"
        assert answer.read_until().broken
        assert records.line("outcome", answer)["status"] in (502, 504), fault
    llms["a"].script = [PREAMBLE, *[dialect.thought, 0.05] * 200]
    answer = client.begin(stream=True).read_until("Hmm")
    answer.hang_up()
    assert records.line("outcome", answer)["status"] < 500
    assert len(records.lines("outcome")) == 4


@times_first_token
@every_dialect
def test_a_late_first_token_moves_on(serve, llms, records):
    llms["a"].script = [PREAMBLE, *[KEEP_ALIVE, 0.1] * 600]
    answer = serve({"first_token_timeout": 700}, fallback_strategy=None).ask(stream=True)
    assert (answer.instance, "waiting" in answer.text) == ("b", False)
    assert 0.6 < answer.seconds < HOLD_SECONDS
    assert records.line("outcome", answer)["failed"] == [{"instance": "a", "status": 504}]
    eventually(lambda: llms["a"].abandoned, "the instance to be hung up on")


@times_first_token
@pytest.mark.parametrize("fields", [{"fault": "hang"}, {"script": [PREAMBLE, FOREVER]}], ids=repr)
def test_silence_is_late_too_and_the_last_one_gives_a_504(serve, llms, calls, fields):
    client = serve({"first_token_timeout": 300})
    for llm in llms.values():
        vars(llm).update(fields)
    answer = client.ask(stream=True)
    assert (answer.status, answer.json["error"]["code"]) == (504, "instance_timeout")
    assert answer.seconds < HOLD_SECONDS
    assert calls() == {"a": 1, "b": 1, "fb": 1}


@times_first_token
def test_it_limits_neither_later_tokens_nor_a_whole_answer(serve, llms):
    client = serve({"first_token_timeout": 1000})
    llms["a"].script = [PREAMBLE, CHAT.thought, 1.3, REST]
    assert client.ask(stream=True).instance == "a"
    llms["a"].delay = 1.3
    assert client.ask().instance == "a"


@pytest.mark.parametrize("opening", [[], [PREAMBLE, CHAT.thought]], ids=["nothing", "a token"])
def test_a_stalled_connection_is_not_used_again(serve, gateway, llms, opening):
    shared = llms["a"]
    client = serve(each={"b": {"override": {"endpoint": shared.url}}}, timeout=700, max_retries=0)
    late = CHAT.thought.replace(b"Hmm", b"LATE-TEXT")
    shared.script = [*opening, 1.5, late, FOREVER]
    client.ask(stream=True)
    stalled, shared.script = shared.last.peer, None
    answers = [client.ask(), client.ask(stream=True)]
    time.sleep(1)
    answers += [client.ask() for _ in range(6)]
    assert [answer.status for answer in answers] == [200] * 8
    peers = [received.peer for received in shared.requests[1:]]
    assert stalled not in peers
    assert len(set(peers)) < len(peers), "connections that were read to the end are kept"
    assert "LATE-TEXT" not in gateway.logs() + "".join(answer.text for answer in answers)

"""The decision log, outcomes, feedback and metrics."""

from pathlib import Path

import pytest

from apisix_system_one.runtime.settings import Settings
from t.behaviour.dialects import CHAT, every_dialect
from t.gateways.base import Feature
from t.polling import eventually

PROMPT = "Summarise the merger file PROMPT-MARK for the board."


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}


def test_a_decision_is_logged_under_the_id_that_the_client_gets(serve, records, recording):
    answer = serve({"debugging": False}).ask(PROMPT)
    decision = records.line("decision", answer)
    assert decision["v"] == 1
    assert decision["probabilities"] == {"a": 0.5, "b": 0.4, "fb": 0.1, "c": 0}
    assert (decision["plan"], decision["reserves"]) == (["a", "b", "fb"], ["c"])
    assert (decision["reason"], decision["model"]) == ("ranked", "mock-1.0")
    outcome = records.line("outcome", answer)
    assert (outcome["instance"], outcome["status"], outcome["failed"]) == ("a", 200, [])
    assert "PROMPT-MARK" not in recording.decision_log.read_text()
    assert "key-of-a" not in recording.decision_log.read_text()


@pytest.mark.needs(Feature.FAILED_ATTEMPTS)
def test_the_outcome_lists_the_failed_attempts(serve, records, llms):
    llms["a"].status = 429
    llms["b"].stop()
    outcome = records.line("outcome", serve().ask())
    assert outcome["failed"] == [{"instance": "a", "status": 429}, {"instance": "b", "status": 502}]
    assert (outcome["instance"], outcome["status"]) == ("fb", 200)


def test_the_outcome_of_a_request_that_failed(serve, records, llms):
    llms["a"].status = 401
    outcome = records.line("outcome", serve().ask())
    assert (outcome["instance"], outcome["status"]) == ("a", 401)


@every_dialect
@pytest.mark.needs(Feature.USAGE, Feature.RESPONSE_ID)
@pytest.mark.parametrize("stream", [False, True])
def test_the_outcome_has_usage_cost_and_the_responses_id(serve, records, llms, dialect, stream):
    llms["a"].usage = (1000, 50)
    asked = {"stream_options": {"include_usage": True}} if stream and dialect is CHAT else {}
    answer = serve(each={"a": {"price": {"input": 2, "output": 10}}}).ask(stream=stream, **asked)
    outcome = records.line("outcome", answer)
    assert (outcome["input_tokens"], outcome["output_tokens"]) == (1000, 50)
    assert outcome["costs"] == {"a": pytest.approx(0.0025)}
    assert (outcome["stream"], outcome["response_id"]) == (stream, answer.response_id)


@pytest.mark.needs(Feature.UNASKED_USAGE)
def test_a_chat_stream_has_usage_though_its_client_did_not_ask(serve, records, llms):
    llms["a"].usage = (1000, 50)
    outcome = records.line("outcome", serve().ask(stream=True))
    assert (outcome["input_tokens"], outcome["output_tokens"]) == (1000, 50)


@pytest.mark.needs(Feature.FIRST_BYTE)
def test_the_outcome_has_the_time_to_first_byte(serve, records, llms):
    llms["a"].delay, llms["a"].hold = 0.2, True
    client = serve()
    stream = client.begin(stream=True).read_until("answer")
    client.ask()  # keeps the stream open for another 0.2 s
    llms["a"].hold = False
    outcome = records.line("outcome", stream.read_until())
    assert 150 < outcome["first_byte_ms"] < outcome["duration_ms"] - 150


def test_feedback_is_logged(serve, records, system_one, calls):
    client = serve({"feedback": True})
    answer = client.ask()
    assert client.post({"id": answer.decision, "instance": "c"}, "/v1/feedback").status == 202
    assert records.line("feedback", answer)["instance"] == "c"
    for bad in (b"[]", b"{", {"id": answer.decision}, {"id": answer.decision, "instance": "z"}):
        refusal = client.post(bad, "/v1/feedback")
        assert (refusal.status, bool(refusal.json["error"]["message"])) == (400, True)
    assert (system_one.calls, calls()) == (1, {"a": 1})


def test_feedback_is_off_by_default(serve, records, calls):
    client = serve()
    answer = client.ask()
    assert client.post({"id": answer.decision, "good": True}, "/v1/feedback").status == 404
    assert (records.lines("feedback"), calls()) == ([], {"a": 1})


def test_metrics_count_decisions_hits_tokens_and_attempts(serve, records, system_one):
    client = serve()
    client.ask(PROMPT)
    client.ask(PROMPT)
    system_one.status = 500
    client.ask()
    assert records.metric("decisions_total", llm_instance="a", reason="ranked") == 2
    assert records.metric("decisions_total", llm_instance="fb", reason="ranker_error") == 1
    assert records.metric("decision_seconds_count") == 3
    assert records.metric("cache_lookups_total", result="hit") == 1
    assert records.metric("ranker_tokens_total") == system_one.input_tokens
    eventually(lambda: records.metric("attempts_total", status="200") == 3, "three outcomes")


def test_metrics_show_the_breaker(serve, records, system_one):
    client = serve()
    client.ask()
    assert records.metric("breaker_open") == 0
    system_one.status, system_one.headers = 429, {"Retry-After": "120"}
    client.ask()
    assert records.metric("breaker_open") == 1


class TestWithPrompts:
    @pytest.fixture
    def recording(self, tmp_path):
        return Settings(decision_log=tmp_path / "decisions.jsonl", log_prompts=True)

    def test_the_ranked_text_is_logged_on_a_second_opt_in(self, serve, records):
        answer = serve().ask(PROMPT, system="Be brief.")
        assert records.line("decision", answer)["prompt"] == PROMPT


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("settings", [Settings(decision_log=Path("/dev/full"))], ids=["full"])
def test_a_full_disk_costs_lines_and_no_requests(serve, gateway):
    client = serve()
    assert client.ask().instance == "a"
    eventually(lambda: "cannot write" in gateway.logs(), "a warning")
    assert {client.ask().instance for _ in range(10)} == {"a"}

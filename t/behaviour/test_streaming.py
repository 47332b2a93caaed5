"""Streams pass through as they come, and a broken one stays broken."""

import pytest

from t.behaviour.dialects import every_dialect
from t.gateways.base import Feature
from t.polling import eventually

FIRST_TOKEN = '"answer"'


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}


@every_dialect
def test_the_first_token_arrives_before_the_instance_has_finished(serve, llms, dialect):
    llms["a"].hold = True
    answer = serve().begin(stream=True).read_until(FIRST_TOKEN)
    assert answer.headers["Content-Type"].startswith("text/event-stream")
    assert FIRST_TOKEN in answer.text
    assert dialect.last_event not in answer.text
    llms["a"].hold = False
    answer.read_until()
    assert dialect.last_event in answer.text
    assert (answer.instance, answer.broken) == ("a", False)


def test_a_long_stream_arrives_whole_and_in_order(serve, llms):
    llms["a"].pieces = [f"<{number}>" for number in range(2000)]
    text = serve().ask(stream=True).text
    assert [part.partition(">")[0] for part in text.split("<")[1:]] == list(map(str, range(2000)))


def break_after_first_token(client, llm, fault):
    llm.hold, llm.fault = True, fault
    answer = client.begin(stream=True).read_until(FIRST_TOKEN)
    llm.hold = False
    return answer.read_until()


@every_dialect
@pytest.mark.parametrize("fault", ["cut", "end"])
def test_a_broken_stream_is_neither_retried_nor_completed(serve, llms, calls, dialect, fault):
    answer = break_after_first_token(serve(), llms["a"], fault)
    assert FIRST_TOKEN in answer.text
    assert dialect.last_event not in answer.text
    assert calls() == {"a": 1}


@pytest.mark.needs(Feature.BROKEN_STREAM_ABORTS)
def test_the_client_sees_the_connection_break(serve, llms):
    assert break_after_first_token(serve(), llms["a"], "cut").broken


def test_a_stream_that_stalls_is_ended_and_not_retried(serve, llms, calls):
    llms["a"].hold = True
    answer = serve(timeout=1500).ask(stream=True)
    assert FIRST_TOKEN in answer.text
    assert "[DONE]" not in answer.text
    assert calls() == {"a": 1}


@pytest.mark.needs(Feature.CANCELS_UPSTREAM)
def test_the_call_to_the_instance_ends_when_the_client_leaves(serve, llms, calls):
    llms["a"].hold = True
    serve().begin(stream=True).read_until(FIRST_TOKEN).hang_up()
    eventually(lambda: llms["a"].abandoned, "the instance to be hung up on")
    assert calls() == {"a": 1}

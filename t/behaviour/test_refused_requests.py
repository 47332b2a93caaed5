"""An instance answers 400 or 413: when that moves on, and what each instance is sent."""

import json

import pytest

from t.behaviour.client import by_keyword
from t.behaviour.dialects import CHAT, MESSAGES, RESPONSES, every_dialect, in_dialects
from t.gateways.base import Feature

overflow = pytest.mark.needs(Feature.OVERFLOW)
parameters = pytest.mark.needs(Feature.PARAMETERS)
sealed_blocks = pytest.mark.needs(Feature.SEALED_BLOCKS)

TOO_LONG = {"error": {"message": "Prompt is too long: 9000 tokens > 8000 maximum"}}
FIRST, SECOND = "Tell me all about apples and their trees.", "Now explain how bananas are shipped."


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}


def windows(**sizes):
    return {name: {"capabilities": {"context_window": size}} for name, size in sizes.items()}


@overflow
@every_dialect
@pytest.mark.parametrize(("status", "stream"), [(400, False), (413, True)])
def test_an_overflow_goes_to_a_larger_instance(serve, llms, calls, status, stream):
    llms["a"].status, llms["a"].error = status, TOO_LONG
    client = serve(each=windows(a=8000, b=8000, fb=4000, c=9000), fallback_strategy=None)
    assert client.ask(stream=stream).instance == "c"
    assert calls() == {"a": 1, "c": 1}


@overflow
def test_an_overflow_with_nowhere_to_go_reaches_the_client(serve, llms, calls):
    llms["a"].status, llms["a"].error = 400, TOO_LONG
    for client in (
        lambda: serve(each=windows(a=8000, b=8000, c=8000, fb=4000)),
        lambda: serve(max_retries=0),
    ):
        answer = client().ask()
        assert (answer.status, answer.json) == (400, TOO_LONG)
    assert calls() == {"a": 2}


@overflow
def test_an_overflow_stays_in_the_tier(serve, llms, calls):
    tiers = {"free": {"instances": ["a", "fb"]}}
    client = serve({"tiers": tiers, "default_tier": "free", "tier_variable": "http_x_tier"})
    for llm in llms.values():
        llm.status, llm.error = 400, TOO_LONG
    assert client.ask().status == 400
    assert calls() == {"a": 1, "fb": 1}


@pytest.mark.needs(Feature.HOLDERS)
def test_a_400_after_a_move_goes_back_to_the_holder(serve, system_one, llms, calls):
    system_one.probabilities = by_keyword(a="apples", b="bananas")
    client = serve(fallback_strategy=None)
    assert client.ask(FIRST).instance == "a"
    llms["b"].status = 400
    assert client.ask(FIRST, CHAT.assistant("They grow."), SECOND).instance == "a"
    assert client.ask(SECOND).status == 400
    assert calls() == {"a": 2, "b": 2}


def sealed_turn(dialect, seal):
    if dialect is RESPONSES:
        return [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": seal},
            {"type": "message", "id": "msg_1", "role": "assistant", "content": "They grow."},
        ]
    thinking = {"type": "thinking", "thinking": "Hmm.", "signature": seal}
    return [{"role": "assistant", "content": [thinking, dialect.text("They grow.")]}]


@sealed_blocks
@in_dialects(RESPONSES, MESSAGES)
def test_only_its_issuer_gets_a_sealed_block(serve, system_one, llms, dialect):
    system_one.probabilities = by_keyword(a="apples", b="bananas")
    client = serve()
    assert client.ask(FIRST).instance == "a"
    llms["a"].status = 503
    turns = [FIRST, *sealed_turn(dialect, "sealed-by-a"), SECOND]
    moved = client.ask(*turns)
    assert moved.status == 200
    assert "sealed-by-a" in llms["a"].last
    heir = llms[moved.instance]
    assert "They grow." in heir.last
    assert not any(mark in heir.last for mark in ("sealed-by-a", "rs_1", "msg_1"))

    llms["a"].status = 200
    turns += [*sealed_turn(dialect, "sealed-by-the-heir"), "And what about apples in winter?"]
    assert client.ask(*turns).instance == heir.name
    assert ("sealed-by-a" in heir.last, "sealed-by-the-heir" in heir.last) == (False, True)


@parameters
def test_parameters_are_applied_afresh_on_each_attempt(serve, llms):
    llms["a"].status = 503
    changes = {"drop": ["temperature"], "rename": {"max_tokens": "max_completion_tokens"}}
    of_a = {"parameters": changes, "capabilities": {"max_output_tokens": 50}}
    assert serve(each={"a": of_a}).ask(temperature=0.5, max_tokens=900).instance == "b"
    first, second = (llms[name].last.json for name in "ab")
    assert first.keys() == {"model", "messages", "max_completion_tokens"}
    assert first["max_completion_tokens"] == 50
    assert second.keys() == {"model", "messages", "max_tokens", "temperature"}
    assert (second["max_tokens"], second["temperature"]) == (900, 0.5)


@parameters
def test_stream_options_can_be_dropped_even_when_the_gateway_wants_usage(serve, llms, records):
    answer = serve(each={"a": {"parameters": {"drop": ["stream_options"]}}}).ask(stream=True)
    assert records.line("outcome", answer)["status"] == 200
    assert "stream_options" not in llms["a"].last.json


@parameters
@every_dialect
def test_a_large_allowance_is_lowered_and_excludes_nobody(serve, llms, dialect):
    capabilities = {"context_window": 32_000, "max_output_tokens": 4000}
    client = serve(each={"a": {"capabilities": capabilities}})
    for asked, sent in [(128_000, 4000), (10, 10)]:
        assert client.ask(**{dialect.allowance: asked}).instance == "a"
        assert llms["a"].last.json[dialect.allowance] == sent


@parameters
def test_llm_options_cap_the_allowance_under_any_name(serve, llms):
    override = {"endpoint": llms["a"].url, "llm_options": {"max_tokens": 50}}
    serve(each={"a": {"override": override}}).ask(max_completion_tokens=9000)
    sent = llms["a"].last.json
    assert (sent["max_tokens"], sent["max_completion_tokens"]) == (50, 50)


@parameters
@in_dialects(MESSAGES)
def test_the_thinking_budget_stays_below_a_lowered_allowance(serve, llms):
    client = serve(each={"a": {"capabilities": {"max_output_tokens": 8000}}})
    client.ask(max_tokens=32_000, thinking={"type": "enabled", "budget_tokens": 31_999})
    assert llms["a"].last.json["thinking"] == {"type": "enabled", "budget_tokens": 6000}


@pytest.mark.needs(Feature.BODY_LIMITS)
def test_a_body_past_the_limits_is_refused_before_it_is_ranked(serve, system_one, calls):
    client, plain = serve(), json.dumps(CHAT.body([CHAT.user(FIRST)]))

    def post(value):
        return client.post(f'{plain[:-1]}, "extra": {value}}}'.encode())

    for value in ("[" * 128 + "]" * 128, "[" + "{}," * 1_000_000 + "{}]"):
        answer = post(value)
        assert (answer.status, answer.json["error"]["code"]) == (400, "request_too_complex")
    assert (system_one.calls, calls()) == (0, {})
    assert post("[" * 127 + "]" * 127).status == 200
    assert post(json.dumps('[{,"' * 300_000)).status == 200

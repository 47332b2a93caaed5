"""A conversation stays where its sealed state is, and with `affinity`, where its cache is."""

import re

import pytest

from t.behaviour.client import by_keyword
from t.behaviour.dialects import CHAT, MESSAGES, RESPONSES, every_dialect, in_dialects
from t.behaviour.routes import NAMES

FROGS = "Describe the life cycle of the frog in northern ponds."
TAXES = "Explain how taxes on a second house are worked out in Norway."
STARS = "List the brightest stars that can be seen from Chile in winter."
SESSION = {"X-Claude-Code-Session-Id": "one"}


@pytest.fixture(autouse=True)
def _by_subject(system_one):
    system_one.probabilities = by_keyword(a="frog", b="taxes", c="stars")


def talk(dialect, *questions):
    return [turn for each in questions for turn in (dialect.assistant("So it is."), each)][1:]


@every_dialect
def test_a_conversation_stays_until_its_instance_fails(serve, dialect, llms, system_one, records):
    client = serve({"affinity": "conversation"})
    assert client.ask(FROGS).instance == "a"
    answer = client.ask(*talk(dialect, FROGS, TAXES))
    assert (answer.instance, answer.reason, system_one.calls) == ("a", "affinity", 1)
    llms["a"].status = 503
    assert records.line("outcome", client.ask(*talk(dialect, FROGS, TAXES, STARS)))["failed"]
    llms["a"].status = 200
    assert client.ask(*talk(dialect, FROGS, TAXES, STARS, FROGS)).instance == "fb"
    assert client.ask(FROGS).instance == "a", "a new conversation with the same opening"


def test_agents_keeps_only_conversations_with_tools(serve, dialect):
    client = serve({"affinity": "agents"})
    for tools, second in (({"tools": dialect.tools()}, "a"), ({}, "b")):
        assert client.ask(FROGS, **tools).instance == "a"
        assert client.ask(*talk(dialect, FROGS, TAXES), **tools).instance == second


@pytest.mark.parametrize(
    "named",
    [{"headers": SESSION}, {"headers": {"session-id": "one"}}, {"prompt_cache_key": "one"}],
    ids=str,
)
def test_a_sessions_id_outlasts_a_compacted_history(serve, named):
    client = serve({"affinity": "conversation"})
    assert client.ask(FROGS, **named).instance == "a"
    assert client.ask(TAXES, **named).instance == "a"
    assert client.ask(TAXES, headers={"session-id": "two"}).instance == "b"


@pytest.mark.parametrize("headers", [SESSION, {}])
def test_a_greeting_does_not_fix_the_choice(serve, dialect, headers):
    client = serve({"affinity": "conversation"})
    assert client.ask("Hi there!", headers=headers).instance == "fb"
    assert client.ask(*talk(dialect, "Hi there!", TAXES), headers=headers).instance == "b"
    assert client.ask(*talk(dialect, "Hi there!", TAXES, FROGS), headers=headers).instance == "b"


def test_an_outgrown_instance_is_left_for_good(serve, dialect):
    client = serve({"affinity": "conversation"}, {"a": {"capabilities": {"context_window": 300}}})
    assert client.ask(FROGS, headers=SESSION).instance == "a"
    assert client.ask(*talk(dialect, FROGS, TAXES * 40), headers=SESSION).instance == "b"
    assert client.ask(FROGS, headers=SESSION).instance == "b"


def test_a_side_call_neither_follows_nor_sets_the_session(serve, dialect):
    rule = {"name": "titles", "when": {"side_call": True}, "prefer": "c"}
    client = serve({"affinity": "conversation", "rules": [rule]})
    title = (
        "### Task:\nGenerate a concise title for the chat history.\n### Chat History:\n"
        f"<chat_history>\nUSER: {FROGS}\nASSISTANT: So it is.\n</chat_history>"
    )
    for _ in range(2):
        assert client.ask(title, headers=SESSION).instance == "c"
        assert client.ask(FROGS, headers=SESSION).instance == "a"


@pytest.mark.parametrize("status", [400, 422])
def test_a_refusal_right_after_a_move_goes_back_to_the_holder(serve, dialect, llms, status):
    client = serve()
    assert client.ask(FROGS).instance == "a"
    llms["b"].status = status
    answer = client.ask(*talk(dialect, FROGS, TAXES))
    assert (answer.status, answer.instance, llms["b"].calls) == (200, "a", 1)


def sealed(dialect, by, number=1):
    seal = f"seal{number}-by-{by}-"
    if dialect is CHAT:
        asked, result = dialect.tool_round(f"call_{number}", "ok")
        asked["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": seal}}
        return [asked, result, dialect.assistant("So it is.")]
    if dialect is MESSAGES:
        thought = {"type": "thinking", "thinking": "Hmm.", "signature": seal}
        return [{"role": "assistant", "content": [thought, dialect.text("So it is.")]}]
    thought = {"type": "reasoning", "summary": [], "encrypted_content": seal}
    return [thought, dialect.assistant("So it is.")]


@pytest.mark.parametrize(
    "fields",
    [
        {"extra_content": {"google": {"thought_signature": "sealed"}}},
        {"provider_specific_fields": {"thought_signatures": ["sealed"]}},
        {"provider_specific_fields": {"thinking_blocks": [{"signature": "sealed"}]}},
        {"tool_calls": [{"id": "1", "provider_specific_fields": {"thought_signature": "sealed"}}]},
        {"thinking_blocks": [{"type": "thinking", "signature": "sealed"}]},
        {"reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed"}]},
    ],
    ids=str,
)
def test_a_chat_messages_signature_keeps_it_or_is_left_out(serve, llms, fields):
    client, turns = serve(), [FROGS, CHAT.assistant("So it is.") | fields, TAXES]
    client.ask(FROGS)
    llms["a"].status = 503
    answer = client.ask(*turns)
    assert (answer.instance, answer.reason) == ("fb", "sealed_state")
    assert ("sealed" in llms["a"].last, "sealed" in llms["fb"].last) == (True, False)


def test_a_signature_in_a_calls_id_keeps_the_conversation(serve):
    client, called = serve(), CHAT.tool_round("call_1__thought__c2VhbA==", "ok")
    client.ask(FROGS)
    answer = client.ask(FROGS, *called, CHAT.assistant("So it is."), TAXES)
    assert (answer.instance, answer.reason) == ("a", "sealed_state")


@every_dialect
class TestSealedState:
    @pytest.fixture(autouse=True)
    def _each_reads_only_its_own(self, llms):
        for name in NAMES:
            foreign = re.compile(rf"-by-(?!{name}-)".encode())
            llms[name].refuses = lambda sent, foreign=foreign: foreign.search(sent.body) and "bad"

    def test_it_keeps_the_conversation_by_default(self, serve, dialect, llms):
        client = serve()
        assert client.ask(FROGS).instance == "a"
        answer = client.ask(FROGS, *sealed(dialect, "a"), TAXES)
        assert (answer.instance, answer.reason) == ("a", "sealed_state")
        assert "seal1-by-a" in llms["a"].last

    def test_a_side_call_still_goes_where_its_rule_says(self, serve, dialect):
        client = serve({"rules": [{"name": "titles", "when": {"side_call": True}, "prefer": "c"}]})
        history = [FROGS, *sealed(dialect, "a")]
        assert client.ask(FROGS).instance == "a"
        assert client.ask(*history, "Generate a title for this conversation.").instance == "c"
        assert client.ask(*history, TAXES).instance == "a"

    def test_the_holder_is_the_one_that_really_answered(self, serve, dialect, llms, records):
        client = serve()
        llms["a"].status = 503
        assert records.line("outcome", client.ask(FROGS))["instance"] == "fb"
        llms["a"].status = 200
        assert client.ask(FROGS, *sealed(dialect, "fb"), TAXES).instance == "fb"
        assert "seal1-by-fb" in llms["fb"].last

    def test_two_conversations_with_one_opening_each_reach_their_own(
        self, serve, dialect, llms, records
    ):
        client = serve()
        assert client.ask(FROGS).instance == "a"
        llms["a"].status = 503
        assert records.line("outcome", client.ask(FROGS))["instance"] == "fb"
        llms["a"].status = 200
        assert client.ask(FROGS, *sealed(dialect, "a"), TAXES).instance == "a"
        assert client.ask(FROGS, *sealed(dialect, "fb"), STARS).instance == "fb"

    def test_after_a_move_only_the_old_blocks_are_left_out(self, serve, dialect, llms, records):
        client = serve()
        client.ask(FROGS)
        llms["a"].status = 503
        turns = [FROGS, *sealed(dialect, "a"), TAXES]
        assert records.line("outcome", client.ask(*turns))["instance"] == "fb"
        llms["a"].status = 200
        for number in (2, 3):
            turns += [*sealed(dialect, "fb", number), STARS * number]
            answer = client.ask(*turns)
            assert (answer.status, answer.instance) == (200, "fb")
            assert "seal2-by-fb" in llms["fb"].last


@in_dialects(RESPONSES)
@pytest.mark.parametrize(
    "item",
    [
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "compaction", "encrypted_content": "sealed"},
    ],
    ids=["stored-reasoning", "compaction"],
)
def test_an_item_that_the_provider_holds_keeps_the_conversation(serve, dialect, item):
    client = serve()
    assert client.ask(FROGS).instance == "a"
    answer = client.ask(FROGS, item, TAXES)
    assert (answer.instance, answer.reason) == ("a", "sealed_state")

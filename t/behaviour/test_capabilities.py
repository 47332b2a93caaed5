"""Instances that cannot take a request are dropped from its plan."""

import pytest

from t.behaviour.client import image_data
from t.behaviour.dialects import CHAT, MESSAGES, RESPONSES, every_dialect, in_dialects
from t.behaviour.routes import NAMES
from t.gateways.base import Feature

QUESTION = "What is the most important point in all of the material given here?"


def can(**capabilities):
    return {"capabilities": capabilities}


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.55, "b": 0.35, "c": 0.1}


@every_dialect
def test_an_image_anywhere_drops_instances_without_vision(serve, dialect):
    client = serve(each={"a": can(vision=False)})
    picture = dialect.user("Look at my garden.", dialect.image(image_data()))
    assert client.ask(QUESTION).instance == "a"
    assert client.ask(picture).instance == "b"
    assert client.ask(picture, dialect.assistant("Pretty."), QUESTION).instance == "b"


@in_dialects(RESPONSES, MESSAGES)
def test_an_image_from_a_tool_moves_the_turn_to_a_capable_instance(serve, dialect):
    client = serve(each={"a": can(vision=False)})
    assert client.ask(QUESTION).instance == "a"
    screenshot = dialect.tool_round("call_1", [dialect.image(image_data())])
    assert client.ask(QUESTION, *screenshot).instance == "b"


@every_dialect
def test_an_image_with_no_text_goes_to_a_capable_instance(serve, system_one, dialect):
    blind = dict.fromkeys(["a", "b", "fb"], can(vision=False))
    picture = dialect.user(dialect.image(image_data()))
    assert serve(each=blind | {"b": can(vision=True)}).ask(picture).instance == "b"
    assert system_one.calls == 0


@every_dialect
def test_tools_drop_instances_without_them(serve, dialect):
    client = serve(each={"a": can(tools=False)})
    assert client.ask(tools=dialect.tools()).instance == "b"
    assert client.ask(tools=[]).instance == "a"


def test_a_dropped_fallback_is_not_tried(serve, llms, calls, dialect):
    llms["a"].status = llms["b"].status = 503
    assert serve(each={"fb": can(tools=False)}).ask(tools=dialect.tools()).status == 503
    assert calls() == {"a": 1, "b": 1}


@every_dialect
def test_the_whole_request_and_its_allowance_must_fit_the_window(serve, dialect):
    client = serve(each={"a": can(context_window=16_000)})
    words = "the quick brown fox jumps over the lazy dog again "  # ten tokens

    def after(history, **fields):
        return client.ask("Read on.", dialect.assistant(history), QUESTION, **fields).instance

    assert after(words * 800) == "a"
    assert after(words * 1700) == "b"
    assert after(words * 800, **{dialect.allowance: 9000}) == "b"
    assert after(words * 800, system=words * 900) == "b"
    assert after("汉字文本" * 4250) == "b", "a Chinese character is a token or more"


@every_dialect
def test_an_images_bytes_are_not_text_tokens(serve, dialect):
    picture = dialect.user(QUESTION, dialect.image(image_data(400_000)))
    assert serve(each={"a": can(context_window=16_000)}).ask(picture).instance == "a"


@every_dialect
def test_when_none_can_take_it_a_400_says_why(serve, system_one, calls, dialect):
    client = serve(each=dict.fromkeys(NAMES, can(vision=False, tools=False, context_window=4000)))
    for why, answer in {
        "vision": client.ask(dialect.user(QUESTION, dialect.image(image_data()))),
        "tools": client.ask(tools=dialect.tools()),
        "context_window": client.ask("many words " * 5000),
    }.items():
        assert answer.status == 400
        assert why in answer.json["error"]["message"]
    assert (system_one.calls, calls()) == (0, {})


@pytest.mark.needs(Feature.DROPS_OTHER_PROTOCOLS)
@in_dialects(MESSAGES)
def test_an_instance_that_lacks_the_protocol_is_dropped(serve):
    client = serve(each={"a": {"provider": "openai-compatible"}})
    assert client.ask().instance == "b"
    client.dialect = CHAT
    assert client.ask().instance == "a"


@pytest.mark.needs(Feature.DROPS_OTHER_PROTOCOLS)
def test_a_full_path_serves_its_one_protocol(serve, llms):
    client = serve(each={"a": {"override": {"endpoint": f"{llms['a'].url}/x/chat/completions"}}})
    assert client.ask().instance == "a"
    client.dialect = RESPONSES
    assert client.ask().instance == "b"
    client.dialect = MESSAGES
    answer = client.ask()
    assert answer.status == 400
    assert "anthropic-messages" in answer.json["error"]["message"]

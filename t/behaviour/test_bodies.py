"""What becomes of a request's body: large, odd or broken."""

import json
from decimal import Decimal

import pytest

from t.behaviour.client import by_keyword, image_data
from t.behaviour.dialects import every_dialect
from t.gateways.base import Feature


@pytest.mark.parametrize("shift", ["", "x"])
def test_a_megabyte_of_chinese_is_ranked_by_its_two_ends(serve, system_one, llms, shift):
    system_one.probabilities = {"b": 1}
    prompt = f"{shift}开头的问题" + "汉字文本" * 87_500 + f"结尾的问题{shift}"
    assert serve().ask(prompt).instance == "b"
    state = json.loads(system_one.last.body.decode("utf-8"))["state"]
    assert state.startswith(f"{shift}开头的问题")
    assert state.endswith(f"结尾的问题{shift}")
    assert len(state) <= 2000
    assert "\ufffd" not in state
    assert llms["b"].last.json["messages"][0]["content"] == prompt


@every_dialect
def test_20_mb_with_an_image_is_routed_by_its_question_and_its_image(
    serve, system_one, llms, dialect
):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    data = image_data(20 * 2**20)
    turn = dialect.user("Which bird is on this photo?", dialect.image(data))
    room = {"capabilities": {"context_window": 16_000}}
    answer = serve(each={"a": {"capabilities": {"vision": False}}, "b": room}).ask(turn)
    assert (answer.instance, answer.reason) == ("b", "ranked")
    assert system_one.states == ["Which bird is on this photo?"]
    arrived_whole = llms["b"].last.json == dialect.body([turn]) | {"model": "model-b"}
    assert arrived_whole


def test_20_mb_of_text_is_routed_by_its_question_and_its_true_size(serve, system_one):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    prompt = "a line of a long log\n" * 1_000_000 + "What went wrong here?"
    answer = serve(each={"a": {"capabilities": {"context_window": 1_000_000}}}).ask(prompt)
    assert answer.instance == "b"
    assert system_one.states[0].endswith("What went wrong here?")


@pytest.mark.parametrize(
    "body", [b"3", b"[]", b"null", b'"text"', b'{"messages": [', b"", b'{"a": "\xff"}'], ids=repr
)
def test_a_body_that_is_no_json_object_gets_a_400(serve, system_one, calls, body):
    answer = serve().post(body)
    assert answer.status == 400
    assert answer.json
    assert (system_one.calls, calls()) == (0, {})


def test_a_route_with_one_instance_refuses_it_too(serve):
    assert serve(names=["fb"]).post(b"3").status == 400


@every_dialect
def test_messages_of_the_wrong_type_never_give_a_500(serve, dialect):
    client = serve()
    field = "input" if dialect.name == "responses" else "messages"
    for value in (
        7,
        None,
        {"role": "user"},
        [],
        [3, None, "text", []],
        [{"role": 5, "content": 5}],
        [{"role": "user", "content": None}],
        [{"role": "user", "content": [3, {"type": 4}, {"type": "text", "text": {}}]}],
    ):
        answer = client.post({"model": "auto", field: value})
        assert answer.status == 400 or (answer.status, answer.instance) == (200, "fb"), value


def test_json_nested_100_000_deep_gets_a_400(serve, system_one):
    system_one.probabilities = {"a": 1}
    client = serve()
    assert client.post(b'{"messages":' + b"[" * 100_000 + b"]" * 100_000 + b"}").status == 400
    assert client.ask().instance == "a"


def test_a_body_over_max_req_body_size_gets_a_413(serve, system_one, calls):
    client = serve(max_req_body_size=10_000)
    assert client.ask("x" * 20_000).status == 413
    chunked = iter([b'{"messages": [{"role": "user", "content": "', b"x" * 20_000, b'"}]}'])
    assert client.post(chunked).status == 413
    assert (system_one.calls, calls()) == (0, {})
    assert client.ask("x" * 5_000).status == 200


@every_dialect
def test_unknown_fields_pass_through(serve, system_one, llms, dialect):
    system_one.probabilities = by_keyword(b="frog")
    extra = {"x_new": {"list": [], "map": {}, "null": None, "deep": [{"é": 1.5}, False]}, "n": 0}
    turn = dialect.user("Where does a frog winter? 🐸") | {"x_note": "kept"}
    assert serve().ask(turn, **extra).instance == "b"
    assert llms["b"].last.json == dialect.body([turn]) | extra | {"model": "model-b"}


@pytest.mark.needs(Feature.EXACT_NUMBERS)
def test_numbers_keep_every_digit(serve, llms):
    numbers = '{"seed": 123456789012345678901234567890, "x": [0.12345678901234567890123456789]}'
    body = numbers[:-1] + ', "messages": [{"role": "user", "content": "Pick a number."}]}'
    assert serve().post(body.encode()).status == 200
    received = json.loads(llms["fb"].last.body, parse_float=Decimal)
    assert received.items() >= json.loads(numbers, parse_float=Decimal).items()


def test_an_instances_overrides_shape_its_request(serve, llms):
    fields = {
        "options": {"model": "model-fb", "temperature": 0.5},
        "override": {
            "endpoint": f"{llms['fb'].url}/custom/chat/completions?api-version=7",
            "llm_options": {"max_tokens": 50},
            "request_body": {"openai-chat": {"top_p": 0.1, "extra": {"ours": 1, "both": 1}}},
        },
        "auth": {"query": {"key": "k"}},
    }
    serve(each={"fb": fields}).ask(temperature=1, max_tokens=999, extra={"theirs": 2, "both": 2})
    received = llms["fb"].last
    assert received.path == "/custom/chat/completions"
    assert received.query == {"api-version": "7", "key": "k"}
    assert received.json | {"messages": None} == {
        "messages": None,
        "model": "model-fb",
        "temperature": 0.5,
        "max_tokens": 50,
        "top_p": 0.1,
        "extra": {"ours": 1, "theirs": 2, "both": 2},
    }

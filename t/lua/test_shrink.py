"""A body that is too large for the runner is still routed by its question and its images."""

import base64
import json

import pytest

from apisix_system_one.conversation import read_conversation
from apisix_system_one.plan import Request
from apisix_system_one.route.options import Options
from apisix_system_one.route.router_conf import CHAT, MESSAGES, RESPONSES
from t.behaviour import dialects
from t.behaviour.client import image_data

LIMIT = 200_000
OPTIONS = Options(endpoint="http://h", model="m")
PROTOCOLS = {dialects.CHAT: CHAT, dialects.RESPONSES: RESPONSES, dialects.MESSAGES: MESSAGES}


def both_readings(lua, dialect, turns):
    """What the router makes of the whole body, and of the shrunken one."""
    whole = lua.encode(lua(dialect.body(turns)))
    small, omitted = lua.require("shrink")[b"fit"](lua.decode(whole), LIMIT)
    assert len(small) <= LIMIT < len(whole)
    requests = (
        Request(whole, PROTOCOLS[dialect]),
        Request(small, PROTOCOLS[dialect], omitted=omitted),
    )
    return [read_conversation(each, OPTIONS, count_tokens=True) for each in requests]


@dialects.every_dialect
@pytest.mark.parametrize("shift", ["", "x", "xx", "xxx"])
def test_a_long_text_reads_the_same_and_errs_high(lua, dialect, shift):
    whole, small = both_readings(
        lua, dialect, [dialect.user(f"{shift}问题{'汉字🐸' * 50_000}{shift}")]
    )
    assert (small.text, small.turn) == (whole.text, whole.turn)
    assert small.input_tokens > whole.input_tokens * 0.85


@dialects.every_dialect
def test_an_image_stays_an_image_and_its_bytes_are_no_text(lua, dialect):
    turn = dialect.user("Which bird is this?", dialect.image(image_data(500_000)))
    whole, small = both_readings(lua, dialect, [turn])
    assert (small.text, small.has_images, small.input_tokens) == (
        whole.text,
        True,
        whole.input_tokens,
    )


@dialects.every_dialect
def test_an_agents_turn_is_still_the_same_turn(lua, dialect):
    rounds = [item for n in range(60) for item in dialect.tool_round(f"call_{n}", "line\n" * 4000)]
    whole, small = both_readings(lua, dialect, [dialect.user("Repair the build."), *rounds])
    assert (small.turn, small.tool_call) == (whole.turn, "call_0")


def test_an_image_amid_thousands_of_turns_is_kept(lua):
    chat = dialects.CHAT
    filler = [chat.user(f"Tell me more about the number {n}, please.") for n in range(4000)]
    turns = [
        *filler,
        chat.user("Look.", chat.image(image_data())),
        *filler,
        chat.user("Prove it is prime."),
    ]
    whole, small = both_readings(lua, chat, turns)
    assert (small.text, small.has_images) == (whole.text, True)
    assert small.input_tokens >= whole.input_tokens


def shrunk(lua, body):
    small, omitted = lua.require("shrink")[b"fit"](lua(body), LIMIT)
    assert len(small) <= LIMIT
    return json.loads(small), omitted


def test_what_cannot_be_shrunk_keeps_its_small_fields(lua):
    fields = {"model": "onprem", "n": 100, "max_tokens": 9, "previous_response_id": "resp_1"}
    small, omitted = shrunk(lua, fields | {f"key{n}": "v" for n in range(50_000)})
    assert small.items() >= fields.items()
    assert omitted > LIMIT
    wide = {"messages": [{f"key{n}": "v" for n in range(50_000)}], "seed": 3}
    assert shrunk(lua, fields | wide)[0] == fields | {"seed": 3}


PROSE = "data:;base64," + "Some words. " * 90_000 + "a" * 256
LETTERS = "data:;base64," + "a" * 1_100_000


@pytest.mark.parametrize("text", [PROSE, LETTERS], ids=["prose", "letters"])
@pytest.mark.parametrize(
    "place",
    [
        lambda text: text,
        lambda text: [{"type": "text", "text": text}],
        lambda text: [{"type": "text", "data": text, "url": text[:600]}],
        lambda text: [{"type": "document", "source": {"type": "text", "data": text}}],
        lambda text: [{"type": "tool_use", "input": {"type": "base64", "data": text}}],
        lambda text: [{"type": "tool_result", "result": text}],
        lambda text: [*["x"] * 30_000, {text: 1}, *["x"] * 30_000],
    ],
)
def test_text_that_looks_like_an_attachment_is_counted(lua, text, place):
    small, omitted = shrunk(lua, {"messages": [{"role": "user", "content": place(text)}]})
    assert len(json.dumps(small)) + omitted >= len(text)


@pytest.mark.parametrize(
    ("content", "is_text"),
    [(b"Some words. ", True), ("Wörter ".encode("utf-16"), True), (b"%PDF-1.7 words", False)],
)
def test_a_file_in_base64_is_counted_if_it_is_text(lua, content, is_text):
    data = "data:text/plain;base64," + base64.b64encode(content * 50_000).decode()
    message = {"role": "user", "content": [{"type": "file", "file": {"file_data": data}}]}
    assert (shrunk(lua, {"messages": [message]})[1] > 400_000) == is_text

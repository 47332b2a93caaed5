"""A body that is too large for the runner is still routed by its question and its images."""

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
    small, omitted = lua.require("shrink")(lua.decode(whole), LIMIT)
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


def test_what_cannot_be_shrunk_goes_as_its_size_alone(lua):
    small, omitted = lua.require("shrink")(lua({f"key{n}": "v" for n in range(50_000)}), LIMIT)
    assert (json.loads(small), omitted > LIMIT) == ({}, True)

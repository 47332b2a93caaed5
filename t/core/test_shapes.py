"""What is read from the fields, blocks and items of the three APIs."""

import base64
import json
import random
import typing

import pytest
from anthropic.types.beta import BetaMessageParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from typing_extensions import get_type_hints, is_typeddict

from apisix_system_one.conversation import read_conversation
from apisix_system_one.plan import Request
from apisix_system_one.route.router_conf import CHAT, MESSAGES, RESPONSES
from t.core.build import chat, conf, tool_result, user

ASK = "Prove that the square root of 3 is irrational."
SECRET = "CASE-123456 Müller"
BLOB = base64.b64encode(random.Random(1).randbytes(30_000)).decode()
RULE = {"name": "cases", "when": {"text": "CASE"}, "private": True}
OPTIONS = conf(rules=[RULE]).system_one_opts


def read(request):
    return read_conversation(request, OPTIONS, count_tokens=True)


def of(protocol, *items, **fields):
    body = {"input" if protocol == RESPONSES else "messages": [user(ASK), *items], **fields}
    return read(Request(json.dumps(body).encode(), protocol))


def assistant(*blocks, **fields):
    return {"role": "assistant", "content": list(blocks), **fields}


def encoded(text, encoding="utf-8"):
    return base64.b64encode(text.encode(encoding)).decode()


# Fields in which the SDKs carry bytes or sealed values, and a type's own name for one.
BYTES = {"file_data", "image_url", "audio_url", "signature", "encrypted_content"}
BYTES |= {"encrypted_stdout", "base64.data", "InputAudio.data", "redacted_thinking.data"}
BYTES |= {"ImageURL.url", "image_generation_call.result"}
LINKS = {"image_result.image_url"}


def samples(hint, name="", depth=0):
    """Values of an SDK type, so that each member of each union in it occurs at least once."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return [arguments[0]]
    if hint is str:
        is_bytes = name not in LINKS and {name, name.rpartition(".")[2]} & BYTES
        return [BLOB if is_bytes else "a word"]
    if is_typeddict(hint) and depth < 6:
        hints = get_type_hints(hint)
        kind = samples(hints["type"])[0] if "type" in hints else hint.__name__
        fields = {
            key: values[:1] if key in ("tools", "definition") else values
            for key, inner in hints.items()
            if key != "cache_control" and (values := samples(inner, f"{kind}.{key}", depth + 1))
        }
        return [
            {key: values[min(index, len(values) - 1)] for key, values in fields.items()}
            for index in range(max(map(len, fields.values()), default=1))
        ]
    inner = [value for each in arguments for value in samples(each, name, depth)]
    is_list = (isinstance(origin, type) and issubclass(list, origin)) or "Sequence" in str(origin)
    return [[value] for value in inner] if is_list else [] if origin is dict else inner


SDK = {
    CHAT: samples(ChatCompletionMessageParam),
    RESPONSES: samples(ResponseInputItemParam),
    MESSAGES: samples(BetaMessageParam),
}


@pytest.mark.parametrize("protocol", SDK)
def test_no_sdk_type_has_its_bytes_taken_for_text(protocol):
    with_bytes = [item for item in SDK[protocol] if BLOB in json.dumps(item)]
    assert len(with_bytes) > 2
    for item in with_bytes:
        conversation, shown = of(protocol, item), json.dumps(item).replace(BLOB, "…")
        assert conversation.input_tokens < 0.6 * len(BLOB), shown
        assert BLOB.encode() not in conversation.everything, shown


@pytest.mark.parametrize("protocol", SDK)
def test_all_text_of_every_sdk_type_is_searched(protocol):
    for item in SDK[protocol]:
        words = json.dumps(item).count("a word")
        assert of(protocol, item).everything.count(b"a word") >= words, item


@pytest.mark.parametrize("protocol", SDK)
def test_an_image_is_seen_wherever_the_sdks_allow_one(protocol):
    marks = ('"type": "image"', '"input_image"', '"image_url"')
    images = [
        item
        for item in SDK[protocol]
        if any(mark in json.dumps(item) for mark in marks) and item.get("type") != "web_search_call"
    ]
    assert images
    assert [item for item in images if not of(protocol, item).has_images] == []


def test_every_item_that_answers_a_call_continues_the_turn():
    """Such an item names its call, and is not itself the call or a request for approval."""
    answers = [
        item
        for item in SDK[RESPONSES]
        if ("call_id" in item or "approve" in item)
        and not item["type"].endswith(("_call", "program"))
    ]
    assert "tool_search_output" in {item["type"] for item in answers}
    for item in answers:
        assert of(RESPONSES, {**item, "execution": "client"}).tool_call == "a word", item["type"]


def test_every_item_that_brings_tools_counts_as_tools():
    items = [item for item in SDK[RESPONSES] if "tools" in item]
    assert "additional_tools" in {item["type"] for item in items}
    assert [item["type"] for item in items if not of(RESPONSES, item).has_tools] == []
    assert of(MESSAGES, {"role": "system", "content": [{"type": "tool_addition"}]}).has_tools
    assert of(MESSAGES, mcp_servers=[{"name": "docs"}]).has_tools


def call(arguments):
    return assistant(tool_calls=[{"function": {"name": "f", "arguments": arguments}}])


def file(data):
    return user([{"type": "file", "file": {"file_data": data}}])


HIDING_PLACES = {
    "arguments": call(json.dumps({"note": SECRET})),
    "arguments-twice": call(json.dumps({"note": json.dumps([SECRET])})),
    "arguments-cut-short": call(json.dumps({"note": SECRET})[:-2]),
    "key": assistant({"type": "tool_use", "input": {SECRET: 1}}),
    "json-within-prose": tool_result(content=f"Found: {json.dumps(SECRET)}"),
    "parts": user([{"type": "text", "text": text} for text in ("CASE-12", "34", "56 Müller")]),
    "reminder": user(f"<system-reminder>{SECRET}</system-reminder>"),
    "middle": user(f"{'word ' * 9000}{SECRET}{' word' * 9000}"),
    "text-file": file(f"data:text/plain;base64,{encoded(SECRET)}"),
    "bare-file": file(encoded(SECRET)),
    "utf-16-file": file(encoded(SECRET, "utf-16")),
    "document": user([{"type": "document", "source": {"type": "base64", "data": encoded(SECRET)}}]),
    "pasted-file": user(f"Read data:text/csv;base64,{encoded(SECRET)} please"),
    "posing-as-an-image": user([{"type": "image_url", "image_url": {"url": SECRET}}]),
    "posing-as-a-seal": assistant({"type": "thinking", "signature": SECRET}),
    "unknown": {"type": "not_invented_yet", "deep": [{"down": SECRET}]},
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_text_is_found_wherever_it_stands(place):
    assert SECRET.encode() in of(CHAT, HIDING_PLACES[place], user("Thanks")).everything


@pytest.mark.parametrize(
    "message",
    [
        file("id,case\n1,CASE-1"),
        user([{"type": "image_url", "image_url": {"url": "/scans/CASE-1.png"}}]),
    ],
)
def test_text_without_spaces_is_not_taken_for_base64(message):
    assert b"CASE-1" in of(CHAT, message).everything


@pytest.mark.parametrize(
    "raw",
    [
        b'{"messages": [{"role": "user", "content": "CASE-1", "content": "Hello"}]}',
        b'{"messages": [{"content": "CASE-1"}], "user": "%s", "messages": []}' % (b"\\u0022" * 9),
    ],
)
def test_a_value_is_searched_although_its_key_comes_again(raw):
    assert b"CASE-1" in read(Request(raw, CHAT)).everything


def test_an_escaped_line_break_does_not_join_words():
    assert b"\nCASE-1" in of(CHAT, call(json.dumps({"note": "see\nCASE-1"}))).everything


def test_the_apis_own_words_are_not_searched():
    assert of(CHAT, max_tokens=5).everything.split(b"\n") == [b"5", ASK.encode()]


def test_nothing_is_gathered_without_a_text_rule():
    assert not read_conversation(chat(ASK), conf().system_one_opts, count_tokens=True).everything


PROSE = "word " * 20_000


@pytest.mark.parametrize(
    "message",
    [
        user(f"data:;base64,{PROSE}{'a' * 256}"),
        file(f"data:;base64,{PROSE}{'a' * 256}"),
        file(f"data:text/plain;base64,{encoded(PROSE)}"),
        user([{"type": "document", "source": {"type": "url"}, "context": PROSE}]),
        assistant({"type": "tool_use", "input": {"type": "image", "data": PROSE}}),
    ],
    ids=["text", "file", "encoded", "beside-a-file", "tool-input"],
)
def test_prose_is_counted_however_it_is_dressed(message):
    assert of(CHAT, message).input_tokens >= 20_000


def test_the_largest_allowance_and_every_answer_count():
    conversation = of(CHAT, max_output_tokens=1, max_tokens=100_000, n=100)
    assert (conversation.max_tokens, conversation.answers) == (100_000, 100)
    assert of(CHAT, n="8").answers == 8
    assert of(CHAT, max_tokens=1e30).max_tokens > 10**9
    conversation = of(CHAT, max_tokens=-1, n=None)
    assert (conversation.max_tokens, conversation.answers) == (None, 1)


@pytest.mark.parametrize(
    ("protocol", "fields", "allowance"),
    [
        (CHAT, {"max_output_tokens": 1}, None),
        (RESPONSES, {"max_tokens": 1}, None),
        (MESSAGES, {"max_completion_tokens": 1}, None),
        (CHAT, {"max_tokens": -1, "max_completion_tokens": 1}, None),
        (CHAT, {"max_tokens": None, "max_completion_tokens": 1}, 1),
        (CHAT, {"max_output_tokens": 50_000}, 50_000),
    ],
)
def test_a_small_allowance_counts_only_if_it_binds(protocol, fields, allowance):
    assert of(protocol, **fields).max_tokens == allowance


@pytest.mark.parametrize(
    ("fields", "session"),
    [
        ({"prompt_cache_key": "s-1"}, "s-1"),
        ({"metadata": {"user_id": "user_ab_account__session_s-1"}}, "s-1"),
        ({"metadata": {"user_id": json.dumps({"device_id": "ab", "session_id": "s-1"})}}, "s-1"),
        ({"metadata": {"user_id": "sam"}}, ""),
    ],
)
def test_the_session_is_the_headers_or_else_the_bodys(fields, session):
    request = chat(ASK, **fields)
    assert read(request).session == session
    request.session = "header"
    assert read(request).session == "header"


@pytest.mark.parametrize(
    ("protocol", "item"),
    [
        (MESSAGES, assistant({"type": "thinking", "signature": BLOB})),
        (MESSAGES, assistant({"type": "redacted_thinking", "data": BLOB})),
        (RESPONSES, {"type": "reasoning", "encrypted_content": BLOB}),
        (CHAT, assistant(thinking_blocks=[{"type": "thinking", "signature": BLOB}])),
        (CHAT, assistant(reasoning_details=[{"type": "reasoning.encrypted", "data": BLOB}])),
    ],
)
def test_sealed_reasoning_can_be_left_out(protocol, item):
    conversation = of(protocol, item)
    assert (conversation.seal, conversation.is_bound) == (BLOB[-32:], False)


def test_the_seal_of_earlier_turns_is_known_apart():
    old, new = (assistant({"type": "thinking", "signature": each}) for each in ("old", "new"))
    conversation = of(MESSAGES, old, user("And for 5?"), new, tool_result())
    assert (conversation.earlier_seal, conversation.seal) == ("old", "new")


def test_thinking_without_a_signature_is_not_sealed():
    assert of(MESSAGES, assistant({"type": "thinking", "signature": ""})).seal == ""


@pytest.mark.parametrize(
    ("protocol", "items", "fields", "is_hidden"),
    [
        (RESPONSES, [], {"conversation": "id_1"}, True),
        (RESPONSES, [], {"conversation": {"id": "id_1"}}, True),
        (RESPONSES, [{"type": "item_reference", "id": "id_1"}], {}, True),
        (RESPONSES, [{"id": "id_1"}], {}, True),
        (RESPONSES, [{"type": "compaction", "id": "id_1", "encrypted_content": "x"}], {}, True),
        (MESSAGES, [], {"thread": {"type": "continue", "previous_message_id": "id_1"}}, True),
        (MESSAGES, [], {"container": {"id": "id_1"}}, False),
    ],
)
def test_state_at_an_instance_binds(protocol, items, fields, is_hidden):
    conversation = of(protocol, *items, **fields)
    assert (conversation.state_ids, conversation.is_bound) == (("id_1",), True)
    assert (conversation.has_hidden_history, conversation.seal) == (is_hidden, "")


def test_the_newest_ids_come_first():
    items = [{"type": "reasoning", "id": f"rs_{n}"} for n in range(9)]
    assert of(RESPONSES, *items, conversation="c").state_ids == ("c", "rs_8", "rs_7", "rs_6")


@pytest.mark.parametrize("seed", range(20))
def test_the_earlier_turn_is_what_its_last_request_was(seed):
    chance = random.Random(seed)
    messages, last = [], None
    for turn in range(4):
        messages += [user(f"Question {turn}, part {n}") for n in range(chance.randint(1, 2))]
        expected = (last.turn, last.tool_call) if last else ("", None)
        for step in range(chance.randint(1, 3)):
            messages += [call("{}"), tool_result(f"c{turn}{step}")] * bool(step)
            last = read(chat(*messages))
            assert (last.earlier_turn, last.earlier_tool_call) == expected
        # The assistant answers, or the user interrupts its tool call.
        messages += chance.choice([[assistant()], [call("{}"), tool_result("late")]])

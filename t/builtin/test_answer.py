"""Reading an instance's answer, however the network splits it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apisix_system_one.gateways.shared.answer import AnswerReader
from t.mocks import replies

ANSWER = replies.Answer("7", "m", ["über", ' "usage": {"input_tokens": 5}\n'], 120, 34)


def stream_of(path_end, ending=b"\n"):
    shape = replies.BY_PATH_END[path_end][1]
    opening, rest = shape(ANSWER, {"stream_options": {"include_usage": True}})
    return b"".join(opening + rest).replace(b"\n", ending)


def passed_on(reader, data, size):
    chunks = [reader.feed(data[at : at + size]) for at in range(0, len(data), size)]
    return b"".join(chunks) + reader.flush()


@pytest.mark.parametrize("path_end", replies.BY_PATH_END)
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("size", [1, 7, 100_000])
def test_a_stream_gives_its_id_and_usage_and_is_unchanged(path_end, ending, size):
    reader, data = AnswerReader(), stream_of(path_end, ending)
    assert passed_on(reader, data, size) == data
    assert reader.response_id == replies.BY_PATH_END[path_end][0](ANSWER)["id"]
    assert (reader.input_tokens, reader.output_tokens, reader.ended) == (120, 34, True)


@pytest.mark.parametrize("path_end", replies.BY_PATH_END)
def test_half_a_stream_has_not_ended(path_end):
    reader = AnswerReader()
    reader.feed(b"".join(replies.BY_PATH_END[path_end][1](ANSWER, {})[0]))
    assert not reader.ended


@pytest.mark.parametrize("size", [1, 7, 100_000])
def test_hiding_usage_drops_that_one_line(size):
    data = stream_of("completions")
    [usage] = [line for line in data.splitlines(keepends=True) if b"total_tokens" in line]
    assert passed_on(AnswerReader(hide_usage=True), data, size) == data.replace(usage, b"")


KEYS = st.sampled_from(["id", "type", "usage", "choices", "response", "message", "input_tokens"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 5) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_any_json_is_passed_on(value):
    reader, event = AnswerReader(), f"data: {json.dumps(value)}\n\n".encode()
    assert reader.feed(event) == event
    assert isinstance(reader.response_id, str | None)
    assert isinstance(reader.input_tokens, int | None)

"""The check on a body's shape agrees with a parser, wherever the body is sliced."""

import json
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from apisix_system_one.gateways.shared import limits

TEXT = st.text('\\"[]{},\nä', max_size=6) | st.integers(0, 12).map("\\".__mul__)
VALUES = st.recursive(
    st.none() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=12,
)


def shape(value):
    """Its depth, and its values as the limit counts them."""
    if not isinstance(value, list | dict):
        return 0, 0
    inner = [shape(each) for each in (value.values() if isinstance(value, dict) else value)]
    depth = 1 + max((depth for depth, _ in inner), default=0)
    return depth, max(len(inner), 1) + sum(count for _, count in inner)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(VALUES, st.integers(1, 40) | st.just(1000), st.integers(0, 130))
def test_the_limits_are_exact(value, size, spaces):
    body, (depth, values) = json.dumps([value], ensure_ascii=False).encode(), shape([value])
    body = b" " * spaces + body  # so that any of it may lie where two words of 64 bytes meet

    def excess(**bounds):
        with patch.multiple(limits, _SLICE_BYTES=size, _SMALL_BYTES=0, **bounds):
            return limits.excess(body)

    assert excess(MAX_DEPTH=depth, MAX_VALUES=values) is None
    assert excess(MAX_DEPTH=depth - 1) == limits.TOO_DEEP
    assert excess(MAX_VALUES=values - 1) == limits.TOO_MANY


def test_an_escape_counts_wherever_it_begins():
    for spaces in range(130):
        for backslashes in range(12):
            text = "\\" * backslashes + '"' + "[" * 200
            assert limits.excess(b" " * spaces + json.dumps([text]).encode()) is None

"""The tokens that an outcome counts, with those of the provider's cache."""

import pytest

from apisix_system_one.runtime.settings import Settings
from t.behaviour.dialects import CHAT, MESSAGES, RESPONSES, every_dialect
from t.behaviour.records import Records
from t.gateways.base import Feature
from t.polling import eventually
from t.processes import free_port

USAGE = {
    CHAT: {
        "prompt_tokens": 1000,
        "completion_tokens": 7,
        "prompt_tokens_details": {"cached_tokens": 900, "cache_write_tokens": 96},
    },
    RESPONSES: {
        "input_tokens": 1000,
        "output_tokens": 7,
        "input_tokens_details": {"cached_tokens": 900, "cache_write_tokens": 96},
    },
    MESSAGES: {
        "input_tokens": 4,
        "output_tokens": 7,
        "cache_read_input_tokens": 900,
        "cache_creation_input_tokens": 96,
    },
}


@pytest.mark.needs(Feature.USAGE)
@every_dialect
@pytest.mark.parametrize("stream", [False, True])
def test_cached_tokens_are_part_of_the_input(serve, llms, dialect, records, stream):
    llms["fb"].extra = {"usage": USAGE[dialect]}
    asked = {"stream_options": {"include_usage": True}} if stream and dialect is CHAT else {}
    outcome = records.line("outcome", serve().ask(stream=stream, **asked))
    names = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens")
    assert [outcome[name] for name in names] == [1000, 900, 96, 7]


class TestWithMetricsAlone:
    @pytest.fixture
    def settings(self):
        return Settings(metrics_listen=("127.0.0.1", free_port()))

    @pytest.mark.needs(Feature.UNASKED_USAGE)
    def test_a_streams_spend_is_counted(self, serve, settings, route_id):
        serve(each={"fb": {"price": {"input": 1e6, "output": 2e6}}}).ask(stream=True)
        records = Records(settings, route_id)
        assert eventually(lambda: records.metric("spend_total"), "spend") == 11 + 2 * 7

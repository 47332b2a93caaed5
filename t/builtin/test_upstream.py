"""Where each provider is called, and how its requests are changed. Nothing is sent."""

import pytest

from apisix_system_one.gateways.shared.upstream import Unsupported, targets
from apisix_system_one.route.plugin import Instance
from apisix_system_one.route.router_conf import CHAT, MESSAGES, RESPONSES


def targets_of(provider, **fields):
    instance = {"name": "a", "description": "A.", "provider": provider, **fields}
    return targets(Instance.model_validate(instance))


@pytest.mark.parametrize(
    ("provider", "endpoint", "urls"),
    [
        ("openrouter", None, {CHAT: "https://openrouter.ai/api/v1/chat/completions"}),
        (
            "anthropic",
            "http://llm.test:81/",
            {
                MESSAGES: "http://llm.test:81/v1/messages",
                CHAT: "http://llm.test:81/v1/chat/completions",
            },
        ),
        ("openai", "http://llm.test/x/responses", {RESPONSES: "http://llm.test/x/responses"}),
        ("openai-compatible", "http://llm.test/ask?v=1", {CHAT: "http://llm.test/ask?v=1"}),
    ],
)
def test_urls_by_protocol(provider, endpoint, urls):
    found = targets_of(provider, override={"endpoint": endpoint})
    assert {protocol: str(target.url) for protocol, target in found.items()} == urls


@pytest.mark.parametrize(
    ("provider", "protocol", "expected"),
    [
        ("openai", CHAT, {"model": "m", "max_completion_tokens": 5}),
        ("openai", RESPONSES, {"model": "m", "max_tokens": 5, "max_output_tokens": 5}),
        ("anthropic", MESSAGES, {"model": "m", "max_tokens": 5}),
        ("azure-openai", CHAT, {"max_tokens": 5}),
    ],
)
def test_each_provider_has_its_own_name_for_the_allowance(provider, protocol, expected):
    override = {"endpoint": "http://llm.test", "llm_options": {"max_tokens": 5}}
    target = targets_of(provider, override=override, options={"model": "m"})[protocol]
    assert target.body.apply({"model": "auto", "max_tokens": 9}) == expected


def test_a_forced_merge_wins_and_leaves_the_clients_body_alone():
    override = {"request_body": {CHAT: {"x": {"a": 1}}}, "request_body_force_override": True}
    body = {"x": {"a": 2, "b": 2}}
    assert targets_of("openai", override=override)[CHAT].body.apply(body) == {"x": {"a": 1, "b": 2}}
    assert body == {"x": {"a": 2, "b": 2}}


@pytest.mark.parametrize(
    ("provider", "fields", "reason"),
    [
        ("vertex-ai", {}, "signed"),
        ("openai", {"auth": {"gcp": {}}}, "auth.gcp"),
        ("openai-compatible", {}, "override.endpoint"),
        ("openai", {"override": {"endpoint": f"http://{'é' * 70}.test"}}, "no URL"),
        ("openai", {"auth": {"header": {"Authorization": "Bearer SECRET\n"}}}, "line break"),
    ],
)
def test_what_cannot_be_called_is_refused(provider, fields, reason):
    with pytest.raises(Unsupported, match=reason) as caught:
        targets_of(provider, **fields)
    assert "SECRET" not in str(caught.value)


def test_a_target_does_not_print_its_keys():
    auth = {"header": {"X-Key": "SECRET"}, "query": {"key": "SECRET"}}
    assert "SECRET" not in repr(targets_of("openai", auth=auth))

"""What the built-in gateway cannot do, it refuses at start, with the reason."""

import json
import socket
import subprocess

import pytest

from apisix_system_one.gateways.shared.support import endpoints
from apisix_system_one.gateways.shared.upstream import Unsupported
from t.processes import free_port, script


@pytest.fixture
def refusal(tmp_path):
    def refusal(document, *arguments, port=None):
        file = tmp_path / "route.json"
        file.write_text(json.dumps(document))
        command = [script("apisixctl"), "serve", file, "--port", str(port or free_port())]
        result = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=60)
        assert result.returncode == 2, result.stderr
        assert "Traceback" not in result.stderr
        assert "key-of" not in result.stderr
        return result.stderr

    return refusal


def test_all_that_only_apisix_does_is_named(refusal, block):
    plugins = block(logging={"payloads": True}, _meta={"disable": True})
    route = {"uri": "/v1/*", "hosts": ["a.test"], "plugins": plugins | {"key-auth": {}}}
    message = refusal(route)
    for name in ("key-auth", "hosts", "logging", "_meta", "APISIX"):
        assert name in message


def test_other_objects_in_the_file_are_not_ignored(refusal, block):
    ours = {"id": "ours", "uri": "/v1/*", "plugins": block()}
    other = {"id": "site", "uri": "/", "plugins": {"redirect": {"uri": "/v1/models"}}}
    assert "site" in refusal({"routes": [ours, other]})
    rule = {"id": "1", "plugins": {"key-auth": {}}}
    assert "global_rules" in refusal({"routes": [ours], "global_rules": [rule]})


def test_one_of_several_routes_can_be_chosen(launch, block):
    first = {"id": "first", "uri": "/v1/*", "plugins": block()}
    second = {"id": "second", "uri": "/v1/*", "plugins": block({"threshold": 0.9})}
    assert launch({"routes": [first, second]}, "--route", "second").ask().instance == "fb"


@pytest.mark.parametrize(
    ("instance", "reason"),
    [
        ({"provider": "bedrock"}, "signed"),
        ({"auth": {"header": {"Authorization": "$secret://vault/1/key"}}}, "$secret://"),
        ({"auth": {"header": {"Authorization": "$ENV://NOT_SET_ANYWHERE"}}}, "NOT_SET_ANYWHERE"),
    ],
)
def test_an_instance_that_it_cannot_call(refusal, block, instance, reason):
    assert reason in refusal(block(a=instance))


def test_a_tier_variable_that_it_does_not_have(refusal, block):
    tiers = {"default_tier": "free", "tiers": {"free": {"instances": ["a"]}}}
    assert "consumer_group_id" in refusal(block(tiers | {"tier_variable": "consumer_group_id"}))


def test_a_local_model_that_does_not_load(refusal, block, tmp_path):
    options = {"embeddings": {"provider": "local", "model": str(tmp_path)}}
    assert str(tmp_path) in refusal(block(options))


def test_a_busy_port(refusal, block):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal(block(), port=taken.getsockname()[1])


def test_a_decision_log_that_cannot_be_written(refusal, block, tmp_path):
    assert "--decision-log" in refusal(block(), "--decision-log", tmp_path / "no" / "folder")


def test_a_field_that_only_tunes_apisix_gets_a_warning(launch, block):
    served = launch(block(streaming_flush_interval_ms=5))
    assert "streaming_flush_interval_ms" in served.process.output()


@pytest.mark.parametrize(
    ("uri", "path", "endpoint"),
    [
        ("/anything", "/anything", "openai-chat"),
        ("/team/v1/messages", "/team/v1/messages", "anthropic-messages"),
        ("/*", "/v1/responses", "openai-responses"),
        ("/v1/*", "/v1/models", "models"),
        ("/v1/*", "/v1/embeddings", None),
        ("/team/*", "/team/v1/chat/completions", "openai-chat"),
        ("/team/*", "/v1/chat/completions", None),
        ("/v1/chat/*", "/v1/responses", None),
    ],
)
def test_a_routes_uri_says_what_is_served(uri, path, endpoint):
    assert endpoints({"uri": uri}).get(path) == endpoint


@pytest.mark.parametrize("uri", ["/:team/v1/messages", "/v1/embeddings", "/v1/images/*"])
def test_a_uri_that_it_cannot_serve(uri):
    with pytest.raises(Unsupported, match="uri"):
        endpoints({"uris": [uri]})

"""What `render --for envoy` writes, and what it refuses."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from apisix_system_one.route.files import RouteFileError
from t.behaviour.routes import CHECKS
from t.gateways.envoy import envoy_command
from t.processes import script

TIERS = {"tier_variable": "http_x_tier", "default_tier": "free"}
BY_CONSUMER = {"variable": "consumer_name", "equals": "lab"}
SECRETS = {
    "auth": {"header": {"X-Key": "MARK-1"}, "query": {"key": "MARK-2"}},
    "override": {"endpoint": "https://llm.example/chat/completions?code=MARK-3&api-version=7"},
    "checks": {"active": {"req_headers": ["X-Probe: MARK-4"], "http_path": "/up?t=MARK-5"}},
}


@pytest.fixture
def validate(gateway, tmp_path):
    def validate(config):
        file = tmp_path / "envoy.json"
        file.write_text(json.dumps(config))
        command = envoy_command(file, "--mode", "validate", "--log-level", "warning")
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (result.returncode, result.stderr) == (0, "")

    return validate


@pytest.mark.parametrize("show_secrets", [True, False])
def test_every_provider_and_option_validates_without_a_warning(
    render, block, validate, show_secrets
):
    hosted = ["openai", "anthropic", "deepseek", "aimlapi", "openrouter", "gemini"]
    each = {name: {"provider": name, "override": None} for name in hosted} | {
        "azure": SECRETS | {"provider": "azure-openai"},
        "six": {"override": {"endpoint": "https://[::1]:8443"}, "checks": CHECKS},
        "tcp": {"checks": {"active": {"type": "tcp", "port": 1, "timeout": 0.25}}},
        "post": {"checks": {"active": {"http_method": "POST", "http_req_body": "{}"}}},
        "fb": {"name": "größe ]] '\\\n%s", "options": {"stop": ["]]", "'", "\n"]}},
    }
    options = {"fallback": None, "feedback": True, "pinning": True}
    fields = {"keepalive": False, "max_stream_duration_ms": 1, "max_retries": 1}
    route = block(options, each, names=each, **fields)
    validate(render(route, host="::", ext_proc=("router", 1), show_secrets=show_secrets))


@pytest.mark.parametrize("starter", ["blablador", "openai", "openrouter", "ollama"])
def test_every_starter_renders_and_validates(validate, tmp_path, starter):
    def run(*words, env=None):
        command = [script("apisixctl"), *words]
        return subprocess.run(command, env=env, capture_output=True, check=True, timeout=60).stdout

    file = tmp_path / "route.yaml"
    run("init", starter, file)
    keys = dict.fromkeys(re.findall(r"\w+_(?:KEY|TOKEN)", file.read_text()), "a-key")
    validate(yaml.safe_load(run("render", file, "--for", "envoy", env=os.environ | keys)))


def test_255_instances_validate(render, block, validate):
    route = block(names=["fb"])
    [first] = route["instances"]
    route["instances"] += [first | {"name": f"n{n}", "description": f"{n}"} for n in range(254)]
    validate(render(route))


def test_keys_are_masked_unless_they_are_asked_for(render, block, monkeypatch):
    monkeypatch.setenv("KEY_OF_B", "MARK-6")
    each = {"a": SECRETS, "b": {"auth": {"header": {"X-Key": "$ENV://KEY_OF_B"}}}}
    route = block({"auth": {"header": {"X-Key": "RANKER-KEY"}}}, each)
    shown, masked = (json.dumps(render(route, show_secrets=show)) for show in (True, False))
    assert [number for number in range(1, 7) if f"MARK-{number}" not in shown] == []
    assert "RANKER-KEY" not in shown, "only the service needs it"
    assert "MARK" not in masked
    assert "key-of-fb" not in masked
    assert "api-version=7" in masked


def test_admin_stays_on_loopback_and_the_buffer_fits_the_largest_body(render, block):
    config = render(block(max_req_body_size=12_345), host="0.0.0.0")
    assert config["admin"]["address"]["socket_address"]["address"] == "127.0.0.1"
    [front] = [each for each in config["static_resources"]["listeners"] if "address" in each]
    assert front["per_connection_buffer_limit_bytes"] == 12_345


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"each": {"a": {"provider": "bedrock"}}}, "instance 'a': provider bedrock"),
        ({"each": {"a": {"auth": {"header": {"X Key": "MARK"}}}}}, "instance 'a': auth.header"),
        ({"each": {"a": {"auth": {"header": {"K": "$secret://v/1/MARK"}}}}}, "$secret://"),
        (
            {"options": {"rules": [{"name": "r", "when": BY_CONSUMER, "only": ["a"]}]}},
            "rules[0].when.variable: only APISIX knows 'consumer_name'",
        ),
        ({"each": {"a": {"checks": {"active": {"http_req_body": "x"}}}}}, "GET and a body"),
        ({"max_response_bytes": 1000}, "max_response_bytes"),
        ({"max_req_body_size": 2**31}, "max_req_body_size"),
        (
            {"options": TIERS | {"tiers": {"free": {"instances": ["a"]}}}},
            "tiers.free lacks the fallback 'fb'",
        ),
        (
            {
                "options": TIERS
                | {"tier_variable": "consumer_name", "tiers": {"free": {"instances": ["fb"]}}}
            },
            "only APISIX knows 'consumer_name'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_envoy_cannot_express_is_refused(render, block, changes, reason):
    with pytest.raises(RouteFileError) as refusal:
        render(block(**changes))
    assert reason in str(refusal.value)
    assert "MARK" not in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"route": {"plugins": {"key-auth": {}}}}, "Envoy lacks the plugin key-auth"),
        ({"route": {"hosts": ["llm.example"]}}, "Envoy lacks the route field hosts"),
        ({"host": "gateway.example"}, "IP address"),
        ({"port": 9901}, "both 9901"),
    ],
)
def test_so_are_such_routes_and_flags(render, block, arguments, reason):
    with pytest.raises(RouteFileError, match=reason):
        render(block(), **arguments)


def test_a_second_route_is_not_left_out_in_silence(block, tmp_path):
    ours = {"id": "ours", "uri": "/v1/*", "plugins": {"ai-proxy-multi": block()}}
    other = {"id": "other", "uri": "/other", "upstream_id": "1"}
    (tmp_path / "routes.json").write_text(json.dumps({"routes": [ours, other]}))
    command = [script("apisixctl"), "render", tmp_path / "routes.json", "--for", "envoy"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (refused.returncode, "routes/other" in refused.stderr) == (2, True)
    chosen = subprocess.run([*command, "--route", "ours"], capture_output=True, timeout=60)
    assert chosen.returncode == 0


def test_rendering_needs_no_extra():
    check = (
        "import sys, apisix_system_one.gateways.envoy.bootstrap;"
        "sys.exit(bool({'grpc', 'envoy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", check], timeout=60).returncode == 0

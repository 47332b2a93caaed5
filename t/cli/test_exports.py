"""render --for adc and --for ingress."""

import json
from contextlib import closing

import pytest
import yaml

from t.apisix import node as apisix
from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.cli.run import apisixctl
from t.cli.samples import block, route

AUTH = {"header": {"Authorization": "Bearer ${{KEY}}"}}
FILES = {
    "routes": [
        {"id": "My_Chat", "uri": "/v1/*", "desc": "Uses ${HOME}.", "service_id": "s"}
        | {"priority": 2, "plugins": {"limit-count": {"count": "${{COUNT:=5}}"}}}
    ],
    "services": [
        {"id": "s", "hosts": ["h.test"], "plugins": {"key-auth": {}, "mine": {"auth": AUTH}}}
    ],
}


def render(tool, files, *flags, **env):
    return apisixctl("render", "-", "--for", tool, *flags, input=json.dumps(files), env=env)


def test_adc_gets_routes_under_services_and_its_own_variables():
    done = render("adc", FILES, KEY="KEY-MARK")
    [service] = yaml.safe_load(done.stdout)["services"]
    [found] = service.pop("routes")
    assert service == {"name": "My_Chat"}
    plugins = found.pop("plugins")
    assert found == {"name": "My_Chat", "id": "My_Chat", "uris": ["/v1/*"]} | {
        "hosts": ["h.test"],
        "priority": 2,
        "description": r"Uses \${HOME}.",
    }
    assert list(plugins) == ["key-auth", "mine", "limit-count"]
    assert plugins["mine"]["auth"]["header"] == {"Authorization": "Bearer ${KEY}"}
    assert ("${{" in done.stdout, "set KEY" in done.stderr) == (False, True)
    assert "Bearer KEY-MARK" in render("adc", FILES, "--show-secrets", KEY="KEY-MARK").stdout


def test_the_ingress_controller_gets_an_apisixroute():
    done = render("ingress", FILES)
    found = yaml.safe_load(done.stdout)
    assert (found["kind"], found["metadata"]) == ("ApisixRoute", {"name": "my-chat"})
    [rule] = found["spec"]["http"]
    assert (rule["match"], rule["priority"]) == ({"paths": ["/v1/*"], "hosts": ["h.test"]}, 2)
    config = {"auth": {"header": {"Authorization": "$ENV://KEY_VALUE"}}}
    assert rule["plugins"][1] == {"name": "mine", "enable": True, "config": config}
    assert "KEY_VALUE, with the value 'Bearer $(KEY)'" in done.stderr


def one_instance(**fields):
    instance = {"name": "a", "description": "All.", "provider": "anthropic"} | fields
    plugin = {"balancer": {"algorithm": "system_one"}, "instances": [instance]}
    return {"ai-proxy-multi": plugin | {"system_one_opts": {"embeddings": {"provider": "local"}}}}


@pytest.mark.parametrize(("tool", "key"), [("adc", "${KEY}"), ("ingress", "$ENV://KEY")])
def test_an_api_version_and_a_variable_with_a_default_are_not_masked(tool, key):
    header = {"x-api-key": "${{KEY:=MARK}}", "anthropic-version": "2023-06-01"}
    done = render(tool, one_instance(auth={"header": header}))
    assert f"x-api-key: {key}\n" in done.stdout
    assert "anthropic-version: '2023-06-01'" in done.stdout
    assert "MARK" not in done.output
    assert "masked" not in done.stderr


def test_a_variable_in_a_health_checks_header_works_only_with_adc():
    files = one_instance(checks={"active": {"req_headers": ["Authorization: Bearer ${{KEY}}"]}})
    assert "Authorization: Bearer ${KEY}" in render("adc", files).stdout
    done = render("ingress", files)
    assert (done.exit_code, "req_headers" in done.stderr) == (2, True)


def test_the_warning_names_each_masked_field():
    done = render("adc", one_instance(auth={"header": {"X-Team": "blue"}}))
    assert "instances[0].auth.header.X-Team: is masked" in done.stderr


@pytest.mark.parametrize("tool", ["adc", "ingress"])
def test_a_literal_key_is_masked(tool):
    done = render(tool, {"ai-proxy-multi": block()})
    assert (done.exit_code, "MARK" in done.output, "masked" in done.stderr) == (0, False, True)


@pytest.mark.parametrize(
    ("tool", "files", "message"),
    [
        ("ingress", route(vars=[["http_a", "==", "b"]]), "vars cannot be rendered"),
        ("adc", route(upstream_id="u"), "upstream_id cannot be rendered"),
        ("adc", route(status=0), "status cannot be rendered"),
        ("adc", route(service_id="elsewhere"), "services/elsewhere must be in the files"),
        ("adc", {"services": FILES["services"]}, "a route in the files must use it"),
        ("ingress", {"routes": [route("a_b"), route("a.b")]}, "a-b in Kubernetes too"),
    ],
)
def test_what_the_tool_cannot_take_is_refused(tool, files, message):
    done = render(tool, files)
    assert (done.exit_code, done.stdout, message in done.stderr) == (2, "", True)


def test_apisix_resolves_the_references_for_the_ranker_and_the_instances(system_one, llms):
    if reason := apisix.unavailable():
        pytest.skip(f"apisix: {reason}")
    instances = [routes.instance(llms[name], auth=AUTH) for name in ("a", "fb")]
    plugin = routes.block(system_one, instances, {"auth": AUTH})
    [rule] = yaml.safe_load(render("ingress", {"ai-proxy-multi": plugin}).stdout)["spec"]["http"]
    plugins = {each["name"]: each["config"] for each in rule["plugins"]}
    text = yaml.safe_dump({"routes": [{"uris": rule["match"]["paths"], "plugins": plugins}]})
    system_one.key, system_one.probabilities = "k-1", {"a": 1}
    with closing(apisix.Node(routes=f"{text}#END\n", env={"KEY_VALUE": "Bearer k-1"})) as node:
        node.start().runner.start()
        node.wait_for("/v1/models")
        assert Client(node.url, CHAT).ask().picked == "a"
    assert llms["a"].last.headers["Authorization"] == "Bearer k-1"

"""Restrictions hold when the bootstrap and the service have different versions of the route."""

import json
import re
from pathlib import Path

import pytest
import yaml

from t.behaviour.client import fresh

# What release 63c34ad rendered for the instances a, b and fb, on the ports 8001 to 8003.
RELEASED = Path(__file__).parents[1] / "released" / "envoy.yaml"

SECRET = {"X-Class": "secret"}
BY_HEADER = {"name": "class", "when": {"variable": "http_x_class", "equals": "secret"}}
BY_TEXT = {"name": "cases", "when": {"text": r"CASE-\d+"}}


@pytest.fixture
def reload(gateway, block):
    """Gives the service, and not Envoy, the block that these arguments make."""

    def reload(*args, **kwargs):
        route = json.loads(gateway.file.read_text())
        route["plugins"]["ai-proxy-multi"] = block(*args, **kwargs)
        gateway.file.write_text(json.dumps(route))
        gateway.reload_service(route["id"])

    return reload


@pytest.fixture
def released(serve, gateway, llms):
    """Like `serve`, but Envoy runs the release's bootstrap."""

    def released(options=None):
        client = serve(options)
        ports = {"9080": gateway.port, "9002": gateway.service_port, "9901": gateway.admin_port}
        ports |= {"8001": llms["a"].port, "8002": llms["b"].port, "8003": llms["fb"].port}
        text = re.sub(r"(?<=port_value: )\d+", lambda n: str(ports[n[0]]), RELEASED.read_text())
        gateway.run_envoy(yaml.safe_load(text))
        return client

    return released


def test_a_rule_that_the_service_lacks_is_enforced_by_envoy(serve, reload, gateway, llms):
    client = serve({"rules": [BY_HEADER | {"only": ["b"]}]})
    reload()
    assert [client.ask(headers=each).instance for each in ({}, SECRET)] == ["a", "b"]
    llms["b"].status = 503
    assert client.ask(headers=SECRET).status == 503
    assert (llms["a"].calls, llms["fb"].calls) == (1, 0)
    assert "other rules or pinning" in gateway.logs()


def test_a_text_rule_is_left_to_the_service_only_while_it_has_that_very_rule(serve, reload):
    rule = BY_TEXT | {"only": ["b"]}
    client = serve({"rules": [rule]})
    reload({"rules": [{"name": "new", "when": {"text": "other"}, "only": ["fb"]}, rule]})
    assert [client.ask(fresh(text)).instance for text in ("Frogs", "CASE-1")] == ["a", "b"]
    reload({"rules": [rule | {"when": {"text": "CASE-9"}}]})
    assert client.ask(fresh("On CASE-1")).instance == "b"


def test_private_text_is_not_ranked_by_a_service_that_lacks_the_rule(serve, reload, system_one):
    client = serve({"rules": [BY_HEADER | {"private": True}]})
    reload()
    assert (client.ask(headers=SECRET).reason, system_one.calls) == ("runner_unavailable", 0)
    assert (client.ask().reason, system_one.calls) == ("ranked", 1)


def test_strict_pinning_that_the_service_lacks_is_enforced_by_envoy(serve, reload):
    client = serve({"pinning": "strict"})
    reload()
    assert [client.ask(model=model).instance for model in ("auto", "b")] == ["a", "b"]
    assert (
        client.post(rb'{"model": "auto", "mod\u0065l": "\u0066b", "messages": []}').picked == "fb"
    )
    assert client.ask(model="typo").status == 404


def test_a_header_that_envoy_does_not_pass_on_counts_as_matched(serve, reload):
    client = serve()
    reload({"rules": [BY_HEADER | {"only": ["b"]}]})
    assert client.ask().instance == "b"


def test_nobody_stands_in_for_an_instance_that_envoy_does_not_know(serve, reload, llms):
    client = serve()
    reload({"rules": [BY_TEXT | {"only": ["new"]}]}, names=("a", "b", "fb", "new"))
    answer = client.ask("What became of CASE-12?")
    assert (answer.status, "Render the bootstrap again" in answer.text) == (503, True)
    assert sum(llm.calls for llm in llms.values()) == 0


def test_the_model_list_follows_a_rule_on_a_header(serve, gateway):
    client = serve({"pinning": True, "rules": [BY_HEADER | {"only": ["b"]}]})
    assert (client.models(), client.models(SECRET)) == (["auto", "a", "b", "fb"], ["auto", "b"])
    assert client.get("/v1/models/a", SECRET).status == 404
    gateway.kill_router()
    assert client.models(SECRET) == ["auto", "a", "b", "fb"]


def test_the_releases_bootstrap_still_works(released, llms):
    client = released()
    assert (client.ask().instance, client.ask(stream=True).reason) == ("a", "ranked")
    llms["a"].status = 503
    assert {client.ask().instance for _ in range(8)} == {"b"}
    assert llms["a"].calls == 2 + 5, "five failures cool it"


def test_and_the_service_holds_its_rules_behind_it(released):
    assert released({"rules": [BY_HEADER | {"only": ["b"]}]}).ask(headers=SECRET).instance == "b"

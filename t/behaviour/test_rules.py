"""Rules: what must stay on some instances does, and what cannot be checked counts as matched."""

import json
from dataclasses import replace

import pytest

from t.behaviour.client import fresh
from t.behaviour.dialects import RESPONSES, every_dialect, in_dialects
from t.gateways.base import Feature

SECRET = {"X-Data-Class": "secret"}
BY_HEADER = {
    "name": "confidential",
    "when": {"variable": "http_x_data_class", "equals": "secret"},
    "only": ["c", "b"],
    "private": True,
}
BY_TEXT = {"name": "cases", "when": {"text": r"CASE-\d{6}"}, "only": ["c"], "private": True}
CASE = "What should we do next about CASE-123456, the matter of the flooded cellar?"


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.6, "b": 0.4}


def test_a_header_narrows_the_instances_and_keeps_the_text_from_the_ranker(serve, system_one):
    client = serve({"rules": [BY_HEADER]})
    answer = client.ask(headers=SECRET)
    assert (answer.instance, answer.reason, system_one.calls) == ("c", "rule", 0)
    assert answer.headers["X-AI-System-One-Rules"] == "confidential"
    assert client.ask(headers={"X-Data-Class": "public"}).instance == "a"
    assert client.ask(headers={"x_data_class": "public", **SECRET}).instance == "c"


def test_without_private_the_ranker_chooses_among_those_left(serve):
    answer = serve({"rules": [BY_HEADER | {"private": False}]}).ask(headers=SECRET)
    assert (answer.instance, answer.reason) == ("b", "ranked")


def test_when_those_left_are_down_the_client_gets_their_error(serve, llms, calls):
    llms["b"].status = llms["c"].status = 503
    assert serve({"rules": [BY_HEADER]}).ask(headers=SECRET).status == 503
    assert calls() == {"b": 1, "c": 1}


@every_dialect
def test_text_is_found_anywhere_in_the_conversation(serve, dialect):
    client = serve({"rules": [BY_TEXT]})
    assert client.ask().instance == "a"
    assert client.ask(system=CASE).instance == "c"
    assert client.ask(fresh(), dialect.assistant(CASE), fresh()).instance == "c"
    assert client.ask(fresh(), *dialect.tool_round("call_1", CASE)).instance == "c"
    assert client.ask(f"{'Some padding. ' * 9000}{CASE}{' More padding.' * 9000}").instance == "c"
    escaped = json.dumps(dialect.body([dialect.user(CASE)])).replace("CASE", r"\u0043ASE")
    assert client.post(escaped.encode()).instance == "c"
    twice = escaped.replace('"content": "', f'"content": "{CASE}", "content": "').replace(
        r"\u0043ASE", "FILE"
    )
    assert client.post(twice.encode()).instance == "c"


def test_a_match_holds_for_the_rest_of_the_conversation(serve, dialect):
    client = serve({"rules": [BY_HEADER]})
    turns = [fresh()]
    assert client.ask(*turns, headers=SECRET).instance == "c"
    assert client.ask(*turns).instance == "a", "the same words may begin another conversation"
    for _ in range(3):
        turns += [dialect.assistant("Noted."), fresh()]
        assert client.ask(*turns).instance == "c"


@in_dialects(RESPONSES)
@pytest.mark.needs(Feature.RESPONSE_ID)
def test_and_through_previous_response_id(serve, llms):
    client = serve({"rules": [BY_TEXT | {"only": ["c", "b"]}]})
    secret, plain = client.ask(CASE), client.ask()
    for _ in range(2):
        secret = client.ask(previous_response_id=secret.response_id)
        plain = client.ask(previous_response_id=plain.response_id)
        assert secret.headers["X-AI-System-One-Rules"] == "cases"
        assert (plain.instance, plain.headers.get("X-AI-System-One-Rules")) == ("a", None)
    assert client.ask(previous_response_id="resp_forgotten").instance == "c"


def test_rules_that_leave_nothing_are_named(serve, calls):
    client = serve({"rules": [BY_HEADER | {"only": ["b"]}, BY_TEXT]})
    answer = client.ask(CASE, headers=SECRET)
    assert (answer.status, calls()) == (403, {})
    assert "'confidential', 'cases'" in answer.text
    assert "123456" not in answer.text


def test_a_request_that_outgrows_those_left_is_refused(serve, calls):
    client = serve({"rules": [BY_TEXT]}, each={"c": {"capabilities": {"context_window": 100}}})
    answer = client.ask(CASE * 50)
    assert (answer.status, "'cases'" in answer.text, calls()) == (400, True, {})


def test_the_first_allowed_prefer_leads_with_no_ranking(serve, system_one, llms, dialect):
    rules = [
        {"name": "tools", "when": {"has_tools": True}, "prefer": "a"},
        {"name": "long", "when": {"min_tokens": 300}, "prefer": "b"},
        BY_HEADER | {"private": False},
    ]
    client, long = serve({"rules": rules}), fresh() * 40
    assert client.ask(long, tools=dialect.tools()).instance == "a"
    answer = client.ask(long, tools=dialect.tools(), headers=SECRET)
    assert (answer.instance, answer.reason, system_one.calls) == ("b", "rule", 0)
    llms["b"].status = 503
    assert client.ask(long).instance == "fb"


@pytest.mark.needs(Feature.SEPARATE_ROUTER)
@pytest.mark.parametrize("fault", ["kill_router", "freeze_router"])
def test_without_the_router_text_counts_as_matched_and_variables_are_exact(serve, gateway, fault):
    rules = [BY_HEADER | {"only": ["b"]}, BY_TEXT | {"only": ["b", "c", "fb"]}]
    client = serve({"rules": rules, "fallback": "a", "timeout": 500})
    getattr(gateway, fault)()
    assert client.ask(headers=SECRET).instance == "b"
    assert client.ask().instance in ("b", "c", "fb")


class TestRecords:
    @pytest.fixture
    def settings(self, recording):
        return replace(recording, log_prompts=True)

    def test_they_name_the_rule_and_never_the_text(self, serve, records, gateway, system_one):
        shadow = {"name": "dark", "shadow": True, "instructions": "Which?"}
        client = serve({"rules": [BY_TEXT | {"only": ["b", "c"]}], "variants": [shadow]})
        secret, plain = client.ask(CASE), client.ask()
        line = records.line("decision", secret)
        assert (line["rules"], line["private"], "prompt" in line) == (["cases"], True, False)
        assert "frog" in records.line("decision", plain)["prompt"]
        records.line("shadow", plain)
        assert records.metric("rule_matches_total", rule="cases") == 1
        assert "123456" not in f"{gateway.logs()} {system_one.states}"

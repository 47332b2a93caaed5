"""During an upgrade, the released overlay meets this runner, or this overlay the released one."""

import subprocess
import tarfile
from io import BytesIO

import pytest

from t.apisix.node import ROOT, Node
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT, MESSAGES, RESPONSES
from t.behaviour.records import Records

RELEASE = "63c34ad"
TIERS = {
    "tiers": {"free": {"instances": ["c"]}, "paid": {"instances": ["a", "b", "fb"]}},
    "default_tier": "paid",
    "tier_variable": "http_x_tier",
}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    command = ["git", "archive", RELEASE, "lua-overlay", "plugin-runner"]
    try:
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"the release {RELEASE} is not in this checkout's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def nodes(etcd, release):
    """By which of their two parts is the released one."""
    both = {"overlay": Node(etcd=etcd, overlay=release / "lua-overlay"), "runner": Node(etcd=etcd)}
    try:
        for old, node in both.items():
            node.decision_log = node.folder / "decisions.jsonl"
            env = {"PYTHONPATH": str(release / "plugin-runner")} if old == "runner" else {}
            node.start().runner.start("--decision-log", node.decision_log, env=env)
        yield both
    finally:
        for node in both.values():
            node.close()


@pytest.fixture
def serve(nodes, name, uris, client_of):
    def put(old, block):
        nodes[old].put(f"routes/{name}", {"uris": uris, "plugins": {"ai-proxy-multi": block}})
        return client_of(nodes[old])

    return put


@pytest.mark.parametrize("old", ["overlay", "runner"])
def test_a_released_route_works_in_full(nodes, serve, block, llms, name, old):
    each = {"b": {"capabilities": {"context_window": 10**7}, "price": {"input": 1, "output": 2}}}
    client = serve(old, block(TIERS | {"pinning": True, "feedback": True}, each))
    for dialect in (CHAT, RESPONSES, MESSAGES):
        for stream in (False, True):
            answer = Client(client.url, dialect).ask(stream=stream, headers={"session-id": "s"})
            assert (answer.status, answer.picked, answer.reason) == (200, "b", "ranked")
    assert client.ask("Many words. " * 200_000).reason == "ranked"
    assert client.ask(model="a").reason == "pinned"
    assert client.ask(headers={"X-Tier": "free"}).instance == "c"
    assert client.models() == ["auto", "a", "b", "fb"]
    assert client.post({"id": answer.decision, "good": True}, "/v1/feedback").status == 202

    llms["b"].status = 503
    responses = Client(client.url, RESPONSES)
    first = responses.ask()
    outcome = Records(nodes[old], name).line("outcome", first)
    assert (outcome["failed"], outcome["input_tokens"]) == ([{"instance": "b", "status": 503}], 11)
    llms["b"].status = 200
    assert responses.ask(previous_response_id=first.response_id).instance == "a"


def test_a_released_route_has_the_same_digest_in_both_overlays(nodes, name, uris, block):
    show = """return function(_, ctx)
        local conf = ctx.matched_route.value.plugins["ai-proxy-multi"]
        return 200, require("system_one.route").get(conf, ctx).json
    end"""
    each = {"a": {"override": {"endpoint": "http://llm.test/v1/responses"}, "examples": ["Hi."]}}
    each["b"] = {"provider": "anthropic", "options": {"max_tokens": 9}}
    plugins = {"ai-proxy-multi": block(TIERS | {"ignore_tags": []}, each)}
    plugins["serverless-pre-function"] = {"functions": [show]}
    nodes["overlay"].put(f"routes/{name}", {"uris": uris, "plugins": plugins})
    sent = []
    for node in nodes.values():
        node.wait_for(f"/{name}/v1/models")
        sent.append(Client(f"{node.url}/{name}", CHAT).get("/v1/models").json)
    assert sent[0] == sent[1]
    assert sent[0]["route"] == name


def test_calls_that_the_old_runner_refuses_do_not_open_the_breaker(nodes, serve, block, llms):
    client = serve("runner", block({"pinning": True}))
    for _ in range(8):
        count = client.post(MESSAGES.body([MESSAGES.user("Hi")]), "/v1/messages/count_tokens")
        assert count.json["input_tokens"] > 0
        assert client.get("/v1/responses/resp_1").status == 503
    assert "refuses count_tokens" in nodes["runner"].error_log.read_text()
    assert not any(llm.calls for llm in llms.values())
    assert client.get("/v1/models/a").json["id"] == "a"
    assert client.get("/v1/models/nobody").status == 404
    llms["b"].status, llms["b"].headers = 429, {"Retry-After": "60"}
    assert {(each.instance, each.reason) for each in (client.ask() for _ in range(8))} == {
        ("a", "ranked")
    }


def test_restrictions_hold_although_the_old_runner_cannot_read_them(serve, block, llms, system_one):
    rule = {"name": "r", "when": {"text": "SECRET"}, "only": ["a", "c"], "private": True}
    client = serve("runner", block({"rules": [rule], "pinning": "strict"}))
    assert client.ask("A SECRET").instance == "a"
    assert client.ask(model="c").instance == "c"
    assert [client.ask(model=model).status for model in ("b", "typo")] == [403, 404]
    assert (system_one.calls, llms["b"].calls, llms["fb"].calls) == (0, 0, 0)


def test_the_old_overlay_refuses_restrictions_that_it_cannot_keep(nodes, block):
    rule = {"name": "r", "when": {"text": "SECRET"}, "only": ["a"]}
    for options in ({"rules": [rule]}, {"pinning": "strict"}):
        route = {"uri": "/x", "plugins": {"ai-proxy-multi": block(options)}}
        assert nodes["overlay"].admin("PUT", "routes/new", route).status_code == 400

"""The shared cases that need APISIX's own providers. t/lua has the others."""

import json

import pytest

from apisix_system_one.gateways.shared import limits
from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT, MESSAGES, RESPONSES
from t.cases import merged
from t.lua.test_rules import cases

DIALECTS = {"openai-chat": CHAT, "openai-responses": RESPONSES, "anthropic-messages": MESSAGES}

# It answers in the rewrite phase, so no provider's real host is ever called.
SHOW_PROTOCOLS = """return function(_, ctx)
    local instance = require("apisix.core").request.get_json_request_body_table()
    local conf = {system_one_opts = {}, instances = {instance}}
    return 200, require("system_one.route").get(conf, ctx).json
end"""


@pytest.fixture(scope="module")
def protocols_of(node):
    plugins = {"serverless-pre-function": {"phase": "rewrite", "functions": [SHOW_PROTOCOLS]}}
    node.put("routes/protocols", {"uri": "/protocols", "plugins": plugins})
    node.wait_for("/protocols")
    client = Client(node.url, CHAT)
    return lambda instance: client.post(instance, "/protocols").json["instances"][0]["protocols"]


@cases("bodies", "protocols")
def test_protocols(protocols_of, case):
    override = merged({}, {"endpoint": case["endpoint"]})
    spoken = protocols_of({"name": "a", "provider": case["provider"], "override": override})
    assert set(spoken) - {"passthrough", "openai-embeddings"} == set(case["apisix"])


@cases("bodies", "parameters")
def test_parameters(serve, system_one, llms, case):
    dialect = DIALECTS[case["protocol"]]
    instance = merged(routes.instance(llms["a"], options=None), case["instance"])
    client = serve(routes.block(system_one, [instance], {"fallback": None}))
    conversation = dialect.body([dialect.user("Hello.")])
    conversation.pop("max_tokens", None)
    assert client.post(conversation | case["body"], dialect.path).status == 200
    assert llms["a"].last.json == conversation | case["sent"]


@cases("bodies", "limits")
def test_limits_with_the_real_regex_engine(serve, block, case):
    body = "".join(text * times for text, times in case["parts"]).encode()
    answer = serve(block()).post(body)
    messages = {"too_deep": limits.TOO_DEEP, "too_many": limits.TOO_MANY}
    if case["refused"]:
        assert answer.json["error"]["message"] == messages[case["refused"]]
    else:
        assert answer.status == 200


def test_a_text_with_a_million_escapes_is_within_the_limits(serve, block):
    assert serve(block()).ask('"a"\n' * 400_000).instance == "b"


def test_a_converted_request_is_fitted_too(serve, block, llms):
    fields = {
        "capabilities": {"max_output_tokens": 50},
        "parameters": {"drop": ["top_p"], "rename": {"max_completion_tokens": "max_tokens"}},
    }
    client = Client(serve(block(each={"b": fields})).url, MESSAGES)
    assert client.ask(max_tokens=900, top_p=0.5).instance == "b"
    sent = llms["b"].last.json
    assert (sent["max_tokens"], {"top_p", "max_completion_tokens"} & sent.keys()) == (50, set())


def test_a_merged_override_does_not_reach_the_next_attempt(serve, block, llms):
    override = {"endpoint": llms["b"].url, "request_body": {"openai-chat": {"x": {"y": {"b": 1}}}}}
    llms["b"].status = 503
    assert serve(block(each={"b": {"override": override}})).ask(x={"y": {"own": 1}}).instance == "a"
    assert llms["b"].last.json["x"] == {"y": {"own": 1, "b": 1}}
    assert json.loads(llms["a"].last.body)["x"] == {"y": {"own": 1}}

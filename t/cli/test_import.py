"""import, from LiteLLM configs and stock routes. Every secret in them has MARK in it."""

import json
import re

import pytest

from apisix_system_one.route.files import load_route
from t.cli.run import apisixctl

LITELLM = """\
model_list:
  - model_name: chat
    litellm_params: {model: openai/gpt-4o, api_key: sk-ONE-MARK, weight: 3, temperature: 0.2}
    model_info:
      description: General questions.
      max_input_tokens: 128000
      max_output_tokens: 16384
      supports_vision: true
      input_cost_per_token: 2.5e-06
      output_cost_per_token: 0.00001
  - model_name: chat
    litellm_params:
      model: azure/my-4o
      api_base: https://eu.example.test/
      api_key: os.environ/AZURE_KEY
      api_version: 2024-10-21
      weight: 1
      stream_timeout: 5
  - model_name: coder
    litellm_params: {model: ollama/qwen2.5-coder, api_base: "http://gpu:11434"}
  - model_name: vectors
    litellm_params: {model: openai/text-embedding-3-small, api_key: sk-ONE-MARK}
  - model_name: titan
    litellm_params: {model: bedrock/amazon.nova-pro-v1:0, aws_secret_access_key: AWS-MARK}
router_settings:
  routing_strategy: least-busy
  model_group_alias: {gpt-4: chat}
litellm_settings: {request_timeout: 90}
general_settings: {master_key: sk-MASTER-MARK}
"""


@pytest.fixture
def imported(write, monkeypatch):
    """The route that a file becomes, with each variable set to its own name, and stderr."""

    def run(content):
        done = apisixctl("import", write("source", content))
        assert done.exit_code == 0, done.stderr
        assert "MARK" not in done.output
        for name in re.findall(r"^set: (\w+)", done.stderr, re.MULTILINE):
            monkeypatch.setenv(name, "https://h.test" if "BASE" in name else name)
        return load_route(write("route.yaml", done.stdout)), done

    return run


def lost(done):
    return "\n".join(re.findall(r"^not carried over: (.*)", done.stderr, re.MULTILINE))


def test_a_litellm_config(imported):
    route, done = imported(LITELLM)
    openai, azure, coder = route.conf.instances
    assert [each.name for each in route.conf.instances] == ["chat-1", "chat-2", "coder"]
    assert openai.aliases == azure.aliases == ["chat", "gpt-4"]
    assert openai.description == azure.description == "General questions."
    assert (openai.weight, azure.weight, route.conf.timeout) == (3, 1, 90_000)
    assert openai.auth.header == {"Authorization": "Bearer OPENAI_API_KEY"}
    assert openai.override.request_body == {"openai-chat": {"temperature": 0.2}}
    assert (openai.price.input, openai.price.output) == (2.5, 10)
    assert openai.capabilities.model_dump(exclude_none=True) == {
        "context_window": 128000,
        "max_output_tokens": 16384,
        "vision": True,
    }
    assert azure.auth.header == {"api-key": "AZURE_KEY"}
    assert azure.override.endpoint == (
        "https://eu.example.test/openai/deployments/my-4o/chat/completions?api-version=2024-10-21"
    )
    assert (coder.override.endpoint, coder.auth.header) == ("http://gpu:11434", {})
    assert re.findall(r"description: (.*)  # DRAFT", done.stdout) == ["Requests for coder."]
    assert route.conf.system_one_opts.pinning == "strict"
    for name in ("stream_timeout", "(vectors)", "(titan)", "routing_strategy", "master_key"):
        assert name in lost(done)
    assert len(lost(done).splitlines()) == 5


def one_model(**params):
    return {"model_list": [{"model_name": "m", "litellm_params": params}]}


@pytest.mark.parametrize(
    ("params", "provider", "model", "endpoint"),
    [
        ({"model": "gpt-4o"}, "openai", "gpt-4o", None),
        ({"model": "claude-haiku-4-5"}, "anthropic", "claude-haiku-4-5", None),
        ({"model": "openrouter/qwen/qwen3"}, "openrouter", "qwen/qwen3", None),
        ({"model": "vertex_ai/gemini-2.5-pro"}, "vertex-ai", "google/gemini-2.5-pro", None),
        ({"model": "groq/x"}, None, "x", "https://api.groq.com/openai/v1/chat/completions"),
        ({"model": "hosted_vllm/a/b", "api_base": "http://h:1/v1/"}, None, "a/b", "http://h:1"),
        ({"model": "openai/x", "api_base": "http://h"}, None, "x", "http://h/chat/completions"),
        (
            {"model": "a/b", "custom_llm_provider": "openai", "api_base": "os.environ/BASE"},
            *(None, "a/b", "https://h.test/chat/completions"),
        ),
        (
            {"model": "anthropic/x", "api_base": "https://h/proxy"},
            *("anthropic", "x", "https://h/proxy/v1/messages"),
        ),
    ],
)
def test_providers_and_addresses(imported, params, provider, model, endpoint):
    [instance] = imported(one_model(**params))[0].conf.instances
    assert instance.provider == (provider or "openai-compatible")
    assert (instance.options["model"], instance.override.endpoint) == (model, endpoint)


def test_different_keys_never_share_a_variable(imported):
    keys = [{"api_key": "A-MARK"}, {}, {"api_key": "B-MARK"}, {"api_key": "A-MARK"}]
    config = {"model_list": [one_model(model="gpt-4o", **key)["model_list"][0] for key in keys]}
    a, default, b, again = (
        i.auth.header["Authorization"] for i in imported(config)[0].conf.instances
    )
    assert (a == again, len({a, b, default}), default) == (True, 3, "Bearer OPENAI_API_KEY")


@pytest.mark.parametrize("prefix", ["azure/o_series/", "azure/gpt5_series/", "azure/responses/"])
def test_a_prefix_that_only_litellm_reads_is_not_in_the_deployments_name(imported, prefix):
    route, done = imported(one_model(model=f"{prefix}mine", api_base="https://h"))
    [instance] = route.conf.instances
    assert instance.options["model"] == "mine"
    assert instance.override.endpoint.startswith("https://h/openai/deployments/mine/chat/")
    assert prefix.removeprefix("azure/") in lost(done)


def replicas(*params):
    return {"model_list": [one_model(model="gpt-4o", **each)["model_list"][0] for each in params]}


def test_a_deployment_of_weight_0_stays_a_standby(imported):
    route, _ = imported(replicas({"weight": 0, "rpm": 100}, {"weight": 3}))
    assert [each.weight for each in route.conf.instances] == [0, 3]


@pytest.mark.parametrize(
    ("other", "settings", "seconds"),
    [({}, {}, 600), ({}, {"request_timeout": 90}, 90), ({"timeout": 20}, {"timeout": 90}, 20)],
)
def test_one_deployments_short_timeout_does_not_cut_off_another(imported, other, settings, seconds):
    config = replicas({"timeout": 5}, other) | {"litellm_settings": settings}
    assert imported(config)[0].conf.timeout == 1000 * seconds


def test_an_utterance_does_not_read_the_environment(imported):
    routes = [{"name": "m", "description": "CI, ${{HOME}}", "utterances": ["Why ${{ PATH }}?"]}]
    router = {"model": "auto_router/a", "auto_router_config": json.dumps({"routes": routes})}
    config = one_model(model="gpt-4o")
    config["model_list"].append({"model_name": "auto", "litellm_params": router})
    [instance] = imported(config)[0].conf.instances
    assert (instance.description, instance.examples) == ("CI, $ {{HOME}}", ["Why $ {{ PATH }}?"])


def test_a_config_whose_master_key_is_in_the_environment_gets_the_warning_too(imported):
    assert "NO AUTHENTICATION" in imported(one_model(model="gpt-4o"))[1].stderr


def test_a_health_checks_header_keeps_its_name_and_shares_the_instances_variable(imported):
    instance = {"name": "a", "provider": "openai", "weight": 1}
    instance["auth"] = {"header": {"Authorization": "Bearer A-MARK"}}
    instance["checks"] = {"active": {"req_headers": ["Authorization: Bearer A-MARK"]}}
    [instance] = imported({"ai-proxy-multi": {"instances": [instance]}})[0].conf.instances
    assert instance.checks.active.req_headers == ["Authorization: Bearer A_API_KEY"]


def test_fallbacks(imported):
    settings = "  fallbacks: [{chat: [coder]}]\nlitellm_settings"
    route, done = imported(LITELLM.replace("litellm_settings", settings))
    options = route.conf.system_one_opts
    assert (options.fallback, options.pinning) == ("coder", True)
    assert "the order of fallbacks" in lost(done)


@pytest.mark.parametrize("inline", [False, True])
def test_an_auto_router(imported, write, inline):
    routes = [
        {"name": "coder", "description": "Code.", "utterances": ["fix it", "404"]},
        {"name": "chat", "utterances": ["hello"], "score_threshold": 0.5},
    ]
    text = write("router.json", {"routes": routes}).read_text()
    params = {"model": "auto_router/a", "auto_router_default_model": "chat"}
    params |= {"auto_router_embedding_model": "vectors"}
    params |= {"auto_router_config": text} if inline else {}
    params |= {} if inline else {"auto_router_config_path": "/in/a/container/router.json"}
    entry = json.dumps({"model_name": "smart", "litellm_params": params})
    route, done = imported(LITELLM.replace("router_settings", f"  - {entry}\nrouter_settings"))
    options, (one, two, coder) = route.conf.system_one_opts, route.conf.instances
    assert (coder.description, coder.examples) == ("Code.", ["fix it", "404"])
    assert one.examples == two.examples == ["hello"]
    assert (options.fallback, options.pinning) == ("chat-1", True)
    assert options.embeddings.model == "text-embedding-3-small"
    assert options.embeddings.auth.header == one.auth.header
    assert "score_threshold" in lost(done)


def stock(algorithm, **fields):
    def instance(name, **more):
        auth = {"header": {"Authorization": f"Bearer {name}-MARK"}}
        return {"name": name, "provider": "openai", "weight": 1, "auth": auth, **more}

    instances = [
        instance("code", examples=["fix my loop"], threshold=0.6, options={"model": "big"}),
        instance("rest", examples=["hello"], priority=2, colour="red"),
    ]
    block = {"balancer": {"algorithm": algorithm}, "instances": instances, **fields}
    plugins = {"key-auth": {}, "ai-proxy-multi": block}
    return {"id": 7, "uri": "/v1/*", "hosts": ["h.test"], "plugins": plugins, "create_time": 1}


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda route: route,
        lambda route: {"routes": [route], "consumers": [{"username": "u"}]},
        lambda route: {"key": "/apisix/routes/7", "value": route},
        lambda route: {"total": 1, "list": [{"key": "/apisix/routes/7", "value": route}]},
    ],
    ids=["route", "standalone", "get", "list"],
)
def test_a_semantic_route_keeps_all_but_its_cosines(imported, wrapped):
    embeddings = {"provider": "openai", "model": "e", "auth": {"query": {"key": "E-MARK"}}}
    options = {"embeddings": embeddings, "threshold": 0.7, "fallback": "code"}
    route, done = imported(wrapped(stock("semantic", semantic_opts=options)))
    assert (route.id, route.value["uri"], route.value["hosts"]) == ("7", "/v1/*", ["h.test"])
    assert "key-auth" in route.value["plugins"]
    options, code = route.conf.system_one_opts, route.conf.instances[0]
    assert (options.fallback, options.threshold, options.embeddings.model) == ("code", 0.3, "e")
    assert (code.examples, code.threshold) == (["fix my loop"], None)
    assert code.auth.header == {"Authorization": "Bearer CODE_API_KEY"}
    for name in ("semantic_opts.threshold", "instances[0].threshold", "priority", "colour"):
        assert name in lost(done)


@pytest.mark.parametrize(
    ("algorithm", "affinity"), [("roundrobin", "turn"), ("chash", "conversation")]
)
def test_the_other_stock_algorithms(imported, algorithm, affinity):
    options = imported(stock(algorithm))[0].conf.system_one_opts
    assert (options.embeddings.provider, options.fallback) == ("local", "rest")
    assert options.affinity == affinity


def test_each_mask_that_get_printed_gets_its_own_variable(imported, mock_server):
    route = stock("roundrobin")
    del route["create_time"]
    mock_server.call("PUT", "routes/7", route)
    instances = imported(mock_server.ctl("get", "routes/7", "-o", "yaml").stdout)[0].conf.instances
    assert [i.auth.header["Authorization"] for i in instances] == ["CODE_API_KEY", "REST_API_KEY"]


@pytest.mark.parametrize("tool", ["adc", "ingress"])
def test_files_for_adc_and_kubernetes(imported, tool):
    route = stock("roundrobin")
    route["plugins"]["ai-proxy-multi"]["instances"][0]["auth"] = {"query": {"k": "${{THEIRS}}"}}
    text = apisixctl("render", "-", "--for", tool, input=json.dumps(route)).stdout
    route, _ = imported(text)
    assert (route.value["uris"], "key-auth" in route.value["plugins"]) == (["/v1/*"], True)
    wanted = {"adc": "THEIRS", "ingress": "$ENV://THEIRS"}[tool]
    assert route.conf.instances[0].auth.query == {"k": wanted}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found neither"),
        ("uri: /x\nplugins: {}", "found neither"),
        ("model_list: 3", "model_list must be a list"),
        (one_model(model="openai/*"), "wildcard"),
        (one_model(model="gpt-4o", api_key=["MARK"]), "api_key must be text"),
        (one_model(model="openai/x", api_base="gpu:8000"), "override.endpoint"),
        (stock("roundrobin", timeout="soon"), "timeout"),
        ({"services": [{"routes": [3]}]}, "wrong type"),
    ],
)
def test_what_cannot_be_imported_is_named(write, content, message):
    done = apisixctl("import", write("source", content))
    assert (done.exit_code, done.stdout, message in done.stderr) == (2, "", True), done.stderr
    assert "MARK" not in done.stderr


def test_validate_points_to_import(write):
    file = write("config.yaml", LITELLM)
    done = apisixctl("validate", file)
    assert (done.exit_code, f"apisixctl import {file}" in done.stderr) == (2, True)


def test_quoted_numbers_and_a_file_saved_on_windows_give_the_same_route():
    quoted = re.sub(r": ([\d.]+)(?=[,}\n])", r': "\1"', LITELLM)
    saved = b"\xef\xbb\xbf" + quoted.replace("\n", "\r\n").encode()
    one, other = (apisixctl("import", "-", input=text).stdout for text in (LITELLM, saved))
    assert "chat-2" in one
    assert other == one

"""A system_one route among APISIX's other features, and with unusual contents."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest

from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT, RESPONSES
from t.polling import eventually


def bearer(value):
    return {"header": {"Authorization": value}}


def test_secret_references_are_resolved(
    new_node, etcd, name, uris, block, client_of, system_one, llms
):
    node = new_node(etcd=etcd, env={"RANKER_KEY": "Bearer k-1", "B_KEY": "Bearer k-2"}).start()
    node.runner.start()
    system_one.key = "k-1"
    ranker = {"auth": bearer("$ENV://RANKER_KEY")}
    each = {"b": {"auth": bearer("$env://B_KEY"), "checks": routes.CHECKS}}
    node.put(f"routes/{name}", {"uris": uris, "plugins": {"ai-proxy-multi": block(ranker, each)}})
    client = client_of(node)
    assert client.ask().instance == "b"
    assert llms["b"].last.headers["Authorization"] == "Bearer k-2"
    llms["b"].health_status = 503
    eventually(lambda: client.ask().instance == "a", "b to be skipped", interval=0.1)


def test_a_consumer_can_bring_its_own_instances(node, serve, block, llms, name):
    own = block({"threshold": 0.1}, {"b": {"auth": bearer("own"), "checks": routes.CHECKS}})
    for user, plugins in {f"{name}_own": {"ai-proxy-multi": own}, name: {}}.items():
        node.put("consumers", {"username": user, "plugins": {"key-auth": {"key": user}, **plugins}})
    client = serve(block({"threshold": 0.9}), **{"key-auth": {}})
    eventually(lambda: all(client.ask(headers={"apikey": name}).status == 200 for _ in range(8)))
    for _ in range(4):
        assert client.ask(headers={"apikey": f"{name}_own"}).instance == "b"
        assert llms["b"].last.headers["Authorization"] == "own"
        assert client.ask(headers={"apikey": name}).instance == "fb"


@pytest.mark.parametrize("kind", ["services", "plugin_configs", "consumer_groups"])
def test_health_checks_work_wherever_the_plugin_sits(new_node, etcd, name, uris, block, llms, kind):
    node = new_node(etcd=etcd).start()
    node.runner.start()
    checked = block(each={"b": {"checks": routes.CHECKS}})
    node.put(f"{kind}/{name}", {"plugins": {"ai-proxy-multi": checked}})
    consumer = {"username": name, "plugins": {"key-auth": {"key": name}}}
    route = {"uris": uris, "plugins": {"key-auth": {}}}
    if kind == "consumer_groups":
        consumer["group_id"] = name
    else:
        route[f"{kind[:-1]}_id"] = name
    node.put("consumers", consumer)
    node.put(f"routes/{name}", route)
    client = Client(f"{node.url}/{name}", CHAT)
    for health, wanted in ((200, "b"), (503, "a")):
        llms["b"].health_status = health
        eventually(
            lambda w=wanted: client.ask(headers={"apikey": name}).instance == w, interval=0.1
        )


def test_it_can_be_a_global_rule(node, name, uris, block, llms):
    node.put(f"routes/{name}", {"uris": uris, "plugins": {}})
    only_here = {"_meta": {"filter": [["route_id", "==", name]]}}
    node.put(f"global_rules/{name}", {"plugins": {"ai-proxy-multi": block() | only_here}})
    try:
        node.wait_for(f"/{name}/v1/models", lambda status: status == 200)
        llms["b"].status = 503
        client = Client(f"{node.url}/{name}", RESPONSES)
        first = client.ask()
        assert first.instance == "a"
        eventually(
            lambda: client.ask(previous_response_id=first.response_id).reason == "previous_response"
        )
    finally:
        node.admin("DELETE", f"global_rules/{name}")


def test_a_caller_whom_the_limiters_filter_exempts_is_not_limited(serve, block):
    budget = {"limit": 5, "time_window": 600, "_meta": {"filter": [["http_x_staff", "~=", "1"]]}}
    client = serve(block(), **{"ai-rate-limiting": budget})
    eventually(lambda: client.ask().status == 503, "every budget to be spent")
    assert client.ask(headers={"X-Staff": "1"}).instance == "b"


def test_a_request_that_outlives_its_route_leaves_the_new_one_alone(
    new_node, etcd, name, uris, block, client_of, system_one, llms
):
    def put(deployment):
        endpoint = f"{llms['b'].url}/{deployment}/chat/completions"
        each = {"b": {"override": {"endpoint": endpoint}, "checks": routes.CHECKS}}
        plugins = {"ai-proxy-multi": block(each=each)}
        node.put(f"routes/{name}", {"uris": uris, "plugins": plugins})
        node.put(f"routes/{name}-{deployment}", {"uri": f"/{name}/{deployment}", "plugins": {}})
        node.wait_for(f"/{name}/{deployment}")  # it came later, so the route is there too

    node = new_node(etcd=etcd).start()
    node.runner.start()
    put("old")
    client = client_of(node)
    system_one.delay = 1.5
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.ask)
        eventually(lambda: system_one.calls, "the ranker to be asked")
        put("new")
        assert waiting.result().instance == "b"
    system_one.delay = 0
    assert client.ask().instance == "b"
    assert llms["b"].last.path == "/new/chat/completions"


def test_a_request_that_outlives_its_route_still_skips_the_unhealthy(
    new_node, etcd, name, uris, block, client_of, system_one, llms
):
    node = new_node(etcd=etcd).start()
    node.runner.start()
    route = {
        "uris": uris,
        "plugins": {"ai-proxy-multi": block(each={"b": {"checks": routes.CHECKS}})},
    }
    node.put(f"routes/{name}", route)
    client = client_of(node)
    llms["b"].health_status = 503
    eventually(lambda: client.ask().instance == "a", "b to be skipped", interval=0.1)
    system_one.delay, asked = 1.5, system_one.calls
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.ask)
        eventually(lambda: system_one.calls > asked, "the ranker to be asked")
        node.put(f"routes/{name}", route | {"desc": "changed"})
        assert waiting.result().instance == "a"


def test_a_mistake_in_plugin_attr_is_named_and_loses_no_route(
    new_node, etcd, name, uris, block, client_of
):
    mistakes = {"max_body_size": "1m", "foward_headers": ["X-Team"]}
    node = new_node(etcd=etcd, config={"plugin_attr": {"system_one": mistakes}}).start()
    node.runner.start()
    node.put(f"routes/{name}", {"uris": uris, "plugins": {"ai-proxy-multi": block()}})
    assert client_of(node).ask().instance == "b"
    for key in mistakes:
        assert f"plugin_attr.system_one.{key} is ignored" in node.error_log.read_text()


@pytest.mark.parametrize("odd", ["模型 ü/1", 'a,b:"c"%20\\', "two\r\nlines", "7"])
def test_any_name_will_do(serve, block, system_one, llms, odd):
    system_one.probabilities = {odd: 0.6, "a": 0.4}
    each = {"b": {"name": odd, "checks": routes.CHECKS, "override": {"endpoint": llms["b"].url}}}
    client = serve(block(each=each))
    answer = client.ask()
    assert (answer.instance, unquote(answer.picked), answer.probabilities[odd]) == ("b", odd, 0.6)
    llms["b"].status = 503
    assert client.ask().instance == "a"


def test_the_largest_route(serve, system_one, llms):
    instances = [
        routes.instance(llms["b"], name=f"n{i}", description=f"{i} ".ljust(4096, "x"))
        for i in range(255)
    ]
    system_one.probabilities = {"n254": 1}
    assert serve(routes.block(system_one, instances, {"fallback": None})).ask().picked == "n254"


def test_endpoints_can_be_host_names(serve, block, system_one, llms):
    def named(url):
        return url.replace("127.0.0.1", "localhost")

    each = {name: {"override": {"endpoint": named(llms[name].url)}} for name in "ab"}
    each["b"]["checks"] = routes.CHECKS
    client = serve(block({"endpoint": named(system_one.endpoint)}, each))
    assert client.ask().instance == "b"
    llms["b"].status = 503
    assert client.ask().instance == "a"
    assert {llms[n].last.headers["Host"].partition(":")[0] for n in "ab"} == {"localhost"}


@pytest.mark.skipif(not shutil.which("curl"), reason="there is no curl")
def test_over_http_2_a_broken_stream_does_not_look_complete(serve, block, llms):
    def stream():
        body = json.dumps(CHAT.body([CHAT.user("Hello.")], None) | {"stream": True})
        command = ["curl", "-s", "--noproxy", "*", "--http2-prior-knowledge", "-T", "-", "-XPOST"]
        command += ["-H", "Content-Type: application/json", client.url + CHAT.path]
        return subprocess.run(command, input=body, capture_output=True, text=True, timeout=60)

    client = serve(block())
    whole = stream()
    assert (whole.returncode, "[DONE]" in whole.stdout) == (0, True)
    llms["b"].fault = "cut"
    broken = stream()
    assert (broken.returncode, "[DONE]" in broken.stdout) == (92, False), "curl's stream error"
    assert not llms["a"].calls

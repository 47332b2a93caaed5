"""The ways to run it: standalone, a spawned runner, several processes and nodes, the examples."""

import json
import os
import subprocess
import tarfile
from io import BytesIO

import pytest
import requests
import yaml

from apisixctl.control import containers
from t.apisix.node import ADMIN_KEY, ROOT, is_native
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT, RESPONSES
from t.cli.run import apisixctl
from t.polling import eventually
from t.processes import free_port, script

native_only = pytest.mark.skipif(not is_native(), reason="the official image has no Python")
TASK = "Find out why the nightly build fails, and repair the script."


def standalone(name, uris, block):
    route = {"id": name, "uris": uris, "plugins": {"ai-proxy-multi": block}}
    done = apisixctl(
        "render", "-", "--for", "standalone", "--show-secrets", input=json.dumps(route)
    )
    return done.stdout


def test_standalone_serves_what_render_wrote(new_node, name, uris, block, client_of):
    text = standalone(name, uris, block({"ignore_tags": [], "groups": {}, "variants": []}))
    node = new_node(routes=text, workers=2).start()
    node.runner.start()
    assert (client_of(node).ask().instance, client_of(node).ask().reason) == ("b", "ranked")


def test_the_blablador_example_needs_no_further_step(new_node, system_one, llms):
    example = ROOT / "examples/blablador"
    text = (example / "route.yaml").read_text()
    text = text.replace("https://api.blablador.fz-juelich.de/v1/systemone", system_one.endpoint)
    text = text.replace("https://api.blablador.fz-juelich.de", llms["blablador"].url)
    system_one.key, system_one.probabilities = "k-1", {"alias-eve": 0.9}
    env = {"BLABLADOR_API_KEY": "k-1"}
    node = new_node(routes=text, base=example / "config.yaml", env=env).start()
    node.runner.start()
    node.wait_for("/v1/models")

    assert Client(node.url, CHAT).ask().picked == "alias-eve"
    received = llms["blablador"].last
    assert (received.path, received.json["model"]) == ("/v1/chat/completions", "alias-eve")
    assert received.headers["Authorization"] == "Bearer k-1"
    assert len(system_one.last.json["questions"]["instance"]["criteria"]) == 14


def test_the_files_that_up_copies_in_work(new_node, tmp_path, name, uris, block, client_of):
    archive = containers._archive(containers._apisix_files(standalone(name, uris, block()), []))
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(tmp_path, filter="data")
    conf = tmp_path / "usr/local/apisix/conf"
    assert (tmp_path / "opt/system-one/system_one/hook.lua").exists()
    node = new_node(routes=(conf / "apisix.yaml").read_text(), base=conf / "config.yaml").start()
    node.runner.start()
    assert client_of(node).ask().instance == "b"


def test_a_real_model_picks_for_a_route_that_apply_wrote(node, llms):
    env = {"DEMO_ENDPOINT": llms["demo"].url, "APISIXCTL_TOKEN": ADMIN_KEY}
    route = ROOT / "examples/demo/route.yaml"
    assert apisixctl("apply", route, "--server", node.admin_url, env=env).exit_code == 0
    node.wait_for("/v1/models")
    client = Client(node.url, CHAT)
    eventually(lambda: client.ask().reason in ("ranked", "below_threshold"), timeout=300)
    assert client.ask("Prove that every finite integral domain is a field.").picked == (
        "alias-mimo-v2.6-pro"
    )
    assert llms["demo"].last.json["model"] == "alias-mimo-v2.6-pro"


@native_only
def test_apisix_can_start_the_runner(new_node, name, uris, block, client_of):
    config = {
        "plugin_attr": {"system_one": None},
        "ext-plugin": {"cmd": [script("system-one-runner")]},
    }
    node = new_node(routes=standalone(name, uris, block()), workers=2, config=config).start()
    client = client_of(node)
    for _ in range(2):
        eventually(lambda: all(client.ask().instance == "b" for _ in range(8)), "ranked answers")
        [socket] = (node.folder / "conf").glob("*.sock")
        assert socket.stat().st_mode & 0o007 == 0
        starts = node.error_log.read_text().count("listening on")
        node.reload()
        eventually(lambda n=starts: node.error_log.read_text().count("listening on") > n)


def test_an_existing_hook_is_kept(new_node, name, uris, block, client_of):
    node = new_node(routes=standalone(name, uris, block()))
    (node.folder / "mine.lua").write_text('ngx.log(ngx.WARN, "my hook ran")')
    flags = ["--keep-hook", "mine", "--keep-path", f"{node.folder}/?.lua"]
    done = apisixctl("overlay", node.folder / "written", "--socket", node.runner.socket, *flags)
    printed = yaml.safe_load(done.stdout)
    node.config["apisix"] |= printed["apisix"]
    node.config["plugin_attr"] |= printed["plugin_attr"]
    node.start().runner.start()
    assert client_of(node).ask().instance == "b"
    assert "my hook ran" in node.error_log.read_text()


def test_what_apisix_lacks_is_logged_at_start(new_node, etcd):
    node = new_node(etcd=etcd, config={"apisix": {"lua_module_hook": "older"}})
    (node.folder / "overlay/older.lua").write_text("""
        package.preload["apisix.plugins.ai-proxy.base"] = function(name)
            local base = loadfile(package.searchpath(name, package.path))()
            base.detect_request_type = nil
            return base
        end
        require("system_one.hook")
    """)
    node.start()
    assert "lacks apisix.plugins.ai-proxy.base.detect_request_type" in node.error_log.read_text()
    schema = node.admin("GET", "schema/plugins/ai-proxy-multi").json()
    assert "system_one" not in schema["properties"]["balancer"]["properties"]["algorithm"]["enum"]


def test_the_stream_subsystem_still_starts(new_node, name, uris, block, client_of):
    streams = {"tcp": [f"127.0.0.1:{free_port()}"]}
    config = {"apisix": {"proxy_mode": "http&stream", "stream_proxy": streams}}
    node = new_node(routes=standalone(name, uris, block()), config=config).start()
    node.runner.start()
    assert client_of(node).ask().instance == "b"


def test_two_nodes_share_conversations_through_redis(
    new_node, etcd, redis_server, name, uris, block, client_of, system_one, llms
):
    nodes = [new_node(etcd=etcd).start() for _ in range(2)]
    for node in nodes:
        node.runner.start("--redis", redis_server.url, "--workers", 2)
    route = {"uris": uris, "plugins": {"ai-proxy-multi": block({"cache_ttl": 0})}}
    nodes[0].put(f"routes/{name}", route)
    one, other = map(client_of, nodes)

    llms["b"].status = 503
    assert one.ask(TASK).instance == "a"
    llms["b"].status = 200
    calls = iter(range(10_000))
    eventually(lambda: other.ask(TASK, *CHAT.tool_round(f"c{next(calls)}", "ok")).instance == "a")

    first = Client(one.url, RESPONSES).ask()
    system_one.probabilities = {"c": 1}
    then = Client(other.url, RESPONSES).ask(previous_response_id=first.response_id)
    assert (then.instance, then.reason) == ("b", "previous_response")


def test_the_tiers_example_with_real_consumers(new_node, etcd, system_one, llms):
    node = new_node(etcd=etcd).start()
    node.runner.start()
    for route in node.admin("GET", "routes").json()["list"]:
        node.admin("DELETE", f"routes/{route['value']['id']}")
    example = ROOT / "examples/tiers"
    env = {"APISIXCTL_SERVER": node.admin_url, "APISIXCTL_TOKEN": ADMIN_KEY, "BUDGET": "10"}
    env |= {"FREE_KEY": "free-key", "PAID_KEY": "paid-key", "LLM_API_KEY": "k"}
    env |= {"LLM_URL": llms["llm"].url, "RANKER_URL": system_one.endpoint}
    subprocess.run([example / "consumers.sh"], env=os.environ | env, check=True)
    assert apisixctl("apply", example / "route.yaml", env=env).exit_code == 0
    node.wait_for("/v1/models", lambda status: status == 401)
    client, free, paid = Client(node.url, CHAT), {"apikey": "free-key"}, {"apikey": "paid-key"}
    system_one.probabilities = {"large": 0.9, "general": 0.06, "small": 0.04}

    assert client.ask().status == 401
    assert client.ask(headers=free | {"Consumer-Group-Id": "paid"}).picked == "general"
    assert client.ask(TASK, headers=paid).picked == "large"
    assert "paid-key" not in llms["llm"].last
    assert client.ask(TASK, *CHAT.tool_round("c", "ok"), headers=free).reason != "sticky"
    eventually(lambda: client.ask(headers=paid).picked == "general", "the budget to be spent")

    node.runner.process.kill()
    llms["llm"].status, before = 503, llms["llm"].calls
    assert client.ask(headers=free).status == 503
    tried = [received.json["model"] for received in llms["llm"].requests[before:]]
    assert tried == ["alias-large", "alias-fast"], "general and small, and never the large one"
    assert requests.get(f"{node.url}/v1/models", headers=free).json()["data"][0]["id"] == "auto"

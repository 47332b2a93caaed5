"""What a worker tells the runner outside any request: its backlog, and routes that are gone."""

import json
import threading

import pytest
import requests

from apisix_system_one.runtime.settings import Settings
from t.behaviour.records import Records
from t.gateways.base import settings_env
from t.polling import eventually
from t.processes import free_port
from t.runner import peer


@pytest.fixture
def restart(node, tmp_path):
    settings = Settings(decision_log=tmp_path / "log", metrics_listen=("127.0.0.1", free_port()))

    def start():
        node.runner.start(env=settings_env(settings))
        return settings

    return start


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_requests_without_the_runner_are_logged_once_it_is_back(
    node, serve, block, llms, name, restart, fault
):
    records, client = Records(restart(), name), serve(block({"timeout": 200}))
    getattr(node.runner.process, fault)()
    llms["fb"].status = 503
    assert [client.ask().instance for _ in range(12)] == ["a"] * 12
    restart() if fault == "kill" else node.runner.process.thaw()
    eventually(lambda: len(records.lines("outcome", unplanned=True)) >= 12, "the backlog")
    lines = records.lines("outcome", unplanned=True)
    assert [line["failed"] for line in lines] == [[{"instance": "fb", "status": 503}]] * 12


def test_routes_that_are_deleted_or_edited_are_freed_but_not_one_with_a_new_key(node, block, name):
    show = "return function(_, ctx) ngx.header.digest = ctx.system_one.route.digest end"
    shower = {"serverless-post-function": {"phase": "header_filter", "functions": [show]}}

    def put(route, conf):
        plugins = {"ai-proxy-multi": conf, **shower}
        node.put(f"routes/{name}-{route}", {"uri": f"/{name}/{route}/*", "plugins": plugins})

    def is_known(route):
        call = json.dumps({"conf": digests[route], "kind": "models"}) + "\n"
        with peer.Peer(node.runner.socket) as runner:
            frame = peer._message(2, peer.Call, peer.Call.AddArgs, "call", call, Id=1, ConfToken=1)
            return runner.send(frame)[0] != "error"

    digests = {}
    for route in ("rekeyed", "edited", "deleted"):
        put(route, block())
        node.wait_for(path := f"/{name}/{route}/v1/models")
        digests[route] = requests.get(node.url + path).headers["digest"]
    assert all(map(is_known, digests))
    put("rekeyed", block(each={"b": {"auth": {"header": {"Authorization": "new"}}}}))
    put("edited", block({"threshold": 0.9}))
    node.admin("DELETE", f"routes/{name}-deleted")
    eventually(lambda: not is_known("edited") and not is_known("deleted"), interval=0.2)
    assert is_known("rekeyed")


def test_bytes_that_are_no_text_do_not_upset_the_runner(serve, block):
    rule = {"name": "r", "when": {"variable": "http_x_class", "equals": "gehéim"}, "only": ["c"]}
    client = serve(block({"rules": [rule], "pinning": True}))
    for odd in (b"\xff\xfe", b"\xed\xa0\x80", b"\xc3", "é".encode() * 600, b"\xf4\x90\x80\x80"):
        answer = client.ask(headers={"session-id": odd, "X-Class": odd})
        assert (answer.instance, answer.reason) == ("b", "ranked"), odd
    answer = client.ask(headers={"X-Class": b"\xff, " + "gehéim".encode()})
    assert (answer.instance, answer.reason != "runner_unavailable") == ("c", True)
    assert client.get("/v1/models/%FF").status == 404


def test_a_rule_sees_its_header_behind_a_hundred_others(serve, block):
    rule = {"name": "r", "when": {"variable": "http_x_class", "equals": "secret"}, "only": ["c"]}
    headers = {f"X-{number}": "1" for number in range(120)} | {"X-Class": "secret"}
    assert serve(block({"rules": [rule]})).ask(headers=headers).instance == "c"


def test_the_time_to_hand_over_a_route_is_taken_from_its_first_ranking(
    node, serve, block, system_one
):
    system_one.fault = "hang"
    client = serve(block({"timeout": 3000}))
    node.runner.start()  # it has forgotten the route
    node.runner.process.freeze()
    thaw = threading.Timer(1, node.runner.process.thaw)
    thaw.start()
    answer = client.ask()
    thaw.join()
    assert (answer.instance, answer.reason) == ("fb", "ranker_timeout")

"""What the Admin API accepts and stores, and where the plugin can sit."""

import base64

import pytest
import requests

from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.cases import BAD_ROUTES, bad_routes
from t.polling import eventually

KEY = {"header": {"Authorization": "Bearer RANKER-MARK"}, "query": {"key": "RANKER-MARK"}}


def put(node, block):
    return node.admin("PUT", "routes/checked", {"uri": "/x", "plugins": {"ai-proxy-multi": block}})


def stored(etcd, key):
    encoded = base64.b64encode(f"/apisix/{key}".encode()).decode()
    reply = requests.post(f"{etcd.url}/v3/kv/range", json={"key": encoded}).json()
    return base64.b64decode(reply["kvs"][0]["value"]).decode()


def test_weight_and_auth_are_optional(node):
    assert put(node, BAD_ROUTES["block"]).ok


@bad_routes("schema", "consistency")
def test_a_bad_route_is_rejected_by_its_field(node, block, names):
    response = put(node, block)
    assert response.status_code == 400
    assert names in response.json()["error_msg"]


@pytest.mark.parametrize(
    "changes",
    [{"instances": 3}, {"instances": [3]}, {"system_one_opts": 3}, {"balancer": 3}],
    ids=repr,
)
def test_a_wrong_type_is_no_crash(node, changes):
    assert put(node, BAD_ROUTES["block"] | changes).status_code == 400


def test_fallback_http_statuses_is_checked_even_where_apisix_lacks_it(node):
    assert put(node, BAD_ROUTES["block"] | {"fallback_http_statuses": [401]}).ok
    for bad in ([200], "401"):
        response = put(node, BAD_ROUTES["block"] | {"fallback_http_statuses": bad})
        assert "fallback_http_statuses" in response.json()["error_msg"]


def test_every_key_is_encrypted_at_rest(node, etcd, block):
    embeddings = {"provider": "openai", "model": "m", "endpoint": "http://127.0.0.1:1", "auth": KEY}
    ranker = {"endpoint": "http://127.0.0.1:1", "model": "m", "auth": KEY, "embeddings": embeddings}
    assert put(node, block(ranker | {"variants": [ranker | {"name": "v", "shadow": True}]})).ok
    assert "MARK" not in stored(etcd, "routes/checked")
    assert "key-of-" not in stored(etcd, "routes/checked")
    assert node.admin("GET", "routes/checked").text.count("RANKER-MARK") == 8


def test_keys_survive_a_plugin_reload_a_new_apply_and_an_nginx_reload(
    node, serve, block, system_one, llms
):
    def check(client):
        for _ in range(6):
            assert client.ask().instance == "b"
            assert llms["b"].last.headers["Authorization"] == "Bearer key-of-b"

    system_one.key = "RANKER-MARK"
    route = block({"auth": KEY})
    check(serve(route))
    loads = node.error_log.read_text().count("new plugins:")
    assert node.admin("PUT", "plugins/reload").ok
    eventually(lambda: node.error_log.read_text().count("new plugins:") >= loads + 2, "the reload")
    check(serve(route))
    node.reload()
    check(serve(route))


@pytest.mark.parametrize("kind", ["services", "plugin_configs"])
def test_the_plugin_can_sit_on_another_object(node, name, uris, client_of, block, llms, kind):
    node.put(f"{kind}/{name}", {"plugins": {"ai-proxy-multi": block()}})
    node.put(f"routes/{name}", {"uris": uris, "plugins": {}, f"{kind[:-1]}_id": name})
    node.wait_for(f"/{name}/v1/models", lambda status: status == 200)
    client = client_of(node)
    llms["b"].status = 503
    assert client.ask().instance == "a"

    node.put(f"{kind}/{name}", {"plugins": {"ai-proxy-multi": block({"threshold": 0.9})}})
    eventually(lambda: client.ask().instance == "fb", "the change to arrive")


def test_routes_that_share_a_plugin_config_remember_apart(node, name, block, system_one):
    node.put(f"plugin_configs/{name}", {"plugins": {"ai-proxy-multi": block()}})
    clients = []
    for id in (f"{name}-1", f"{name}-2"):
        node.put(f"routes/{id}", {"uri": f"/{id}/*", "plugins": {}, "plugin_config_id": name})
        node.wait_for(f"/{id}/v1/models", lambda status: status == 200)
        clients.append(Client(f"{node.url}/{id}", CHAT))
    assert clients[0].ask("Repair the build.").instance == "b"
    reasons = [c.ask("Repair the build.", *CHAT.tool_round("c", "ok")).reason for c in clients]
    assert reasons == ["sticky", "ranked"]

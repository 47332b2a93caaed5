"""The other algorithms give the same results with the overlay and without it."""

import pytest
from aiohttp import web

from t.apisix.node import Node
from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.mocks.server import MockServer

NO_OVERLAY = {"apisix": {"extra_lua_path": None, "lua_module_hook": None}}


class FrogOrNot(MockServer):
    async def answer(self, request, received):
        vectors = [[1, 0] if "frog" in text else [0, 1] for text in received.json["input"]]
        data = [{"index": index, "embedding": each} for index, each in enumerate(vectors)]
        return web.json_response({"data": data})


@pytest.fixture(scope="module")
def nodes(etcd):
    both = [Node(etcd=etcd), Node(etcd=etcd, config=NO_OVERLAY)]
    try:
        yield [each.start() for each in both]
    finally:
        for each in both:
            each.close()


@pytest.mark.parametrize("algorithm", ["roundrobin", "chash", "semantic"])
def test_requests_fare_alike(nodes, llms, name, algorithm):
    def observe(node):
        node.wait_for(f"/{name}/v1/models")
        client = Client(f"{node.url}/{name}", CHAT)
        headers = {"Cookie": "forwarded=yes", "X-User": "u"}
        answers = [client.ask(text, headers=headers) for text in ("a frog", "a dog") * 2]
        llms["a"].status = llms["b"].status = 429
        refused = client.ask()
        llms["a"].status = llms["b"].status = 200
        assert [answer.status for answer in answers] == [200] * 4
        return (
            sorted(answer.instance for answer in answers),
            sorted(answers[0].headers),
            llms[answers[-1].instance].last.headers.get("Cookie"),
            (refused.status, client.post(b"3").status, client.get("/v1/models").status),
        )

    with FrogOrNot() as embedder:
        embeddings = {"provider": "openai", "model": "m", "endpoint": embedder.url, "auth": {}}
        block = {
            "balancer": {"algorithm": algorithm, "hash_on": "header", "key": "X-User"},
            "semantic_opts": {"embeddings": embeddings},
            "fallback_strategy": ["http_429"],
            "instances": [
                routes.instance(llms["a"], weight=1, examples=["frog"], description=None),
                routes.instance(llms["b"], weight=1, examples=["dog"], description=None),
            ],
        }
        nodes[0].put(f"routes/{name}", {"uri": f"/{name}/*", "plugins": {"ai-proxy-multi": block}})
        assert observe(nodes[0]) == observe(nodes[1])


@pytest.mark.parametrize(
    ("instance", "status"),
    [
        ({"auth": {}}, 400),
        ({"weight": 1}, 400),
        ({"weight": 1, "auth": {}, "description": 5, "x": 1}, 200),
    ],
    ids=repr,
)
def test_they_are_checked_alike(nodes, instance, status):
    block = {"instances": [{"name": "a", "provider": "openai", **instance}]}
    route = {"uri": "/x", "plugins": {"ai-proxy-multi": block}}
    replies = [node.admin("PUT", "routes/stock", route) for node in nodes]
    assert [reply.ok for reply in replies] == [status == 200] * 2
    assert replies[0].json().get("error_msg") == replies[1].json().get("error_msg")

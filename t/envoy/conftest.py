"""Tests of Envoy alone: what the behaviour suite cannot say of every gateway."""

import json
import uuid

import pytest

from apisix_system_one.gateways.envoy.bootstrap import bootstrap
from apisix_system_one.route.files import load_route
from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT


@pytest.fixture
def gateway(use_gateway):
    return use_gateway("envoy")


@pytest.fixture
def block(system_one, llms):
    """A function that returns a block over the mocks. The ranker likes a, then b."""
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}

    def block(options=None, each=None, *, names=("a", "b", "fb"), **fields):
        instances = [routes.instance(llms[name], **(each or {}).get(name, {})) for name in names]
        return routes.block(system_one, instances, options, **fields)

    return block


@pytest.fixture
def serve(gateway, block):
    """Takes what `block` takes, and returns a client of Envoy on the rendered bootstrap."""

    def serve(*args, settings=None, **kwargs):
        route_id = f"route-{uuid.uuid4().hex[:12]}"
        url = gateway.serve(block(*args, **kwargs), route_id=route_id, settings=settings)
        return Client(url, CHAT)

    return serve


@pytest.fixture
def render(tmp_path):
    """A function from a block, and other fields of its route, to the bootstrap."""

    def render(block, route=None, **arguments):
        file = tmp_path / "route.json"
        document = {"uri": "/v1/*", "plugins": {}} | (route or {})
        document["plugins"] = document["plugins"] | {"ai-proxy-multi": block}
        file.write_text(json.dumps(document))
        defaults = {
            "host": "127.0.0.1",
            "port": 9080,
            "ext_proc": ("127.0.0.1", 9002),
            "admin_port": 9901,
            "show_secrets": True,
        }
        return bootstrap(load_route(file), **defaults | arguments)

    return render

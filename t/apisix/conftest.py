"""What only APISIX has. Each module gets nodes of its own, so that a fault stays in it."""

import uuid
from contextlib import ExitStack

import pytest

from t.apisix.node import Etcd, Node, unavailable
from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.gateways.base import PATHS


@pytest.fixture(scope="module", autouse=True)
def _real_apisix():
    if reason := unavailable():
        pytest.skip(f"apisix: {reason}")


@pytest.fixture(scope="module")
def etcd():
    server = Etcd().start()
    yield server
    server.close()


@pytest.fixture(scope="module")
def node(etcd):
    """Two workers, and a runner."""
    started = Node(etcd=etcd, workers=2)
    try:
        started.start().runner.start()
        yield started
    finally:
        started.close()


@pytest.fixture
def new_node():
    """Makes a Node that is closed after the test. It is not started yet."""
    with ExitStack() as stack:

        def make(**options):
            made = Node(**options)
            stack.callback(made.close)
            return made

        yield make


@pytest.fixture
def block(system_one, llms):
    """A function for the behaviour suite's route. Unless the test says otherwise, b is best."""
    system_one.probabilities = {"b": 0.6, "a": 0.4}

    def make(options=None, each=None, **fields):
        instances = [routes.instance(llms[n], **(each or {}).get(n, {})) for n in routes.NAMES]
        return routes.block(system_one, instances, options, **fields)

    return make


@pytest.fixture
def name():
    return f"r{uuid.uuid4().hex[:10]}"


@pytest.fixture
def uris(name):
    return [f"/{name}{path}" for path in PATHS]


@pytest.fixture
def client_of(name):
    """A function from a node to a client of the test's route, once every worker has it."""

    def connect(node):
        node.wait_for(f"/{name}/v1/models")
        return Client(f"{node.url}/{name}", CHAT)

    return connect


@pytest.fixture
def serve(node, name, uris, client_of):
    def put(block, **plugins):
        node.put(f"routes/{name}", {"uris": uris, "plugins": {"ai-proxy-multi": block, **plugins}})
        return client_of(node)

    return put

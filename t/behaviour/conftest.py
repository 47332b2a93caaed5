"""The black-box suite: every case talks HTTP to a gateway, and runs on each of them."""

import uuid

import pytest

from apisix_system_one.runtime.settings import Settings
from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.behaviour.records import Records
from t.mocks.server import bind


@pytest.fixture
def dialect():
    """The protocol that the client speaks. `every_dialect` overrides it."""
    return CHAT


@pytest.fixture
def route_id():
    return f"route-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def recording(gateway_name, tmp_path_factory):
    """Settings with a decision log and metrics. Shared, so that the router restarts seldom."""
    log = tmp_path_factory.mktemp(f"{gateway_name}-records") / "decisions.jsonl"
    with bind(0) as holder:  # so that nothing takes the port between two processes of the router
        yield Settings(decision_log=log, metrics_listen=holder.getsockname())


@pytest.fixture
def records(recording, route_id):
    return Records(recording, route_id)


@pytest.fixture
def settings(request):
    """The router's settings: the defaults, or `recording` for a case that reads `records`."""
    return request.getfixturevalue("recording") if "records" in request.fixturenames else None


@pytest.fixture
def serve(gateway, system_one, llms, dialect, route_id, settings):
    """Serve a route over mocks, and return a Client of it.

    By default it has the instances a, b, c and the fallback fb, a threshold of 0.3, retries on 429
    and 5xx, and debug headers. `each` adds fields to instances by name, `options` to
    `system_one_opts`, and other keywords to the block.
    """

    def serve(options=None, each=None, *, names=routes.NAMES, plugins=None, route=route_id, **rest):
        instances = [
            routes.instance(
                llms[name], **{"provider": dialect.provider, **(each or {}).get(name, {})}
            )
            for name in names
        ]
        block = routes.block(system_one, instances, options, **rest)
        url = gateway.serve(block, route_id=route, settings=settings, plugins=plugins)
        return Client(url, dialect)

    return serve


@pytest.fixture
def calls(llms):
    """A function that returns how often each instance was called, leaving out the zeros."""
    return lambda: {name: llm.calls for name, llm in llms.items() if llm.calls}

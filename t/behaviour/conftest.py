"""The black-box suite: every case talks HTTP to a gateway, and runs on each of them."""

import uuid

import pytest

from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT


@pytest.fixture
def dialect():
    """The protocol that the client speaks. `every_dialect` overrides it."""
    return CHAT


@pytest.fixture
def route_id():
    return f"route-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def settings():
    """The router's settings. Files that need others override it."""
    return None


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

"""Routers that are no longer used are freed, with their metrics, and those in use are not."""

import gc
import weakref

import pytest

from apisix_system_one.gateways.apisix.routers import IDLE_SECONDS, Routers
from t.core.build import chat, conf, routing

pytestmark = pytest.mark.anyio


@pytest.fixture
async def world():
    now = [0]
    async with routing(conf(route="other")) as (_, services):
        routers = Routers(services, lambda: now[0])

        def wait(seconds):
            now[0] += seconds
            routers.sweep()

        yield routers, wait, services.metrics


async def test_a_deleted_route_loses_its_router_and_its_series(world):
    routers, wait, metrics = world
    routers.add("digest", conf(route="gone"))
    await routers.get("digest").plan(chat("Why is the sky blue?"))
    assert b'route="gone"' in metrics.render()
    router = weakref.ref(routers.get("digest"))
    routers.retire("digest")
    wait(31)
    gc.collect()
    assert (router(), b'route="gone"' in metrics.render()) == (None, False)


async def test_an_edit_frees_the_old_router_and_keeps_the_series(world):
    routers, wait, metrics = world
    for digest in ("old", "new"):
        routers.add(digest, conf(route="edited"))
    wait(61)
    wait(61)
    assert routers.get("old") is None
    assert b'route="edited"' in metrics.render()
    wait(IDLE_SECONDS)
    assert routers.get("new") is None


async def test_many_consumers_configurations_of_one_route_all_stay(world):
    routers, wait, _ = world
    for number in range(40):
        routers.add(str(number), conf(threshold=number / 100))
    first = [routers.get(str(number)) for number in range(40)]
    for _ in range(3):
        wait(30)
        assert [routers.get(str(number)) for number in range(40)] == first

"""The memory's fairness between consumers, and Redis through a failover."""

import asyncio

import pytest
import redis

from apisix_system_one.runtime.memory import Memory, Pick
from t.core.build import chat, conf, routing, until
from t.mocks.redis_server import RedisServer
from t.polling import eventually
from t.processes import Process, accepts, free_port

PICK = Pick(("a",), False, "default")


def test_a_busy_owner_pushes_out_only_its_own_picks():
    memory = Memory(100, 3600)
    for number in range(30):
        memory.put(f"quiet {number}", PICK, "ann")
    for number in range(5000):
        memory.put(f"busy {number}", PICK, f"bob {number % 2}")
    assert all(memory.at_hand(f"quiet {number}") for number in range(30))
    assert sum(bool(memory.at_hand(f"busy {number}")) for number in range(5000)) == 70


def test_picks_expire(monkeypatch):
    memory = Memory(10, 60)
    memory.put("key", PICK)
    monkeypatch.setattr("apisix_system_one.runtime.memory.time.monotonic", lambda: 1e12)
    assert memory.at_hand("key") is None


@pytest.fixture
def second(redis_server, tmp_path):
    (tmp_path / "second").mkdir()
    server = RedisServer(tmp_path / "second").start()
    yield server
    server.process.kill()


async def writes_reach(router, server):
    """Twelve writes all do, as soon as the first has."""
    store = redis.Redis(port=server.port)
    for number in range(12):
        await router.plan(chat(f"Question {number} for port {server.port}?"))
    await until(lambda: store.dbsize() >= 12)


@pytest.mark.anyio
async def test_writes_follow_an_address_that_moves_to_a_new_primary(redis_server, second):
    target = [redis_server.port]

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def forward(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", target[0])
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(forward, "127.0.0.1", 0) as address:
        url = f"redis://127.0.0.1:{address.sockets[0].getsockname()[1]}"
        async with routing(conf("a"), redis=url) as (router, _):
            await writes_reach(router, redis_server)
            redis.Redis(port=redis_server.port).replicaof("127.0.0.1", second.port)
            target[0] = second.port
            await writes_reach(router, second)


@pytest.mark.anyio
async def test_sentinel_names_the_primary(redis_server, second, tmp_path):
    port, settings = free_port(), tmp_path / "sentinel.conf"
    settings.write_text(
        f"bind 127.0.0.1\nport {port}\nsentinel monitor main 127.0.0.1 {redis_server.port} 1\n"
    )
    sentinel = Process(["redis-server", settings, "--sentinel"], tmp_path / "sentinel.log")
    try:
        eventually(lambda: accepts(port), "Sentinel")
        url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{port}/main"
        async with routing(conf("a"), redis=url) as (router, _):
            await writes_reach(router, redis_server)
            admin = redis.Redis(port=port)
            admin.sentinel_remove("main")
            admin.sentinel_monitor("main", "127.0.0.1", second.port, 1)
            redis.Redis(port=redis_server.port).replicaof("127.0.0.1", second.port)
            await writes_reach(router, second)
    finally:
        sentinel.kill()

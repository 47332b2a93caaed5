"""Accepting connections while the event loop is busy, or the process has no file left."""

import asyncio
import errno
import socket
from contextlib import ExitStack

import pytest
import uvloop

from apisix_system_one.network.accepting import Acceptor


class Counted(asyncio.Protocol):
    def __init__(self, made):
        self._made = made

    def connection_made(self, transport):
        self._made.append(transport)
        transport.close()


@pytest.mark.parametrize("is_shared", [False, True])
def test_all_waiting_clients_are_accepted_at_once_unless_others_accept_too(is_shared):
    async def run():
        listener, made = socket.create_server(("127.0.0.1", 0), backlog=128), []
        address = listener.getsockname()
        acceptor = Acceptor(listener, lambda: Counted(made), is_shared=is_shared)
        with ExitStack() as clients:
            for _ in range(100):
                clients.enter_context(socket.create_connection(address))
            for _ in range(20):
                await asyncio.sleep(0)
            assert 0 < len(made) <= 20 if is_shared else len(made) == 100
        await acceptor.close()
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)

    uvloop.run(run())


def test_it_rests_and_goes_on_when_no_file_can_be_opened(caplog):
    class Exhausted(socket.socket):
        failures = 1

        def accept(self):
            self.failures -= 1
            if self.failures >= 0:
                raise OSError(errno.EMFILE, "Too many open files")
            return super().accept()

    async def run():
        listener = Exhausted(fileno=socket.create_server(("127.0.0.1", 0)).detach())
        acceptor = Acceptor(listener, lambda: Counted([]))
        async with asyncio.timeout(30):
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            assert await reader.read() == b""
        writer.close()
        await acceptor.close()

    uvloop.run(run())
    assert caplog.text.count("Too many open files") == 1

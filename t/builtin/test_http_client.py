"""The request path's HTTP client, against servers that send exact bytes."""

import asyncio
import functools
import gc
import gzip
import ssl
import tracemalloc
from contextlib import asynccontextmanager

import pytest
import trustme
import uvloop
from yarl import URL

from apisix_system_one.network import http_client
from apisix_system_one.network.http_client import Client, HttpError

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n"


class Server:
    def __init__(self, reply, close):
        self.reply, self.close = reply, close
        self.writers, self.heads = [], []
        self.unanswered = ()
        """The numbers of the requests, from 1, at which it closes the connection instead."""
        self.hung_up = asyncio.Event()

    async def serve(self, reader, writer):
        self.writers.append(writer)
        try:
            while True:
                self.heads.append(await reader.readuntil(b"\r\n\r\n"))
                if len(self.heads) in self.unanswered:
                    break
                writer.write(self.reply)
                if self.close:
                    break
        except (asyncio.IncompleteReadError, OSError):
            self.hung_up.set()
        writer.close()


@asynccontextmanager
async def serving(reply, *, close=False, tls=None):
    server = Server(reply, close)
    listener = await asyncio.start_server(server.serve, "127.0.0.1", 0, ssl=tls)
    port = listener.sockets[0].getsockname()[1]
    server.url = URL(f"{'https' if tls else 'http'}://127.0.0.1:{port}/a path?k=1")
    try:
        async with asyncio.timeout(30):
            yield server
    finally:
        listener.close()
        for writer in server.writers:
            writer.transport.abort()


async def fetch(client, url, headers=None, patience=20, verify=True):
    with await client.request("POST", url, headers or {}, b"", patience, verify=verify) as response:
        body = b""
        while chunk := await response.read():
            body += chunk
        return response.status, body


def in_loop(test):
    """Run an async test, keeping its signature for pytest."""

    def run(**arguments):
        uvloop.run(test(**arguments))

    run.__wrapped__ = test
    return run


@pytest.mark.parametrize(
    ("reply", "close", "connections"),
    [
        (OK, False, 1),
        (CHUNKED + b"0\r\nX-Trailer: 1\r\n\r\n", False, 1),
        (b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + OK, False, 1),
        (OK.replace(b"OK\r\n", b"OK\r\nConnection: close\r\n"), False, 3),
        (b"HTTP/1.0 200 OK\r\n\r\nhi", True, 3),
        (OK + OK.replace(b"hi", b"no"), False, 3),
    ],
    ids=["length", "chunked", "1xx first", "asks to close", "until close", "an answer too many"],
)
@in_loop
async def test_a_connection_is_reused_only_when_that_is_safe(reply, close, connections):
    async with serving(reply, close=close) as server:
        client = Client()
        assert [await fetch(client, server.url) for _ in range(3)] == [(200, b"hi")] * 3
        assert len(server.writers) == connections


@in_loop
async def test_the_head_has_the_host_and_its_own_framing():
    async with serving(OK) as server:
        await fetch(Client(), server.url, {"x-key": "k", "content-length": "99"})
        assert server.heads[0].decode().lower().split("\r\n")[:-2] == [
            "post /a%20path?k=1 http/1.1",
            f"host: 127.0.0.1:{server.url.port}",
            "x-key: k",
            "accept-encoding: identity",
            "content-length: 0",
        ]
        with pytest.raises(HttpError, match="control character"):
            await fetch(Client(), server.url, {"x-key": "k\r\nx-other: 1"})
        assert len(server.heads) == 1


@pytest.mark.parametrize(
    ("reply", "close", "error"),
    [
        (b"", True, "broke"),
        (OK[:-1], True, "broke"),
        (CHUNKED, True, "broke"),
        (b"SSH-2.0\r\n", False, "does not speak HTTP"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * 100_000, False, "too long"),
    ],
    ids=["nothing", "short", "no last chunk", "not HTTP", "endless header"],
)
@in_loop
async def test_a_broken_answer_raises(reply, close, error):
    async with serving(reply, close=close) as server:
        with pytest.raises(HttpError, match=error):
            await fetch(Client(), server.url)


@pytest.mark.parametrize("reply", [b"", CHUNKED], ids=["head", "body"])
@pytest.mark.parametrize("by", ["patience", "cancelling"])
@in_loop
async def test_a_call_that_is_given_up_closes_its_connection(reply, by):
    async with serving(reply) as server:
        call = fetch(Client(), server.url, patience=0.5 if by == "patience" else 20)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call, 0.5 if by == "cancelling" else None)
        await server.hung_up.wait()


@in_loop
async def test_a_connection_that_the_server_closed_is_not_used():
    async with serving(OK) as server:
        client = Client()
        await fetch(client, server.url)
        server.writers[0].write_eof()
        await server.hung_up.wait()
        assert await fetch(client, server.url) == (200, b"hi")


@pytest.mark.parametrize("limits", [{"idle_seconds": 0.05}, {"idle_limit": 0}], ids=repr)
@in_loop
async def test_unused_connections_are_closed(limits):
    async with serving(OK) as server:
        client = Client(**limits)
        assert await fetch(client, server.url) == (200, b"hi")
        await server.hung_up.wait()


@in_loop
async def test_a_slow_reader_makes_the_server_wait():
    size = 32 * 2**20
    async with serving(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(size)) as s:
        with await Client().request("POST", s.url, {}, b"", 20) as response:
            await asyncio.sleep(0.2)
            sizes = [len(await response.read())]
            while sizes[-1]:
                sizes.append(len(await response.read()))
        assert (sum(sizes), max(sizes) < 2**20) == (size, True)


@pytest.mark.parametrize(
    ("name", "trusted", "verify", "works"),
    [
        ("127.0.0.1", True, True, True),
        ("127.0.0.1", False, True, False),
        ("other.test", True, True, False),
        ("other.test", False, False, True),
    ],
)
@in_loop
async def test_certificates_are_verified(tmp_path, monkeypatch, name, trusted, verify, works):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(tls)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr(http_client, "_tls", functools.cache(http_client._tls.__wrapped__))
    async with serving(OK, tls=tls) as server:
        client = Client()
        if works:
            assert [await fetch(client, server.url, verify=verify) for _ in range(2)] == [
                (200, b"hi")
            ] * 2
            assert len(server.writers) == 1
        else:
            with pytest.raises(HttpError, match="certificate"):
                await fetch(client, server.url)


@pytest.mark.parametrize(
    ("unanswered", "sent", "works"),
    [({3}, 4, True), ({3, 4}, 4, False)],
    ids=["closed as it was reused", "closed again"],
)
@in_loop
async def test_a_request_is_sent_once_more_if_a_kept_connection_breaks(unanswered, sent, works):
    async with serving(OK) as server:
        client, server.unanswered = Client(), unanswered
        await asyncio.gather(fetch(client, server.url), fetch(client, server.url))
        [result] = await asyncio.gather(fetch(client, server.url), return_exceptions=True)
        assert result == (200, b"hi") if works else isinstance(result, HttpError)
        assert (len(server.heads), len(server.writers)) == (sent, 3)


@in_loop
async def test_a_408_on_a_kept_connection_is_taken_for_an_idle_close():
    async with serving(OK) as server:
        client = Client()
        await fetch(client, server.url)
        server.reply = b"HTTP/1.1 408 Idle\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
        assert await fetch(client, server.url) == (408, b"")  # the new connection's is believed
        assert (len(server.heads), len(server.writers)) == (3, 2)


@in_loop
async def test_a_request_that_breaks_a_new_connection_is_sent_once():
    async with serving(b"", close=True) as server:
        with pytest.raises(HttpError):
            await fetch(Client(), server.url)
        assert len(server.heads) == 1


@pytest.mark.parametrize(("surplus_seconds", "opened_again"), [(0, 3), (60, 0)])
@in_loop
async def test_connections_past_the_limit_are_kept_only_for_a_moment(
    monkeypatch, surplus_seconds, opened_again
):
    monkeypatch.setattr("apisix_system_one.network.connections.SURPLUS_SECONDS", surplus_seconds)
    async with serving(OK) as server:
        client = Client(idle_limit=2)
        for _ in range(2):
            await asyncio.gather(*(fetch(client, server.url) for _ in range(5)))
            await asyncio.sleep(0.01)
        assert len(server.writers) == 5 + opened_again


@in_loop
async def test_a_closed_client_keeps_no_connection_but_still_calls():
    async with serving(OK) as server:
        client = Client()
        await fetch(client, server.url)
        client.close()
        await server.hung_up.wait()
        assert [await fetch(client, server.url) for _ in range(2)] == [(200, b"hi")] * 2
        assert len(server.writers) == 3


@in_loop
async def test_the_bytes_before_a_break_reach_a_late_reader():
    async with serving(CHUNKED, close=True) as server:
        with await Client().request("POST", server.url, {}, b"", 20) as response:
            await asyncio.sleep(0.1)
            assert await response.read() == b"hi"
            with pytest.raises(HttpError, match="broke"):
                await response.read()


@in_loop
async def test_gzip_is_read_in_bounded_pieces():
    size, head = (
        32 * 2**20,
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n",
    )
    packed = gzip.compress(bytes(size))
    async with serving(head % len(packed) + packed) as server:
        with await Client().request("POST", server.url, {}, b"", 20) as response:
            sizes = [len(await response.read())]
            while sizes[-1]:
                sizes.append(len(await response.read()))
        assert (sum(sizes), max(sizes) < size / 4) == (size, True)
        assert "content-encoding" not in response.headers
    async with serving(head % 2 + b"hi") as server:
        with pytest.raises(HttpError, match="decompressed"):
            await fetch(Client(), server.url)


@in_loop
async def test_a_user_in_the_url_is_sent_as_basic_authentication():
    async with serving(OK) as server:
        url = server.url.with_user("ann").with_password("p@ss")
        await fetch(Client(), url)
        await fetch(Client(), url, {"authorization": "Bearer key"})
        assert b"authorization: Basic YW5uOnBAc3M=\r\n" in server.heads[0]
        assert b"Basic" not in server.heads[1]


@pytest.mark.parametrize("how", ["no answer", "half an answer", "timeout", "refused"])
@in_loop
async def test_a_failed_call_does_not_keep_its_body(how):
    reply, size = CHUNKED if how == "half an answer" else b"", 2 * 2**20

    async def answer(reader, writer):
        if how != "timeout":
            await reader.readexactly(size if reply else 10)
            writer.write(reply)
            writer.close()
        writers.append(writer)

    async def call():
        with await client.request("POST", url, {}, bytes(size), 0.1) as response:
            while await response.read():
                pass

    client, writers = Client(), []
    listener = await asyncio.start_server(answer, "127.0.0.1", 0, limit=1)
    url = URL(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}")
    if how == "refused":
        listener.close()
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(5):
            try:
                await call()
                pytest.fail("the call worked")
            except OSError:
                await asyncio.sleep(0.01)
        assert [each for each in tracemalloc.take_snapshot().traces if each.size >= size] == []
    finally:
        tracemalloc.stop()
        gc.enable()
        listener.close()
        for writer in writers:
            writer.transport.abort()


@in_loop
async def test_an_answer_that_comes_before_the_body_is_read_ends_the_connection():
    async def answer(reader, writer):
        writers.append(writer)
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK.replace(b"200", b"413"))

    client, writers = Client(), []
    listener = await asyncio.start_server(answer, "127.0.0.1", 0)
    url = URL(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}")
    for _ in range(2):
        with await client.request("POST", url, {}, bytes(32 * 2**20), 5) as response:
            assert (response.status, await response.read()) == (413, b"hi")
    assert len(writers) == 2
    listener.close()
    for writer in writers:
        writer.transport.abort()


@in_loop
async def test_one_calls_headers_do_not_reach_the_next():
    async with serving(OK) as server:
        client = Client()
        await fetch(client, server.url.with_user("ann"), {"host": "a.test", "x-key": "k"})
        with await client.request("GET", server.url.with_path(""), {}, b"", 20):
            pass
        assert server.heads[0].lower().count(b"host: ") == server.heads[0].count(b"a.test") == 1
        assert server.heads[1].decode().lower().split("\r\n")[:-2] == [
            "get / http/1.1",
            f"host: 127.0.0.1:{server.url.port}",
            "accept-encoding: identity",
        ]

"""An HTTP/1.1 client for the request path: kept-alive connections, and httptools to parse.

aiohttp's client spends more time on one call than the router does on a whole decision, on
cookies, redirects, proxies and compression, none of which is wanted here.
"""

from __future__ import annotations

import asyncio
import functools
import socket
import ssl
from typing import TYPE_CHECKING, Any, Self, cast

import aiohappyeyeballs
import httptools

if TYPE_CHECKING:
    from collections.abc import Mapping

    from yarl import URL

MAX_HEAD_BYTES = 64 * 1024
_BUFFER_BYTES = 256 * 1024  # unread, from which the server is made to wait
_OWN_HEADERS = ("content-length", "transfer-encoding", "accept-encoding", "connection")

_Origin = tuple[str, str | None, int | None, bool]


class HttpError(OSError):
    """The call failed. The message holds no URL, header or body, so it is safe to log."""


class ConnectionBroke(HttpError):
    """A server may also close an idle connection just as it is reused."""


class Client:
    def __init__(
        self, *, idle_seconds: float = 50, idle_limit: int = 1000, proxy: str | None = None
    ):
        """It keeps up to `idle_limit` unused connections to each server."""
        self._idle_seconds = idle_seconds
        self._idle_limit = idle_limit
        self._idle: dict[_Origin, list[_Connection]] = {}
        self._lookups: dict[tuple[str | None, int | None], asyncio.Future[Any]] = {}
        self._loop = asyncio.get_running_loop()
        self._sweep: asyncio.TimerHandle | None = None

    async def request(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes,
        patience: float | None,
        *,
        verify: bool = True,
    ) -> Response:
        """Send, and wait for the response's head. Use the result in a `with`.

        `headers` have lower-case names. Connecting, and each later wait for the server, may take
        `patience` seconds; None if the caller has a deadline of its own.
        Raises HttpError or TimeoutError, as `Response.read` does.
        """
        head = _head(method, url, headers, len(body))
        origin = url.scheme, url.raw_host, url.port, verify
        connection = self._reuse(origin) or await self._connect(url, patience, verify)
        response = Response(self, origin, connection, patience)
        try:
            connection.transport.writelines((head, body))
            while not response.status:
                await response.more()
        except BaseException:
            connection.transport.abort()
            raise
        return response

    def close(self) -> None:
        """Close the unused connections now, and the others as their calls end."""
        self._idle_limit, self._idle_seconds = 0, 0
        self._drop_stale()

    def keep(self, origin: _Origin, connection: _Connection) -> None:
        idle = self._idle.setdefault(origin, [])
        if len(idle) >= self._idle_limit:
            connection.transport.abort()
            return
        connection.idle_since = self._loop.time()
        idle.append(connection)
        self._sweep = self._sweep or self._loop.call_later(self._idle_seconds, self._drop_stale)

    def _reuse(self, origin: _Origin) -> _Connection | None:
        idle = self._idle.get(origin)
        while idle:
            if self._is_fresh(connection := idle.pop()):
                return connection
            connection.transport.abort()
        return None

    def _is_fresh(self, connection: _Connection) -> bool:
        age = self._loop.time() - connection.idle_since
        return age < self._idle_seconds and not connection.transport.is_closing()

    def _drop_stale(self) -> None:
        if self._sweep is not None:
            self._sweep.cancel()
        for origin, idle in list(self._idle.items()):
            while idle and not self._is_fresh(idle[0]):  # the oldest is first
                idle.pop(0).transport.abort()
            if not idle:
                del self._idle[origin]
        later = self._loop.call_later
        self._sweep = later(self._idle_seconds, self._drop_stale) if self._idle else None

    def _look_up(self, url: URL) -> asyncio.Future[Any]:
        """A burst of new connections shares one lookup, since only a few run at a time."""
        address = url.raw_host, url.port

        def forget(lookup: asyncio.Future[Any]) -> None:
            del self._lookups[address]
            if not lookup.cancelled():
                lookup.exception()  # its callers may all have left

        if address not in self._lookups:
            lookup = self._loop.getaddrinfo(*address, type=socket.SOCK_STREAM)
            self._lookups[address] = asyncio.ensure_future(lookup)
            self._lookups[address].add_done_callback(forget)
        return self._lookups[address]

    async def _connect(self, url: URL, patience: float | None, verify: bool) -> _Connection:
        loop, secure = self._loop, url.scheme == "https"
        try:
            async with asyncio.timeout(patience):
                found = await asyncio.shield(self._look_up(url))
                _, connection = await loop.create_connection(
                    _Connection,
                    sock=await aiohappyeyeballs.start_connection(found, happy_eyeballs_delay=0.25),
                    ssl=_tls(verify) if secure else None,
                    server_hostname=url.raw_host if secure else None,
                )
        except TimeoutError:
            raise
        except ssl.SSLCertVerificationError:
            raise HttpError("its certificate is not trusted") from None
        except ssl.SSLError:
            raise HttpError("the TLS handshake failed") from None
        except (socket.gaierror, UnicodeError):
            raise HttpError("its host name did not resolve") from None
        except OSError:
            raise HttpError("could not connect") from None
        return connection


class Response:
    """One call's answer. The `on_` methods are the parser's callbacks."""

    def __init__(
        self, client: Client, origin: _Origin, connection: _Connection, patience: float | None
    ) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        """With lower-case names."""
        self._client = client
        self._origin = origin
        self._connection = connection
        self._patience = patience
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._chunks: list[bytes] = []
        self._unread = 0
        self._ended = self._reusable = False
        self._error: OSError | None = None
        self._waiter: asyncio.Future[None] | None = None
        connection.response = self

    @property
    def is_framed(self) -> bool:
        """If not, a closed connection is all that marks the end, and a crash looks the same."""
        return "content-length" in self.headers or "transfer-encoding" in self.headers

    async def read(self) -> bytes:
        """The body's next bytes; none at its end. A break is raised after all that preceded it."""
        while not self._chunks:
            if self._ended:
                return b""
            await self.more()
        data = b"".join(self._chunks)
        self._chunks.clear()
        self._resume()
        return data

    async def more(self) -> None:
        """Wait until the server has done something."""
        if self._error is not None:
            raise self._error
        self._resume()
        loop = asyncio.get_running_loop()
        self._waiter = loop.create_future()
        if self._patience is None:
            return await self._waiter
        timer = loop.call_later(self._patience, self._fail, TimeoutError())
        try:
            await self._waiter
        finally:
            timer.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        connection = self._connection
        self._resume()
        connection.response = self._parser = None
        if self._reusable and not connection.transport.get_write_buffer_size():
            self._client.keep(self._origin, connection)
        else:
            connection.transport.abort()

    def received(self, data: bytes) -> None:
        assert self._parser is not None
        self._unread += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(HttpError("it does not speak HTTP"))
        if not self.status:
            if self._unread > MAX_HEAD_BYTES:
                self._fail(HttpError("its headers are too long"))
            return  # a head that trickles in does not renew the caller's patience
        if self._unread > _BUFFER_BYTES and not self._connection.transport.is_closing():
            self._connection.transport.pause_reading()
        self._wake()

    def closed(self, error: Exception | None) -> None:
        if self.status and not self.is_framed and error is None and self._error is None:
            self._ended = True
        self._fail(ConnectionBroke("the connection broke"))

    def on_message_begin(self) -> None:
        if self._ended:
            raise HttpError("a second answer")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # else it is a trailer
            self.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        assert self._parser is not None
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status
        else:
            self.headers.clear()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        assert self._parser is not None
        if self.status:
            self._ended, self._reusable = True, self._parser.should_keep_alive()

    def _resume(self) -> None:
        if self.status:
            if self._unread > _BUFFER_BYTES and not self._connection.transport.is_closing():
                self._connection.transport.resume_reading()
            self._unread = 0

    def _fail(self, error: OSError) -> None:
        self._error, self._reusable = self._error or error, False
        self._connection.transport.abort()
        self._wake()

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)


class _Connection(asyncio.Protocol):
    transport: asyncio.Transport
    response: Response | None = None
    idle_since = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        if self.response is None:
            self.transport.abort()  # unasked for, and never to be taken for the next answer
        else:
            self.response.received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.response is not None:
            self.response.closed(exc)


def _head(method: str, url: URL, headers: Mapping[str, str], size: int) -> bytes:
    lines = [f"{name}: {value}" for name, value in headers.items() if name not in _OWN_HEADERS]
    if "host" not in headers:
        lines.insert(0, f"host: {url.host_port_subcomponent}")
    lines.insert(0, f"{method} {url.raw_path_qs} HTTP/1.1")
    if not "".join(lines).isprintable():
        raise HttpError("a header of the request holds a control character")
    # A compressor would hold a stream's tokens back.
    lines.append(f"accept-encoding: identity\r\ncontent-length: {size}\r\n\r\n")
    return "\r\n".join(lines).encode()


@functools.cache
def _tls(verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context

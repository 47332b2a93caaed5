"""The HTTP client for rankers and instances, on aiohttp.

It drives aiohttp's connector, writer and parser without a ClientSession. That saves most of a
call's CPU time, and what a session adds is not wanted: redirects, cookies, the environment's proxy.
Its errors never quote a URL, a header or a body, since those hold keys and prompts.
"""

from __future__ import annotations

import asyncio
import base64
import functools
import logging
import os
import ssl
import traceback
from contextlib import nullcontext
from http import HTTPStatus
from typing import TYPE_CHECKING, Self

import aiohttp
from aiohttp.http import StreamWriter
from aiohttp.http_exceptions import ContentEncodingError, HttpProcessingError, LineTooLong
from yarl import URL

from .connections import Pool

if TYPE_CHECKING:
    from collections.abc import Mapping

    from aiohttp.connector import Connection
    from aiohttp.http import RawResponseMessage

log = logging.getLogger(__name__)

MAX_HEAD_BYTES = 64 * 1024  # of one header of an answer
# A server may close an idle connection just as a request sets out on it. If a kept connection
# breaks this soon, without a word or with a 408, the request is sent once more, on a new one.
RESEND_SECONDS = 1

_OWN_HEADERS = ("content-length", "transfer-encoding", "accept-encoding", "connection")
_NO_DEFAULTS = ("Accept", "Accept-Encoding", "User-Agent")
_DECODED = ("gzip", "deflate", "br", "zstd")
_NO_LIMIT = nullcontext()
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, UnicodeError)


class HttpError(OSError):
    """The call failed. The message is safe to log."""


class ConnectionBroke(HttpError):
    """The connection ended before the answer did."""


class Client:
    def __init__(
        self, *, idle_seconds: float = 50, idle_limit: int = 1000, proxy: str | None = None
    ):
        """It keeps up to `idle_limit` unused connections to each server, and more for a second.

        Calls are direct, unless `proxy` is given and NO_PROXY does not name their host.
        """
        self._pool = Pool(idle_seconds, idle_limit)
        self._unpooled = Pool(idle_seconds, 0)
        self._proxy = URL(proxy) if proxy else None
        self._has_advised = False
        self._servers = functools.lru_cache(1024)(functools.partial(_server, self._proxy))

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

        `headers` have lower-case names. The head, and then each part of the body, may take
        `patience` seconds; None if the caller has a deadline of its own.
        Raises HttpError or TimeoutError, as `Response.read` does.
        """
        sent = _headers(method, url, headers, len(body))
        loop = asyncio.get_running_loop()
        pool, started = self._pool, loop.time()
        kind: type[OSError]

        def was_idle(is_reused: bool) -> bool:
            return is_reused and loop.time() - started < RESEND_SECONDS

        while True:
            connection, is_reused = None, False
            try:
                server = self._servers(url.origin(), verify)
                async with asyncio.timeout_at(started + patience) if patience else _NO_LIMIT:
                    connection, is_reused = await pool.take(server)
                    head, content = await _send(server, connection, method, url, sent, body)
                response = Response(connection, head, content, patience)
                if response.status != HTTPStatus.REQUEST_TIMEOUT or not was_idle(is_reused):
                    return response
                with response:
                    kind, message = ConnectionBroke, "it closed an idle connection"
            except _FAILURES as error:
                kind, message = _translate(error)
            finally:
                advice = "" if connection else self._advise()
            if not (kind is ConnectionBroke and was_idle(is_reused)):
                raise kind(message + advice)
            pool = self._unpooled

    def close(self) -> None:
        """Close the unused connections now, and the others as their calls end."""
        self._pool.keep_none()

    def _advise(self) -> str:
        """For a call that never connected. It is also logged, as a deadline may hide the error."""
        if self._proxy or not (os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy")):
            return ""
        advice = "HTTPS_PROXY is set, but a proxy is used only with --proxy"
        if not self._has_advised:
            self._has_advised = True
            log.warning("a connection failed; %s", advice)
        return f" ({advice})"


class Response:
    """One call's answer. A compressed body is read decompressed."""

    def __init__(
        self,
        connection: Connection,
        head: RawResponseMessage,
        content: aiohttp.StreamReader,
        patience: float | None,
    ) -> None:
        self.status = head.code
        self._head = head
        self._headers: dict[str, str] | None = None
        self._connection = connection
        self._content = content
        self._patience = patience
        content.on_eof(functools.partial(_release, connection))

    @property
    def headers(self) -> dict[str, str]:
        """With lower-case names."""
        if self._headers is None:
            self._headers = {name.lower(): value for name, value in self._head.headers.items()}
            if self._headers.get("content-encoding", "").lower() in _DECODED:
                del self._headers["content-encoding"]
        return self._headers

    @property
    def is_framed(self) -> bool:
        """If not, a closed connection is all that marks the end, and a crash looks the same."""
        return "content-length" in self.headers or "transfer-encoding" in self.headers

    async def read(self) -> bytes:
        """The body's next bytes; none at its end. A break is raised after all that preceded it."""
        content, timer = self._content, None
        if content.at_eof() and content.exception() is None:
            return b""
        try:
            if (ready := content.read_nowait()) or content.at_eof():
                return ready
            if self._patience is not None:  # cheaper than asyncio.timeout, for every token
                later = asyncio.get_running_loop().call_later
                timer = later(self._patience, content.set_exception, TimeoutError())
            return await content.readany()
        except _FAILURES as error:
            kind, message = _translate(error)
        finally:
            if timer is not None:
                timer.cancel()
        # aiohttp's public reads raise a break at once, and would lose the bytes before it.
        if kind is ConnectionBroke and (rest := content._read_nowait(-1)):
            return rest
        raise kind(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A connection whose answer has ended is back in the pool by now. Any other is closed."""
        if self._connection.protocol is not None:
            _abort(self._connection)


def _server(proxy: URL | None, origin: URL, verify: bool) -> aiohttp.ClientRequest:
    """What the connector needs to reach a server. It is never sent, and serves for every call."""
    return aiohttp.ClientRequest(
        "GET",
        origin,
        skip_auto_headers=_NO_DEFAULTS,
        loop=asyncio.get_running_loop(),
        proxy=proxy if proxy and not _is_exempt(origin) else None,
        ssl=_tls(verify) if origin.scheme == "https" else True,
    )


async def _send(
    server: aiohttp.ClientRequest,
    connection: Connection,
    method: str,
    url: URL,
    headers: Mapping[str, str],
    body: bytes,
) -> tuple[RawResponseMessage, aiohttp.StreamReader]:
    """The answer's head, and its body to come."""
    protocol = connection.protocol
    assert protocol is not None
    all_headers = server.headers.copy()  # Host, and the key for a proxy that makes no tunnel
    all_headers.update(headers)
    prefix = server.url if server.proxy and not server.is_ssl() else ""
    try:
        protocol.set_response_params(
            skip_payload=method == "HEAD", read_until_eof=True, max_field_size=MAX_HEAD_BYTES
        )
        writer = StreamWriter(protocol, server.loop)
        await writer.write_headers(f"{method} {prefix}{url.raw_path_qs} HTTP/1.1", all_headers)
        await writer.write(body, drain=False)  # the answer may come before all has been sent
        while True:
            head, content = await protocol.read()
            if not 100 <= head.code < 200 or head.code == HTTPStatus.SWITCHING_PROTOCOLS:
                return head, content
    except BaseException as error:
        _abort(connection)
        if isinstance(error, HttpProcessingError):
            raise aiohttp.ClientResponseError(server.request_info, ()) from error
        raise


def _release(connection: Connection) -> None:
    """The answer has ended. The connection is kept, unless the request is still going out."""
    if connection.protocol is not None and connection.protocol.writing_paused:
        _abort(connection)
    else:
        connection.release()


def _abort(connection: Connection) -> None:
    if connection.transport is not None:
        connection.transport.abort()  # `close` would wait for a server that has stopped reading
    connection.close()


def _headers(method: str, url: URL, given: Mapping[str, str], size: int) -> dict[str, str]:
    headers = {name: value for name, value in given.items() if name not in _OWN_HEADERS}
    if not "".join([*headers, *headers.values()]).isprintable():
        raise HttpError("a header of the request holds a control character")
    if url.raw_user is not None or url.raw_password is not None:
        pair = f"{url.user or ''}:{url.password or ''}".encode()
        headers.setdefault("authorization", f"Basic {base64.b64encode(pair).decode()}")
    headers["accept-encoding"] = "identity"  # a compressor would hold a stream's tokens back
    if size or method not in aiohttp.ClientRequest.GET_METHODS:
        headers["content-length"] = str(size)
    return headers


def _translate(error: BaseException) -> tuple[type[OSError], str]:
    """The kind and the message of the error to raise in place of aiohttp's."""
    causes = []
    cause: BaseException | None = error
    while cause is not None and cause not in causes:
        causes.append(cause)
        # aiohttp keeps its errors in reference cycles, and their frames hold the request's body.
        traceback.clear_frames(cause.__traceback__)
        cause.__traceback__ = None
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, TimeoutError):
        return TimeoutError, "it timed out"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return HttpError, f"the proxy answered {error.status}"
    for kinds, message in _MESSAGES:
        if any(isinstance(each, kinds) for each in causes):
            return HttpError, message
    return ConnectionBroke, "the connection broke"


_MESSAGES: list[tuple[type | tuple[type, ...], str]] = [
    (aiohttp.ClientProxyConnectionError, "could not connect to the proxy"),
    (aiohttp.ClientConnectorCertificateError, "its certificate is not trusted"),
    (aiohttp.ClientSSLError, "the TLS handshake failed"),
    ((aiohttp.ClientConnectorDNSError, UnicodeError), "its host name did not resolve"),
    (aiohttp.ClientConnectorError, "could not connect"),
    (aiohttp.InvalidURL, "its address is not valid"),
    (LineTooLong, "its headers are too long"),
    (ContentEncodingError, "its answer could not be decompressed"),
    (aiohttp.ClientResponseError, "it does not speak HTTP"),
]


@functools.lru_cache(maxsize=1024)
def _is_exempt(origin: URL) -> bool:
    """Whether NO_PROXY names the server: by its name, a domain, or a range of addresses."""
    from requests.utils import should_bypass_proxies

    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    names = listed.replace(",", " ").split()
    # `*.example.com` is a common spelling, and `example.com:443` must match a URL without a port.
    plain = ",".join(name.removeprefix("*") for name in names)
    url = f"{origin.scheme}://{origin.host_subcomponent}:{origin.port}"
    return "*" in names or bool(should_bypass_proxies(url, plain))


@functools.cache
def _tls(verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context

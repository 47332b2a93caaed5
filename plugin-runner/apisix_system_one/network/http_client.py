"""The HTTP client for rankers and instances, on aiohttp.

It drives aiohttp's connector and request without a ClientSession. That halves the CPU time of a
call, and what a session adds is not wanted here: redirects, cookies and the environment's proxy.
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
from http import HTTPStatus
from typing import TYPE_CHECKING, Self

import aiohttp
from aiohttp.http_exceptions import ContentEncodingError, HttpProcessingError, LineTooLong
from yarl import URL

from .connections import Pool

if TYPE_CHECKING:
    from collections.abc import Mapping

    from aiohttp.abc import AbstractStreamWriter
    from aiohttp.connector import Connection

log = logging.getLogger(__name__)

MAX_HEAD_BYTES = 64 * 1024  # of one header of an answer
# A server may close an idle connection just as a request sets out on it. If a kept connection
# breaks this soon, without a word or with a 408, the request is sent once more, on a new one.
RESEND_SECONDS = 1

_OWN_HEADERS = ("content-length", "transfer-encoding", "accept-encoding", "connection")
_NO_DEFAULTS = ("Accept", "User-Agent", "Content-Type")
_DECODED = ("gzip", "deflate", "br", "zstd")
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, UnicodeError)


class HttpError(OSError):
    """The call failed. The message is safe to log."""


class ConnectionBroke(HttpError):
    """The connection ended before the answer did."""


class Client:
    def __init__(
        self, *, idle_seconds: float = 50, idle_limit: int = 1000, proxy: str | None = None
    ):
        """It keeps up to `idle_limit` unused connections to each server.

        Calls are direct, unless `proxy` is given and NO_PROXY does not name their host.
        """
        self._pool = Pool(idle_seconds, idle_limit)
        self._unpooled = Pool(idle_seconds, 0)
        self._proxy = URL(proxy) if proxy else None
        self._has_advised = False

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
        sent = _headers(url, headers)
        url = url if url.raw_user is None and url.raw_password is None else url.with_user(None)
        proxy = self._proxy if self._proxy and not _is_exempt(url.origin()) else None
        loop = asyncio.get_running_loop()
        pool, started = self._pool, loop.time()
        kind: type[OSError]

        def was_idle(is_reused: bool) -> bool:
            return is_reused and loop.time() - started < RESEND_SECONDS

        while True:
            connection, is_reused, payload = None, False, _Payload(body)
            try:
                request = aiohttp.ClientRequest(
                    method,
                    url,
                    headers=sent,
                    skip_auto_headers=_NO_DEFAULTS,
                    data=payload if body else None,
                    loop=loop,
                    proxy=proxy,
                    ssl=_tls(verify) if url.scheme == "https" else True,
                )
                async with asyncio.timeout_at(patience and started + patience):
                    connection, is_reused = await pool.take(request)
                    response = Response(await _send(request, connection), patience)
                if response.status != HTTPStatus.REQUEST_TIMEOUT or not was_idle(is_reused):
                    return response
                with response:
                    kind, message = ConnectionBroke, "it closed an idle connection"
            except _FAILURES as error:
                kind, message = _translate(error)
            finally:
                payload.let_go()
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

    def __init__(self, answer: aiohttp.ClientResponse, patience: float | None) -> None:
        self.status = answer.status
        self.headers = {name.lower(): value for name, value in answer.headers.items()}
        """With lower-case names."""
        if self.headers.get("content-encoding", "").lower() in _DECODED:
            del self.headers["content-encoding"]
        self._answer = answer
        self._patience = patience

    @property
    def is_framed(self) -> bool:
        """If not, a closed connection is all that marks the end, and a crash looks the same."""
        return "content-length" in self.headers or "transfer-encoding" in self.headers

    async def read(self) -> bytes:
        """The body's next bytes; none at its end. A break is raised after all that preceded it."""
        content, timer = self._answer.content, None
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
        connection = self._answer.connection
        if connection is not None and connection.transport is not None:
            connection.transport.abort()
        self._answer.close()


class _Payload(aiohttp.Payload):
    """A request's body that can be let go of, though aiohttp's objects outlive a failed call."""

    _autoclose = True

    def __init__(self, body: bytes) -> None:
        super().__init__(body, content_type="application/octet-stream")
        self._size = len(body)

    async def write(self, writer: AbstractStreamWriter) -> None:
        await writer.write(self._value)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return bytes(self._value).decode(encoding, errors)

    def let_go(self) -> None:
        self._value = b""


async def _send(request: aiohttp.ClientRequest, connection: Connection) -> aiohttp.ClientResponse:
    protocol, transport = connection.protocol, connection.transport
    assert protocol is not None
    answer = None
    try:
        protocol.set_response_params(
            skip_payload=request.method == "HEAD",
            read_until_eof=True,
            max_field_size=MAX_HEAD_BYTES,
        )
        answer = await request.send(connection)
        return await answer.start(connection)
    except BaseException:
        if transport is not None:
            transport.abort()  # `close` would wait for a server that has stopped reading
        if answer is not None:
            answer.close()
        connection.close()
        raise


def _headers(url: URL, given: Mapping[str, str]) -> dict[str, str]:
    headers = {name: value for name, value in given.items() if name not in _OWN_HEADERS}
    if not "".join([*headers, *headers.values()]).isprintable():
        raise HttpError("a header of the request holds a control character")
    if url.raw_user is not None or url.raw_password is not None:
        pair = f"{url.user or ''}:{url.password or ''}".encode()
        headers.setdefault("authorization", f"Basic {base64.b64encode(pair).decode()}")
    headers["accept-encoding"] = "identity"  # a compressor would hold a stream's tokens back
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

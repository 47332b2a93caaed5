"""The one HTTP call that rankers make, with every failure turned into a RankerError."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import aiohttp
import orjson
from yarl import URL

from ..retry_after import retry_after
from .base import RankerError

if TYPE_CHECKING:
    from ..route.options import Auth


class JsonEndpoint:
    """A URL that takes and returns JSON. The caller sets the deadline."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        auth: Auth | None,
        *,
        default_path: str,
        ssl_verify: bool,
        max_bytes: int,
    ) -> None:
        target = URL(url)
        if target.path == "/":
            target = target.with_path(default_path, keep_query=True)
        self._url = target.update_query(auth.query) if auth and auth.query else target
        self._host = f"{target.host}:{target.port}"
        self._headers = {"Content-Type": "application/json", **(auth.header if auth else {})}
        self._session = session
        self._ssl_verify = ssl_verify
        self._max_bytes = max_bytes

    async def post(self, body: bytes) -> Any:
        try:
            try:
                reply = await self._exchange(body)
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientConnectionResetError):
                # A server may close an idle connection just as it is reused.
                reply = await self._exchange(body)
            return orjson.loads(reply)
        except orjson.JSONDecodeError:
            raise RankerError(f"{self._host} did not answer in JSON") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # These errors quote the URL and headers, which may hold a key.
            raise RankerError(f"{self._host} failed: {type(error).__name__}") from None

    async def _exchange(self, body: bytes) -> bytearray:
        async with self._session.post(
            self._url, data=body, headers=self._headers, ssl=self._ssl_verify, allow_redirects=False
        ) as response:
            if response.status != 200:
                # The body stays unread: it can quote the prompt.
                raise RankerError(
                    f"{self._host} answered {response.status}",
                    status=response.status,
                    retry_after=retry_after(response.headers) if response.status == 429 else None,
                )
            reply = bytearray()
            while chunk := await response.content.readany():
                reply += chunk
                if len(reply) > self._max_bytes:
                    raise RankerError(f"{self._host} sent more than {self._max_bytes} bytes")
            return reply

"""The one HTTP call that rankers make, with every failure turned into a RankerError."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson
from yarl import URL

from ..network.http_client import Client
from ..network.retry_after import retry_after
from .base import RankerError

if TYPE_CHECKING:
    from ..route.options import Auth

USER_AGENT = "apisix-system-one"  # some firewalls turn away a request without one


class JsonEndpoint:
    """A URL that takes and returns JSON. The caller sets the deadline."""

    def __init__(
        self,
        client: Client,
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
        headers = {name.lower(): value for name, value in (auth.header if auth else {}).items()}
        self._headers = {"content-type": "application/json", "user-agent": USER_AGENT, **headers}
        self._client = client
        self._ssl_verify = ssl_verify
        self._max_bytes = max_bytes

    async def post(self, body: bytes) -> Any:
        try:
            return orjson.loads(await self._exchange(body))
        except orjson.JSONDecodeError:
            raise RankerError(f"{self._host} did not answer in JSON") from None
        except OSError as error:
            raise RankerError(f"{self._host} failed: {error}") from None

    async def _exchange(self, body: bytes) -> bytearray:
        with await self._client.request(
            "POST", self._url, self._headers, body, None, verify=self._ssl_verify
        ) as response:
            if response.status != 200:
                # The body stays unread: it can quote the prompt.
                raise RankerError(
                    f"{self._host} answered {response.status}",
                    status=response.status,
                    retry_after=retry_after(response.headers) if response.status == 429 else None,
                )
            reply = bytearray()
            while chunk := await response.read():
                reply += chunk
                if len(reply) > self._max_bytes:
                    raise RankerError(f"{self._host} sent more than {self._max_bytes} bytes")
            return reply

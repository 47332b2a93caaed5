"""Answers that an instance broke off after they had begun, as Envoy's access log tells them.

To ext_proc, that looks the same as a client that left. The bootstrap logs no other request here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import unquote

from . import messages

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable

    from .live import LiveRoute
    from .messages import Message


class Breaks:
    def __init__(self, route: Callable[[], LiveRoute]) -> None:
        self._route = route

    async def StreamAccessLogs(self, batches: AsyncIterator[Message], _: object) -> Message:
        async for batch in batches:
            for state in messages.logged(batch):
                route, ticket = self._route(), state.get("plan", {}).get("ticket")
                if witness := route.watched.get(ticket):
                    witness.report(is_broken=True)
                elif ticket and state.get("attempts"):
                    route.router.count_break(ticket, unquote(state["attempts"][-1]["instance"]))
        return messages.logs_taken()

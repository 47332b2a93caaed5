"""Keeping web pages away from a gateway that has no authentication, and holds the route's keys."""

from __future__ import annotations

import ipaddress
from typing import TYPE_CHECKING

from yarl import URL

if TYPE_CHECKING:
    from aiohttp import web


def is_form(request: web.BaseRequest) -> bool:
    """Whether any site could have made a browser send this body.

    A browser posts a form anywhere without asking. Before it posts JSON to another site, it asks
    that site for permission, and the gateway never gives it.
    """
    return "Origin" in request.headers and request.content_type != "application/json"


def is_rebound(request: web.BaseRequest) -> bool:
    """Whether a browser reached the loopback address by a name that a stranger may own.

    A site can point its own name at 127.0.0.1 (DNS rebinding), and then needs no permission. Other
    clients may use any name, as a container does with host.docker.internal.
    """
    headers = request.headers
    is_browser = (
        "Origin" in headers
        or "Sec-Fetch-Site" in headers
        or headers.get("User-Agent", "").startswith("Mozilla/")  # a page's GET has neither
    )
    return is_browser and not _is_local(headers.get("Host", ""))


def _is_local(host: str) -> bool:
    try:
        name = (URL(f"//{host}").host or "").removesuffix(".")
        return f".{name}".endswith(".localhost") or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False

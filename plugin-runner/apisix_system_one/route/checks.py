"""An instance's active health check, with APISIX's fields and defaults."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from .base import Model

Seconds = Annotated[int, Field(ge=1)]
Count = Annotated[int, Field(ge=1, le=254)]
Statuses = Annotated[list[Annotated[int, Field(ge=200, le=599)]], Field(min_length=1)]


class Healthy(Model):
    interval: Seconds = 1
    http_statuses: Statuses = Field(default=[200, 302])
    successes: Count = 2


class Unhealthy(Model):
    interval: Seconds = 1
    http_statuses: Statuses = Field(default=[429, 404, 500, 501, 502, 503, 504, 505])
    http_failures: Count = 5
    tcp_failures: Count = 2
    timeouts: Count = 3


class ActiveCheck(Model):
    type: Literal["http", "https", "tcp"] = "http"
    timeout: Annotated[float, Field(gt=0)] = 1
    concurrency: int = 10
    host: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    http_method: str = "GET"
    http_path: str = "/"
    http_req_body: str = ""
    https_verify_certificate: bool = True
    healthy: Healthy = Healthy()
    unhealthy: Unhealthy = Unhealthy()
    req_headers: list[str] = Field(default=[], repr=False)


class Checks(Model):
    active: ActiveCheck

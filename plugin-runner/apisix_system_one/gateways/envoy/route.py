"""A route as Envoy can serve it. The service and the bootstrap both start from this."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...plan import Reply
from ...route.files import resolve_env
from ..shared import upstream
from ..shared.support import MODELS, check_supported, endpoints

if TYPE_CHECKING:
    from ...route.files import RouteObject

GATEWAY = "Envoy"
MAX_BODY_BYTES = 2**30  # a body is one gRPC message, and those end at 2 GiB


class EnvoyRoute:
    def __init__(self, source: RouteObject) -> None:
        """Raises Unsupported or RouteFileError."""
        assert source.conf is not None
        if source.kind != "routes":
            raise upstream.Unsupported(f"system_one is in {source.kind}; {GATEWAY} serves a route")
        self.id = source.id
        self.conf = conf = resolve_env(source.conf)
        check_supported(source.value, conf, GATEWAY)
        if conf.max_req_body_size > MAX_BODY_BYTES:
            raise upstream.Unsupported(
                f"max_req_body_size: {GATEWAY} hands the service at most {MAX_BODY_BYTES} bytes"
            )
        methods = source.value.get("methods")
        self.endpoints = {
            path: endpoint
            for path, endpoint in endpoints(source.value).items()
            if not methods or method_of(endpoint) in methods
        }
        """By path: a protocol, MODELS or FEEDBACK."""
        self.tier_header = upstream.tier_header(conf.system_one_opts)
        self.targets = {each.name: upstream.targets(each) for each in conf.instances}
        self.router_conf = conf.router_conf(self.id, upstream.protocols)

    @property
    def too_large(self) -> Reply:
        message = (
            f"The request body is over max_req_body_size, {self.conf.max_req_body_size} bytes."
        )
        return Reply.error(413, "request_too_large", message)


def method_of(endpoint: str) -> str:
    return "GET" if endpoint == MODELS else "POST"


EMPTY_BODY = Reply.error(400, "invalid_json", "The request body is empty; send a JSON object.")

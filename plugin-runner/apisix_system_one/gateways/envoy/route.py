"""A route as Envoy can serve it. The service and the bootstrap both start from this."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...route.files import resolve_env
from ..shared import upstream
from ..shared.errors import error
from ..shared.headers import Inputs
from ..shared.paths import ENDPOINTS, MODELS, STORED, Paths
from ..shared.support import check_supported
from .restrictions import Restrictions

if TYPE_CHECKING:
    from ...plan import Reply
    from ...route.files import RouteObject
    from ..shared.paths import Endpoint

GATEWAY = "Envoy"
MAX_BODY_BYTES = 2**30  # a body is one gRPC message, and those end at 2 GiB
BODILESS = (MODELS, STORED)

EMPTY_BODY = error("invalid_json", "The request body is empty; send a JSON object.")
OUT_OF_STEP = error(
    "runner_unavailable",
    "Envoy and its ext_proc service have different versions of the route, and cannot honour its"
    " restrictions together. Render the bootstrap again.",
)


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
        self.paths = Paths(source.value)
        self._methods = source.value.get("methods")
        self.inputs = Inputs(conf.system_one_opts)
        self.tier_header = self.inputs.tier_header
        self.targets = {each.name: upstream.targets(each) for each in conf.instances}
        self.router_conf = conf.router_conf(self.id, upstream.protocols)
        self.restrictions = Restrictions(self.router_conf)

    def methods_of(self, endpoint: Endpoint) -> list[str]:
        """Those of the endpoint's methods that the route serves."""
        return [each for each in endpoint.methods if not self._methods or each in self._methods]

    @property
    def too_large(self) -> Reply:
        message = (
            f"The request body is over max_req_body_size, {self.conf.max_req_body_size} bytes."
        )
        return error("request_too_large", message)


def method_of(endpoint: str) -> str:
    """The usual method of an endpoint of this kind."""
    return next((each.methods[0] for each in ENDPOINTS if each.kind == endpoint), "POST")

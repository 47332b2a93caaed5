"""The whole `ai-proxy-multi` block of a `system_one` route, stock fields included."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .base import Model, Url
from .checks import Checks
from .options import Auth, Milliseconds, Options
from .router_conf import Routable, RouterConf, RouterInstance, check_consistency

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

PLUGIN = "ai-proxy-multi"

Positive = Annotated[int, Field(ge=1)]
Provider = Literal[
    "openai",
    "deepseek",
    "aimlapi",
    "anthropic",
    "openai-compatible",
    "azure-openai",
    "openrouter",
    "gemini",
    "vertex-ai",
    "bedrock",
]


class InstanceAuth(Auth):
    gcp: dict[str, Any] | None = Field(default=None, repr=False)
    aws: dict[str, Any] | None = Field(default=None, repr=False)


class LlmOptions(Model):
    max_tokens: Positive | None = None


class Override(Model):
    endpoint: Url | None = None
    """Scheme and host. A full path works too, for that one protocol."""
    llm_options: LlmOptions = LlmOptions()
    request_body: dict[str, dict[str, Any]] = Field(default={})
    request_body_force_override: bool = False


class Instance(Routable):
    provider: Provider
    priority: int = 0
    """Does not reorder the ranking."""
    auth: InstanceAuth = InstanceAuth()
    options: dict[str, Any] = Field(default={})
    """Fields set in every request to it, `model` above all."""
    override: Override = Override()
    provider_conf: dict[str, Any] | None = None
    checks: Checks | None = None

    @property
    def forced_max_tokens(self) -> int | None:
        """The output allowance that replaces the client's, if there is one."""
        fields = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        forced = [self.override.llm_options.max_tokens, *map(self.options.get, fields)]
        return next((value for value in forced if type(value) is int), None)


class Balancer(Model):
    algorithm: Literal["system_one"]
    hash_on: str | None = None  # unused; the Admin API adds it to what it stores


class Logging(Model):
    summaries: bool = False
    payloads: bool = False


class PluginConf(Model):
    balancer: Balancer
    system_one_opts: Options
    instances: Annotated[list[Instance], Field(min_length=1)]
    fallback_strategy: (
        list[Literal["rate_limiting", "http_429", "http_5xx"]]
        | Literal["instance_health_and_rate_limiting", "http_429", "http_5xx"]
    ) = Field(default=[])
    """The failures after which the next instance is tried."""
    fallback_http_statuses: (
        Annotated[list[Annotated[int, Field(ge=400, le=599)]], Field(min_length=1)] | None
    ) = None
    """Further statuses after which the next instance is tried."""
    max_retries: Annotated[int, Field(ge=0)] | None = None
    retry_on_failure_within_ms: Positive | None = None
    timeout: Milliseconds = 30_000
    """Milliseconds for each connect to, write to and read from an instance."""
    max_req_body_size: Positive = 64 * 1024 * 1024
    max_stream_duration_ms: Positive | None = None
    max_response_bytes: Positive | None = None
    keepalive: bool = True
    keepalive_timeout: Annotated[int, Field(ge=1000)] = 60_000
    keepalive_pool: Positive = 30
    streaming_flush_interval_ms: Annotated[int, Field(ge=0)] = 10
    ssl_verify: bool = True
    logging: Logging | None = None
    meta: dict[str, Any] | None = Field(default=None, alias="_meta")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        check_consistency(self.system_one_opts, self.instances)
        return self

    def router_conf(
        self, route: str, protocols: Callable[[Instance], Iterable[str]] | None = None
    ) -> RouterConf:
        """What the router may see. `protocols` says what the gateway can send to an instance."""
        instances = [
            RouterInstance(
                **{field: getattr(instance, field) for field in Routable.model_fields},
                protocols=list(protocols(instance)) if protocols else None,
                max_tokens=instance.forced_max_tokens,
            )
            for instance in self.instances
        ]
        return RouterConf(route=route, system_one_opts=self.system_one_opts, instances=instances)

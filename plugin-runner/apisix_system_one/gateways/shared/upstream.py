"""How to call an instance, for the gateways that do not have APISIX's providers to do it.

The same route must mean the same thing everywhere, so hosts, paths and body changes follow
APISIX's. Nothing here converts between protocols or does I/O.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from yarl import URL

from ...route.router_conf import CHAT, MESSAGES, RESPONSES
from .parameters import ceiling, lower, rename

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from ...route.options import Options
    from ...route.plugin import Instance

CLIENT_PATHS = {CHAT: "/v1/chat/completions", RESPONSES: "/v1/responses", MESSAGES: "/v1/messages"}
USER_AGENT = "apisix-system-one"  # for a client that sends none, since some providers need one

# An endpoint that has a path serves one protocol, and the path's last part tells which.
PATH_ENDS = {"completions": CHAT, "responses": RESPONSES, "messages": MESSAGES}

# The only headers of a client that reach an instance. A list of what to hold back could not
# know every name under which a credential travels.
FORWARDED_HEADERS = (
    "accept",
    "user-agent",
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "x-request-id",
    "traceparent",
    "tracestate",
)

# The only headers of an instance that reach the client. The others describe its connection, or
# the operator's account with its provider.
RETURNED_HEADERS = (
    "Content-Type",
    "Content-Encoding",
    "Retry-After",
    "retry-after-ms",
    "x-request-id",
    "request-id",
)


class Unsupported(Exception):
    """The route needs something that this gateway lacks. The message names the field."""


class _Provider(NamedTuple):
    host: str | None
    paths: Mapping[str, str]
    """By protocol, its own first."""
    chat_limit: str = "max_tokens"


_OPENAI_PATHS = {CHAT: CLIENT_PATHS[CHAT], RESPONSES: CLIENT_PATHS[RESPONSES]}
_PROVIDERS = {
    "openai": _Provider("api.openai.com", _OPENAI_PATHS, "max_completion_tokens"),
    "openai-compatible": _Provider(None, _OPENAI_PATHS),
    "anthropic": _Provider(
        "api.anthropic.com", {MESSAGES: CLIENT_PATHS[MESSAGES], CHAT: CLIENT_PATHS[CHAT]}
    ),
    "azure-openai": _Provider(None, {CHAT: "/completions"}),
    "aimlapi": _Provider("api.aimlapi.com", {CHAT: "/chat/completions"}),
    "deepseek": _Provider("api.deepseek.com", {CHAT: "/chat/completions"}),
    "openrouter": _Provider("openrouter.ai", {CHAT: "/api/v1/chat/completions"}),
    "gemini": _Provider(
        "generativelanguage.googleapis.com",
        {CHAT: "/v1beta/openai/chat/completions"},
        "max_completion_tokens",
    ),
}
_SIGNING_PROVIDERS = {"vertex-ai": [CHAT], "bedrock": ["bedrock-converse"]}  # only on APISIX


@dataclass(frozen=True)
class BodyChanges:
    """What an instance's configuration does to a request's body. `apply` gives the order."""

    assign: Mapping[str, Any]
    """Top-level fields that replace the client's: `options` and `llm_options`."""
    merge: Mapping[str, Any]
    """`override.request_body`, merged at every depth."""
    force: bool
    """Whether `merge` wins over a value that is there."""
    remove: tuple[str, ...]
    """The fields that the provider does not take."""
    drop: tuple[str, ...] = ()
    """`parameters.drop`. It removes the client's fields, not those that the route sets."""
    rename: Mapping[str, str] = field(default_factory=dict)
    ceiling: int | None = None
    """The largest output allowance that the instance gets."""

    def apply(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """A changed copy. `body` stays as it is, for the next attempt."""
        changed = dict(body)
        for name in self.drop:
            changed.pop(name, None)
        changed.update(self.assign)
        if self.merge:
            changed = _merged(changed, self.merge, self.force)
        for name in self.remove:
            changed.pop(name, None)
        if self.rename:
            rename(changed, self.rename)
        if self.ceiling is not None:
            lower(changed, self.ceiling)
        return changed


@dataclass(frozen=True)
class Target:
    """Where one protocol's requests to an instance go. The URL and headers hold its keys."""

    url: URL = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    """With lower-case names. They win over the client's."""
    body: BodyChanges

    def below(self, tail: str, query: Sequence[tuple[str, str]] = ()) -> Target:
        """For a path such as /compact, which takes the model but no options for generating."""
        url = self.url.with_path(
            self.url.raw_path.rstrip("/") + tail, encoded=True, keep_query=True
        )
        model = {key: value for key, value in self.body.assign.items() if key == "model"}
        body = replace(self.body, assign=model, merge={}, ceiling=None)
        return Target(url.extend_query(query), self.headers, body)


def targets(instance: Instance) -> dict[str, Target]:
    """By the protocols that the instance speaks; never empty. Raises Unsupported."""
    provider = _provider(instance)
    try:
        base = URL(instance.override.endpoint or f"https://{provider.host}")
    except ValueError:
        raise Unsupported(f"instance {instance.name!r}: override.endpoint is no URL") from None
    if base.user is not None:
        raise Unsupported(
            f"instance {instance.name!r}: override.endpoint holds a user name; use auth.header"
        )
    if base.path == "/":
        urls = {key: base.with_path(path, keep_query=True) for key, path in provider.paths.items()}
    else:
        end = base.path.rstrip("/").rpartition("/")[2]
        urls = {PATH_ENDS.get(end) or next(iter(provider.paths)): base}
    query = {key: value for key, value in instance.auth.query.items() if key not in base.query}
    headers = {name.lower(): value for name, value in instance.auth.header.items()}
    for name, value in headers.items():
        if not (name + value).isprintable():
            raise Unsupported(
                f"instance {instance.name!r}: auth.header {name!r} holds a line break"
                " or another control character"
            )
    headers["content-type"] = "application/json"
    return {
        protocol: Target(url.extend_query(query), headers, _changes(instance, provider, protocol))
        for protocol, url in urls.items()
    }


def protocols(instance: Instance) -> list[str]:
    """For `PluginConf.router_conf`. Raises Unsupported."""
    return list(targets(instance))


def protocols_on_apisix(instance: Instance) -> list[str]:
    """As `protocols`, for APISIX, which also converts Anthropic's messages to chat."""
    provider = _PROVIDERS.get(instance.provider)
    spoken = list(provider.paths) if provider else _SIGNING_PROVIDERS.get(instance.provider, [CHAT])
    path = (instance.override.endpoint or "").partition("?")[0].partition("//")[2].partition("/")[2]
    only = PATH_ENDS.get(path.rstrip("/").rpartition("/")[2])
    converted = [MESSAGES] if MESSAGES not in spoken and CHAT in spoken else []
    return [each for each in spoken if only in (None, each)] + converted * (only in (None, CHAT))


def tier_header(options: Options) -> str | None:
    """The request header that holds the caller's tier, in lower case. Raises Unsupported."""
    variable = options.tier_variable
    return None if variable is None else header_of(variable, "tier_variable")


def header_of(variable: str, option: str) -> str:
    """The request header that an option's variable names, in lower case. Raises Unsupported."""
    if not variable.startswith("http_"):
        raise Unsupported(
            f"system_one_opts.{option}: only APISIX knows {variable!r}; here a variable can only"
            " name a request header, as http_x_tier does X-Tier"
        )
    return variable.removeprefix("http_").replace("_", "-").lower()


def _provider(instance: Instance) -> _Provider:
    where = f"instance {instance.name!r}"
    provider = _PROVIDERS.get(instance.provider)
    if provider is None:
        raise Unsupported(
            f"{where}: provider {instance.provider} needs signed requests, which only APISIX makes"
        )
    for signing in ("aws", "gcp"):
        if getattr(instance.auth, signing) is not None:
            raise Unsupported(f"{where}: auth.{signing} needs signing, which only APISIX does")
    if instance.provider_conf:
        raise Unsupported(f"{where}: provider_conf does not apply to {instance.provider}")
    if provider.host is None and instance.override.endpoint is None:
        raise Unsupported(f"{where}: provider {instance.provider} needs override.endpoint")
    return provider


def _changes(instance: Instance, provider: _Provider, protocol: str) -> BodyChanges:
    override = instance.override
    assign = dict(instance.options)
    remove = ["model"] if instance.provider == "azure-openai" else []
    if override.llm_options.max_tokens is not None:
        limits = {CHAT: provider.chat_limit, RESPONSES: "max_output_tokens", MESSAGES: "max_tokens"}
        assign[limits[protocol]] = override.llm_options.max_tokens
        if (instance.provider, protocol) == ("openai", CHAT):
            remove.append("max_tokens")
    merge = override.request_body.get(protocol, {})
    return BodyChanges(
        assign,
        merge,
        override.request_body_force_override,
        tuple(remove),
        tuple(instance.parameters.drop),
        instance.parameters.rename,
        ceiling(instance),
    )


def _merged(body: Mapping[str, Any], patch: Mapping[str, Any], force: bool) -> dict[str, Any]:
    merged = dict(body)
    for name, value in patch.items():
        if isinstance(value, dict) and isinstance(body.get(name), dict):
            merged[name] = _merged(body[name], value, force)
        elif force or name not in body:
            merged[name] = value
    return merged

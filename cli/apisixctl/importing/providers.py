"""From a LiteLLM deployment's model, `api_base` and key, to an instance's provider and address."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from ..masking import masked

if TYPE_CHECKING:
    from .ledger import Ledger

Value = dict[str, Any]


class NoProvider(Exception):
    """The deployment cannot become an instance. The message says why."""


class _Provider(NamedTuple):
    key: str | None
    """The variable in which LiteLLM looks for its key. None if it needs no key."""
    base: str | None = None
    """The URL before /chat/completions, where APISIX does not know it."""
    native: str | None = None
    """APISIX's name for it."""


_OLLAMA = _Provider(None, "http://127.0.0.1:11434")
_PROVIDERS = {
    "openai": _Provider("OPENAI_API_KEY", native="openai"),
    "anthropic": _Provider("ANTHROPIC_API_KEY", native="anthropic"),
    "azure": _Provider("AZURE_API_KEY", "${{AZURE_API_BASE}}", "azure-openai"),
    "deepseek": _Provider("DEEPSEEK_API_KEY", native="deepseek"),
    "gemini": _Provider("GEMINI_API_KEY", native="gemini"),
    "openrouter": _Provider("OPENROUTER_API_KEY", native="openrouter"),
    "aiml": _Provider("AIML_API_KEY", native="aimlapi"),
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
    "hosted_vllm": _Provider(None, "${{HOSTED_VLLM_API_BASE}}"),
    "lm_studio": _Provider(None, "${{LM_STUDIO_API_BASE}}"),
    "llamafile": _Provider(None, "http://127.0.0.1:8080/v1"),
    "openai_like": _Provider(None, "${{OPENAI_LIKE_API_BASE}}"),
    "custom_openai": _Provider(None, "${{OPENAI_API_BASE}}"),
    "litellm_proxy": _Provider("LITELLM_PROXY_API_KEY", "${{LITELLM_PROXY_API_BASE}}"),
    "azure_ai": _Provider("AZURE_AI_API_KEY", "${{AZURE_AI_API_BASE}}"),
    "cerebras": _Provider("CEREBRAS_API_KEY", "https://api.cerebras.ai/v1"),
    "dashscope": _Provider(
        "DASHSCOPE_API_KEY", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"
    ),
    "deepinfra": _Provider("DEEPINFRA_API_KEY", "https://api.deepinfra.com/v1/openai"),
    "fireworks_ai": _Provider("FIREWORKS_AI_API_KEY", "https://api.fireworks.ai/inference/v1"),
    "groq": _Provider("GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    "mistral": _Provider("MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
    "moonshot": _Provider("MOONSHOT_API_KEY", "https://api.moonshot.ai/v1"),
    "nvidia_nim": _Provider("NVIDIA_NIM_API_KEY", "https://integrate.api.nvidia.com/v1"),
    "perplexity": _Provider("PERPLEXITYAI_API_KEY", "https://api.perplexity.ai"),
    "sambanova": _Provider("SAMBANOVA_API_KEY", "https://api.sambanova.ai/v1"),
    "together_ai": _Provider("TOGETHERAI_API_KEY", "https://api.together.xyz/v1"),
    "xai": _Provider("XAI_API_KEY", "https://api.x.ai/v1"),
}
_RENAMES = "LiteLLM renames max_tokens for this model; do that with parameters.rename"
_HINTS = {
    "responses/": "chat completions are not converted, so its clients may need the Responses API",
    "o_series/": _RENAMES,
    "gpt5_series/": _RENAMES,
    "model_router/": "it is no part of the deployment's name",
}
"""What may stand between an OpenAI or Azure provider and its model, and only LiteLLM reads."""
_AZURE_VERSION = "2024-10-21"
_CHAT = "/chat/completions"


def variable(text: str) -> str:
    """`os.environ/X` as `${{X}}`. So is `${X}`, which people fill in before LiteLLM starts."""
    match = re.fullmatch(r"os\.environ/(\w+)|\$\{(\w+)\}", text.strip(), re.ASCII)
    return f"${{{{{match[1] or match[2]}}}}}" if match else text


def address(params: Value, where: str, ledger: Ledger, path: str = _CHAT) -> Value:
    """An instance's `provider`, `options`, `auth` and `override`. It pops what it has used."""
    name, model = _split(params.pop("model"), params.pop("custom_llm_provider", None))
    base = variable(params.pop("api_base", None) or params.pop("base_url", "")).strip().rstrip("/")
    if name.startswith("vertex_ai"):
        return _vertex(model, params, ledger)
    if name not in _PROVIDERS:
        raise NoProvider(
            f"APISIX cannot send chat completions to the provider {name}. If it has an OpenAI-"
            "compatible API, add it as an openai-compatible instance"
        )
    known = _PROVIDERS[name]
    for hint, why in _HINTS.items() if name in ("openai", "azure", "azure_ai") else ():
        if model.startswith(hint):
            model = model.removeprefix(hint)
            ledger.lose(f"{where}.model's prefix {hint}", why)
    if masked(base) != base:
        raise NoProvider("its api_base holds a password or a query; add this instance by hand")
    key = variable(params.pop("api_key", ""))
    if key:
        owner = model if base and name == "openai" else name
        key = ledger.secret(key, f"{owner}_API_KEY", f"{where}.api_key")
    elif known.key and not (base and name == "openai"):
        key = f"${{{{{known.key}}}}}"
    elif known.key:
        ledger.lose(f"{where}: OPENAI_API_KEY", "it has its own api_base, so it is sent no key")

    provider = known.native or "openai-compatible"
    base = base or known.base or ""
    header = {"Authorization": f"Bearer {key}"}
    if name == "azure":
        version = variable(params.pop("api_version", _AZURE_VERSION))
        root = base if "/deployments/" in base else f"{base}/openai/deployments/{model}"
        endpoint, header = (
            f"{root.removesuffix(path)}{path}?api-version={version}",
            {"api-key": key},
        )
    elif name == "anthropic":
        endpoint = base.removesuffix("/messages").removesuffix("/v1")
        endpoint += "/v1/messages" * _has_path(endpoint)
        header = {"x-api-key": key, "anthropic-version": "2023-06-01"}
    elif base:
        provider = "openai-compatible"
        base = base.removesuffix("/v1") + "/v1" if known is _OLLAMA else base
        endpoint = _endpoint(base.removesuffix(path), path)
    else:
        endpoint = ""
    instance: Value = {"provider": provider, "options": {"model": model}}
    instance |= {"auth": {"header": header}} if key else {}
    return instance | ({"override": {"endpoint": endpoint}} if endpoint else {})


def default_key(params: Value) -> str | None:
    """The variable that a deployment without an `api_key` reads."""
    with suppress(NoProvider, KeyError):
        name, _ = _split(params["model"], params.get("custom_llm_provider"))
        return None if "api_key" in params else _PROVIDERS[name].key
    return None


def _split(model: str, provider: str | None) -> tuple[str, str]:
    model = variable(model)
    if provider:
        return provider, model.removeprefix(f"{provider}/")
    if "/" in model:
        provider, _, model = model.partition("/")
        return provider, variable(model)
    if model.startswith("${{"):
        raise NoProvider("its model, and so its provider, comes from a variable")
    prefixes = {"claude": "anthropic", "gemini": "vertex_ai", "command": "cohere"}
    return next((v for k, v in prefixes.items() if model.startswith(k)), "openai"), model


def _has_path(url: str) -> bool:
    return "/" in url.partition("://")[2]


def _endpoint(base: str, path: str) -> str:
    """With the host alone, APISIX adds /v1 and each protocol's path, so Responses works too."""
    host = base.removesuffix("/v1")
    return host if path == _CHAT and host != base and not _has_path(host) else base + path


def _vertex(model: str, params: Value, ledger: Ledger) -> Value:
    if not model.startswith("gemini"):
        raise NoProvider("of Vertex AI's models, only Gemini's are imported")
    place = {
        "project_id": variable(params.pop("vertex_project", "${{VERTEXAI_PROJECT}}")),
        "region": variable(params.pop("vertex_location", "${{VERTEXAI_LOCATION}}")),
    }
    params.pop("vertex_credentials", None)
    ledger.note(
        "only APISIX can call Vertex AI. GCP_SERVICE_ACCOUNT takes the service account's JSON"
        " itself, not a path, in place of vertex_credentials"
    )
    return {
        "provider": "vertex-ai",
        "provider_conf": place,
        "options": {"model": f"google/{model}"},
        "auth": {"gcp": {"service_account_json": "${{GCP_SERVICE_ACCOUNT}}"}},
    }

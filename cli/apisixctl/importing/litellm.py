"""From a LiteLLM proxy's config.yaml to an `ai-proxy-multi` block.

Each function pops the fields that it carries over, so whatever is left can be reported.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apisix_system_one.route.files import RouteFileError, Source
from apisix_system_one.route.files.values import read
from apisix_system_one.route.plugin import PLUGIN
from apisix_system_one.route.router_conf import AUTO

from ..console import Failure
from . import deployments
from .ledger import THRESHOLD, draft
from .providers import NoProvider, address, default_key

if TYPE_CHECKING:
    from collections.abc import Iterator

    from apisix_system_one.route.schema import Schema

    from .ledger import Ledger

Value = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "number"}
_PARAMS = dict.fromkeys(
    ("model", "api_base", "base_url", "api_key", "api_version", "custom_llm_provider"), _TEXT
) | dict.fromkeys(("vertex_project", "vertex_location"), _TEXT)
_NUMBERS = dict.fromkeys(
    (*deployments.PRICES, "weight", "rpm", "timeout", "request_timeout", "cooldown_time"), _NUMBER
) | dict.fromkeys(("temperature", "top_p", "presence_penalty", "frequency_penalty"), _NUMBER)
_NUMBERS |= {
    name: {"type": "boolean" if name.startswith("supports_") else "integer"}
    for name in deployments.CAPABILITIES
}
_SETTINGS = ("router_settings", "litellm_settings", "general_settings")
_ENTRY: Schema = {
    "model_name": _TEXT,
    "litellm_params": {"properties": _PARAMS | _NUMBERS},
    "model_info": {"properties": {"description": _TEXT} | _NUMBERS},
}
SCHEMA: Schema = {
    "properties": {
        **{section: {"properties": _NUMBERS} for section in _SETTINGS},
        "model_list": {"items": {"properties": _ENTRY}},
        "credential_list": {
            "items": {"properties": {"credential_values": {"properties": _PARAMS}}}
        },
    }
}
_ROUTES: Schema = {
    "properties": {
        "routes": {"items": {"properties": {"name": _TEXT, "utterances": {"items": _TEXT}}}}
    }
}

MAX_EXAMPLES = 64
MAX_TIMEOUT = 600  # seconds, the most that APISIX takes
_NOT_CHAT = re.compile(r"embed|rerank|whisper|\btts\b|dall-e|gpt-image|moderation|\bbge-")
_TIMEOUTS = ("timeout", "request_timeout")
_ROUTER_FILE = "auto_router_config_path"
_WHY = {
    "master_key": "the route has NO AUTHENTICATION until you add a plugin such as key-auth",
    "include": "merge those files into this one, and import it again",
    "context_window_fallbacks": "an instance whose context_window is too small is skipped anyway",
    "num_retries": "each instance is tried once; max_retries limits how many are",
    "drop_params": "list the fields under the instance's parameters.drop",
    "rpm": "limit it with APISIX's limit-count",
    "tpm": "limit it with APISIX's ai-rate-limiting",
}


@dataclass
class _Group:
    """The deployments that share a `model_name`."""

    instances: list[Value] = field(default_factory=list)
    description: str | None = None
    examples: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)


def convert(config: Value, source: Source, ledger: Ledger) -> Value:
    return _Import(config, source, ledger).block()


class _Import:
    def __init__(self, config: Value, source: Source, ledger: Ledger) -> None:
        self._config, self._source, self._ledger = config, source, ledger
        self._groups: dict[str, _Group] = {}
        self._timeouts: list[float | None] = []
        self._options: Value = {"embeddings": {"provider": "local"}, "threshold": THRESHOLD}
        self._is_strict = True

    def block(self) -> Value:
        entries = list(self._entries())
        self._ledger.taken.update(filter(None, (default_key(each[2]) for each in entries)))
        routers = [each for each in entries if each[2]["model"].startswith("auto_router/")]
        embedder = routers[0][2].pop("auto_router_embedding_model", None) if routers else None
        for entry in entries:
            where, name, params, info = entry
            if entry in routers:
                continue
            if not (name == embedder and self._embed_with(params, where)):
                self._deployment(where, name, params, info)
        if not self._groups:
            lost = "".join(f"\n  {each}" for each in self._ledger.messages((), 0))
            raise Failure(f"{self._source.name}: model_list has no chat model to import{lost}")
        for where, name, params, _ in routers[:1]:
            self._auto_router(where, name, params)
        for where, *_ in routers[1:]:
            self._ledger.lose(where, "a route has one ranker, which is the first auto router")
        self._aliases()
        self._fallbacks()
        if isinstance(cooldown := self._setting("cooldown_time", int | float), int | float):
            self._options["cooldown"] = min(round(cooldown), 3600)
        defaults = [self._setting(name, int | float) for name in _TIMEOUTS]
        default = max(filter(None, defaults), default=MAX_TIMEOUT)
        timeout = min(max(each or default for each in self._timeouts), MAX_TIMEOUT)
        self._report_the_rest()

        instances = self._instances()
        if "fallback" in self._options:
            self._options["fallback"] = self._groups[self._options["fallback"]].instances[0]["name"]
        block = {
            "balancer": {"algorithm": "system_one"},
            "system_one_opts": self._options | {"pinning": "strict" if self._is_strict else True},
            "fallback_strategy": ["http_429", "http_5xx"],
            "timeout": round(1000 * timeout),
            "instances": instances,
        }
        return {PLUGIN: block}

    def _entries(self) -> Iterator[tuple[str, str, Value, Value]]:
        """For each: where it stands, its name, its `litellm_params` and its `model_info`."""
        entries = self._config.pop("model_list", None)
        if not isinstance(entries, list):
            raise Failure(f"{self._source.name}: model_list must be a list")
        credentials = {
            each.get("credential_name"): _mapping(each.get("credential_values"))
            for each in map(_mapping, self._config.pop("credential_list", ()))
        }
        for index, entry in enumerate(map(_mapping, entries)):
            name, params = entry.pop("model_name", None), _mapping(entry.pop("litellm_params", {}))
            where = f"model_list[{index}]"
            if params.get("litellm_credential_name") in credentials:
                params = credentials[params.pop("litellm_credential_name")] | params
            if not (name and isinstance(name, str) and "model" in params):
                self._ledger.lose(where, "it lacks model_name or litellm_params.model")
                continue
            for key in (key for key in _PARAMS if not isinstance(params.get(key, ""), str)):
                raise Failure(f"{self._source.name}: {where}.litellm_params.{key} must be text")
            info = _mapping(entry.pop("model_info", {}))
            if isinstance(entry.get("description"), str):
                info.setdefault("description", entry.pop("description"))
            where = f"{where} ({name})"
            self._lose_all(where, entry)
            yield where, name, params, info

    def _deployment(self, where: str, name: str, params: Value, info: Value) -> None:
        mode = info.pop("mode", "chat")
        try:
            if "*" in name + params["model"]:
                self._is_strict = False
                raise NoProvider("a wildcard has no instance; list the models that you use")
            if mode not in ("chat", "responses") or _NOT_CHAT.search(params["model"].lower()):
                raise NoProvider("it is not a chat model")
            instance = deployments.instance(params, info, where, self._ledger)
        except NoProvider as error:
            self._ledger.lose(where, str(error))
            return
        group = self._groups.setdefault(name, _Group())
        # LiteLLM shares traffic by rpm where there is no weight.
        share = params.pop("weight", params.get("rpm"))
        group.instances.append(instance | {"weight": share})
        if group.description in (None, info.get("description")):
            group.description = info.pop("description", None)
        has_timeout = isinstance(params.get("timeout"), int | float)
        self._timeouts.append(params.pop("timeout") if has_timeout else None)
        self._lose_all(f"{where}.litellm_params", params)
        self._lose_all(f"{where}.model_info", info)

    def _embed_with(self, params: Value, where: str) -> bool:
        """Whether the route can rank with the auto router's own embedding model."""
        try:
            found = address(dict(params), f"{where}.litellm_params", self._ledger, "/embeddings")
        except NoProvider:
            found = {"provider": None}
        if found["provider"] not in ("openai", "openai-compatible", "azure-openai"):
            self._ledger.note("the local model ranks, in place of auto_router_embedding_model")
            return False
        self._options["embeddings"] = {
            "provider": found["provider"].removesuffix("-compatible"),
            **found["options"],
            **found.get("override", {}),
            **({"auth": found["auth"]} if "auth" in found else {}),
        }
        self._lose_all(f"{where}.litellm_params", {k: 0 for k in params if k not in _PARAMS})
        return True

    def _auto_router(self, where: str, name: str, params: Value) -> None:
        del params["model"]
        if name != AUTO:
            self._is_strict = False  # so that clients can go on asking for it by that name
        if str(params.get("auto_router_default_model")) in self._groups:
            self._options["fallback"] = str(params.pop("auto_router_default_model"))
        for route in self._routes(where, params):
            model = str(route.pop("name", None))
            if model not in self._groups:
                self._ledger.lose(f"{where}, route {model}", "no imported model has that name")
                continue
            group = self._groups[model]
            group.examples += map(_as_text, filter(None, route.pop("utterances", None) or ()))
            if len(group.examples) > MAX_EXAMPLES:
                self._ledger.lose(f"{where}, route {model}", f"utterances past {MAX_EXAMPLES}")
            if description := route.pop("description", None):
                group.description = " ".join(filter(None, [group.description, str(description)]))
            self._lose_all(f"{where}, route {model}", {k: v for k, v in route.items() if v})
        self._lose_all(f"{where}.litellm_params", params)

    def _routes(self, where: str, params: Value) -> list[Value]:
        inline, path = params.pop("auto_router_config", None), params.pop(_ROUTER_FILE, None)
        try:
            if isinstance(inline, str):
                inline = read(Source("auto_router_config", inline), _ROUTES, expand=False)[0].value
            elif path:
                # The path is often one in a container, and the file then lies beside the config.
                folder = self._source.path.parent if self._source.path else Path()
                places = folder / str(path), folder / Path(str(path)).name, Path(str(path))
                file = next((each for each in places if each.is_file()), places[1])
                inline = read(Source.read(file), _ROUTES, expand=False)[0].value
        except (RouteFileError, IndexError) as error:
            self._ledger.lose(f"{where}: its routes and utterances", str(error))
        routes = _mapping(inline).get("routes")
        return list(map(_mapping, routes)) if isinstance(routes, list) else []

    def _aliases(self) -> None:
        for alias, target in (self._setting("model_group_alias", dict) or {}).items():
            model = str(target.get("model") if isinstance(target, dict) else target)
            if model in self._groups and alias not in (AUTO, *self._groups):
                self._groups[model].aliases.append(alias)
            else:
                self._ledger.lose(
                    f"model_group_alias.{alias}", "its name is taken, or its model was not imported"
                )

    def _fallbacks(self) -> None:
        """A route has one fallback: the default one, or else the model that is named most."""
        defaults = self._setting("default_fallbacks", list) or []
        chains = [
            (model, targets)
            for each in self._setting("fallbacks", list) or ()
            for model, targets in _mapping(each).items()
            if isinstance(targets, list)
        ]
        defaults += [each for model, targets in chains if model == "*" for each in targets]
        named = Counter(str(each) for _, targets in chains for each in targets)
        for model in (*map(str, defaults), *(name for name, _ in named.most_common())):
            if model in self._groups:
                self._options.setdefault("fallback", model)
        if defaults or chains:
            self._is_strict = False
            fallback = self._options.get("fallback", next(iter(self._groups)))
            self._ledger.lose(
                "the order of fallbacks",
                f"a route has one fallback, here {fallback}. When a model that a client named"
                " fails, any other instance may answer; `pinning: strict` forbids that",
            )

    def _setting(self, name: str, wanted: Any) -> Any:
        for section in _SETTINGS:
            settings = _mapping(self._config.get(section))
            if isinstance(settings.get(name), wanted):
                return settings.pop(name)
        return None

    def _report_the_rest(self) -> None:
        if "master_key" not in _mapping(self._config.get("general_settings")):
            self._ledger.note(_WHY["master_key"])  # LiteLLM also takes it from the environment
        for section in _SETTINGS:
            if isinstance(self._config.get(section, ""), dict | None):
                self._lose_all(section, self._config.pop(section) or {})
        self._lose_all("", self._config)

    def _lose_all(self, where: str, fields: Value) -> None:
        prefix = f"{where}." if where else ""
        if unexplained := [name for name in fields if name not in _WHY]:
            self._ledger.lose(prefix + ", ".join(unexplained))
        for name in (name for name in fields if name in _WHY):
            self._ledger.lose(prefix + name, _WHY[name])

    def _instances(self) -> list[Value]:
        """Instances with one description are replicas, so no two groups may share one."""
        taken = {AUTO, *self._groups, *(a for each in self._groups.values() for a in each.aliases)}
        described: set[str] = set()
        for name, group in self._groups.items():
            description = _as_text(group.description or "").strip()
            description = description or draft(f"Requests for {name}.")
            description += f" ({name})" * (description in described)
            described.add(description)
            is_alone = len(group.instances) == 1 and name != AUTO
            aliases = [name] * (not is_alone and name != AUTO) + group.aliases
            if name == AUTO:
                self._ledger.note("clients that ask for the model `auto` now get routed")
            weights = [each.pop("weight") for each in group.instances]
            is_weighted = not is_alone and all(isinstance(w, int | float) for w in weights)
            scale = 100 if is_weighted and any(w % 1 for w in weights) else 1
            if not (is_alone or is_weighted) and any(weights):
                self._ledger.lose(f"the weights of {name}", "some of its deployments have none")
            names = (f"{name}-{n}" for n in count(1) if f"{name}-{n}" not in taken)
            for index, instance in enumerate(group.instances):
                head: Value = {"name": name if is_alone else next(names)}
                head |= {"description": description}
                head |= {"examples": group.examples[:MAX_EXAMPLES]} if group.examples else {}
                head |= {"aliases": aliases} if aliases else {}
                head |= {"weight": round(weights[index] * scale)} if is_weighted else {}
                group.instances[index] = head | instance
        return [each for group in self._groups.values() for each in group.instances]


def _as_text(text: str) -> str:
    """In a route file `${{X}}` would be filled in from the environment, and sent to the ranker."""
    return text.replace("${{", "$ {{")


def _mapping(value: Any) -> Value:
    return value if isinstance(value, dict) else {}

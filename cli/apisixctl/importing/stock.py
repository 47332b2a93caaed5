"""From APISIX objects whose `ai-proxy-multi` has a stock algorithm, to `system_one` ones.

All else in an object stays, its paths and its authentication above all.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from apisix_system_one.route.base import Problem
from apisix_system_one.route.files.checks import FIELDS, plugin_conf, plugins_of
from apisix_system_one.route.plugin import PLUGIN
from apisix_system_one.route.schema import KINDS

from ..console import Failure
from ..documents import by_kind
from ..masking import MASK, masked
from . import kubernetes
from .ledger import THRESHOLD, draft

if TYPE_CHECKING:
    from collections.abc import Iterator

    from apisix_system_one.route.base import FieldPath
    from apisix_system_one.route.schema import Schema

    from .ledger import Ledger

Value = dict[str, Any]

SCHEMA: Schema = {
    "properties": FIELDS["routes"]
    | {kind: {"items": {"properties": FIELDS[kind]}} for kind in KINDS}
}

_COSINE = "it is a cosine, and system_one's thresholds are probabilities"
_ADC_VARIABLE = re.compile(r"(?<!\\)\$\{([A-Z][A-Z0-9_]*)\}")  # nginx's own are in lower case
_HEADER_LINE = re.compile(r"[\w-]+: *")
_PLAIN = ("max_ttl", "expire_early_secs")
_AUTH = re.compile(
    r"auth|key|token|secret|passw|passphrase|cookie|credential|sig|://.*@", re.IGNORECASE
)


def convert(documents: list[Any], name: str, ledger: Ledger) -> Value:
    if len(documents) == 1 and isinstance(documents[0], dict) and _is_bare(documents[0]):
        objects = [("plugins", {"plugins": documents[0]})]
    else:
        objects = [each for document in documents for each in _objects(document, ledger)]
    blocks = [plugins_of(value).get(PLUGIN) for _, value in objects]
    if not any(isinstance(block, dict) for block in blocks):
        raise Failure(
            f"{name}: found neither LiteLLM's model_list nor an APISIX route with {PLUGIN}."
            " For a route on a server, import what `apisixctl get routes/ID -o yaml` prints"
        )
    converted = []
    for (kind, value), block in zip(objects, blocks, strict=True):
        where = f"{kind}/{value['id']}: " if "id" in value else ""
        if isinstance(block, dict):
            value["plugins"][PLUGIN] = _block(block, where, ledger)
        converted.append((kind, _without_secrets(value, (), "", where, ledger)))
    if len(converted) == 1 and converted[0][0] in ("plugins", "routes"):
        kind, value = converted[0]
        return dict(value["plugins"] if kind == "plugins" else value)
    for number, (_, value) in enumerate(converted, 1):
        value.setdefault("id", f"imported-{number}")
    return by_kind(converted)


def _is_bare(document: Value) -> bool:
    return PLUGIN in document and "plugins" not in document


def _objects(document: Any, ledger: Ledger) -> Iterator[tuple[str, Value]]:
    """From a route, an apisix.yaml, ADC's file, Kubernetes, or a reply of the Admin API."""
    if isinstance(document, list):
        for each in document:
            yield from _objects(each, ledger)
    elif not isinstance(document, dict):
        return
    elif "apiVersion" in document:
        yield from (("routes", each) for each in kubernetes.routes(document, ledger))
    elif "list" in document:
        yield from _objects(document["list"], ledger)
    elif isinstance(document.get("value"), dict):
        kind = next((each for each in KINDS if f"/{each}/" in str(document.get("key"))), "routes")
        yield kind, _known_fields(kind, document["value"], ledger)
    elif document.keys() & {"uri", "uris", "plugins"}:
        yield "routes", _known_fields("routes", document, ledger)
    else:
        for kind, items in document.items():
            if kind not in KINDS or not isinstance(items, list):
                ledger.lose(kind, "a route file has no such objects; keep them where they are")
                continue
            for value in (each for each in items if isinstance(each, dict)):
                yield from _with_its_routes(kind, value, ledger)


def _with_its_routes(kind: str, value: Value, ledger: Ledger) -> Iterator[tuple[str, Value]]:
    """ADC nests routes in their service, and gives names in place of ids."""
    routes = value.pop("routes", None) or ()
    for each in (value, *routes):
        if "description" in each:
            each["desc"] = each.pop("description")
        if "name" in each:
            each.setdefault("id", re.sub(r"[^A-Za-z0-9_.-]+", "-", str(each["name"]))[:64])
    yield kind, _known_fields(kind, value, ledger)
    for route in routes:
        yield "routes", _known_fields("routes", route | {"service_id": value.get("id")}, ledger)


def _known_fields(kind: str, value: Value, ledger: Ledger) -> Value:
    for name in value.keys() - FIELDS[kind].keys():
        ledger.lose(f"the field {name} of {kind}/{value.get('id', '')}".removesuffix("/"))
    kept = FIELDS[kind].keys() - {"create_time", "update_time"}
    known = {name: each for name, each in value.items() if name in kept}
    return known | ({"id": str(value["id"])} if "id" in value else {})


def _block(block: Value, where: str, ledger: Ledger) -> Value:
    balancer, instances = block.pop("balancer", {}), block.pop("instances", None)
    if not isinstance(instances, list) or not all(isinstance(each, dict) for each in instances):
        raise Failure(f"{where}{PLUGIN}.instances must be a list of mappings")
    semantic = block.pop("semantic_opts", {})
    if not (isinstance(balancer, dict) and isinstance(semantic, dict)):
        raise Failure(f"{where}{PLUGIN}.balancer and semantic_opts must be mappings")
    algorithm = balancer.get("algorithm", "roundrobin")
    if algorithm == "system_one":
        ledger.note(f"{where}it uses system_one already")
        return {"balancer": balancer, **block, "instances": instances}

    options = {"embeddings": {"provider": "local"}} | semantic | {"threshold": THRESHOLD}
    if "threshold" in semantic:
        ledger.lose(f"{where}semantic_opts.threshold", f"{_COSINE}. It starts at {THRESHOLD}")
    if algorithm == "chash":
        options["affinity"] = "conversation"
        why = "with `affinity: conversation`, a conversation stays on its instance instead"
        ledger.lose(f"{where}balancer.hash_on and key", why)
    if algorithm != "semantic":
        ledger.note(f"{where}weights now share traffic only among instances with one description")
    priorities = [each.pop("priority", 0) for each in instances]
    if any(each != priorities[0] for each in priorities):
        why = "the ranking sets the order. The instance with the highest is the fallback"
        ledger.lose(f"{where}instances[].priority", why)
        numbers = [each if isinstance(each, int) else 0 for each in priorities]
        options.setdefault("fallback", instances[numbers.index(max(numbers))].get("name"))
    for index, instance in enumerate(instances):
        if instance.pop("threshold", None) is not None:
            ledger.lose(f"{where}instances[{index}].threshold", _COSINE)
        description = instance.pop("description", None) or _draft(instance)
        instances[index] = {"name": instance.get("name"), "description": description} | instance
    converted = {"balancer": {"algorithm": "system_one"}, "system_one_opts": options}
    return _known_options(converted | block | {"instances": instances}, where, ledger)


def _draft(instance: Value) -> str:
    """Instances of one model, with no examples to tell them apart, become replicas."""
    name = re.sub(r"[-_]+", " ", str(instance.get("name")))
    if examples := instance.get("examples"):
        first = examples[0] if isinstance(examples, list) else examples
        return draft(f"{name.capitalize()}, such as: {first}")
    options = instance.get("options")
    return draft(f"Requests for {(isinstance(options, dict) and options.get('model')) or name}.")


def _known_options(block: Value, where: str, ledger: Ledger) -> Value:
    """The stock algorithms ignore a field that they do not know; system_one refuses it."""
    found = plugin_conf(block)
    for problem in found if isinstance(found, list) else ():
        if problem.message.startswith("unknown field"):
            holder: Any = block
            for key in problem.path[:-1]:
                holder = holder[key]
            holder.pop(problem.path[-1], None)
            ledger.lose(f"{where}{problem}")
    return block


def _without_secrets(value: Any, path: FieldPath, owner: str, where: str, ledger: Ledger) -> Any:
    """`owner` names the variables: the instance, the embeddings or the plugin that is nearest."""
    if isinstance(value, list):
        return [
            _without_secrets(each, (*path, index), owner, where, ledger)
            for index, each in enumerate(value)
        ]
    if isinstance(value, dict):
        if path[-2:-1] == ("instances",):
            owner = str(value.get("name"))
        elif path[-2:-1] == ("plugins",) or path[-1:] == ("embeddings",):
            owner = str(path[-1])
        return {
            key: _without_secrets(each, (*path, key), owner, where, ledger)
            for key, each in value.items()
        }
    if isinstance(value, str) and "examples" not in path:
        value = _ADC_VARIABLE.sub(r"${{\1}}", value)
    if not _is_secret(value, path):
        return value
    field = str(Problem(path[2:] if path[1:2] == (PLUGIN,) else path, "")).removesuffix(": ")
    suffix = "URL" if "://" in str(value) else "API_KEY"
    line = _HEADER_LINE.match(str(value)) if "req_headers" in path else None
    head = line[0] if line else ""
    return head + ledger.secret(str(value).removeprefix(head), f"{owner}_{suffix}", where + field)


def _is_secret(value: Any, path: FieldPath) -> bool:
    if isinstance(value, str) and MASK in value:  # as `get` printed it
        return True
    if path[-1] in _PLAIN or masked(value, path) == value:
        return False
    # Output masks every header and query, but most of other plugins' need no variable.
    return any(_AUTH.search(str(each)) for each in (*path, value))

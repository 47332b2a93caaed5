"""APISIX objects as the text of a file."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import yaml

from apisix_system_one.route.schema import KINDS

if TYPE_CHECKING:
    from collections.abc import Iterable


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Text of several lines, such as Envoy's Lua, stays readable."""
        return super().represent_scalar(tag, value, "|" if value.count("\n") > 1 else style)


# Text that other YAML readers take for a number, such as 1e5, gets quotes too.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_.]+[eE][-+]?\d+$"), list("-+0123456789.")
)


def by_kind(objects: Iterable[tuple[str, dict[str, Any]]]) -> dict[str, list[dict[str, Any]]]:
    pairs = list(objects)
    lists = {wanted: [value for kind, value in pairs if kind == wanted] for wanted in KINDS}
    return {kind: values for kind, values in lists.items() if values} or {"routes": []}


def as_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)


def as_manifests(documents: list[Any]) -> str:
    return "---\n".join(map(as_yaml, documents))


def as_standalone(document: Any) -> str:
    """APISIX loads an apisix.yaml only once it ends in this line."""
    return as_yaml(document) + "#END\n"

"""Nodes to plain values. A scalar takes the type of its field, so `name: no` stays text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import yaml

from ..base import FieldPath, Problem
from ..schema import Schema, child
from . import variables
from .nodes import MAX_DEPTH, compose
from .source import RouteFileError, Source

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

MAX_FAULTS_SHOWN = 20

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,30})(_\d{3}){0,9}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TAG = "tag:yaml.org,2002:"
_TAGS = {
    _TAG + name
    for name in ("str", "int", "float", "bool", "null", "timestamp", "value", "seq", "map")
}


@dataclass
class Document:
    source: Source
    value: Any = None
    lines: dict[FieldPath, int] = field(default_factory=dict)

    def line(self, path: FieldPath) -> int:
        """Of the field, or else of the nearest one around it."""
        while path not in self.lines:
            path = path[:-1]
        return self.lines[path]

    def fault(self, path: FieldPath, message: str) -> str:
        return f"{self.source.name}:{self.line(path)}: {Problem(path, message)}"


def refuse(faults: list[str]) -> None:
    """Raise RouteFileError if there are any."""
    if more := faults[MAX_FAULTS_SHOWN:]:
        faults = [*faults[:MAX_FAULTS_SHOWN], f"and {len(more)} more"]
    if faults:
        raise RouteFileError("\n".join(faults))


def read(
    source: Source,
    schema: Schema,
    values: Mapping[str, Any] | None = None,
    *,
    expand: bool = True,
    keep: Callable[[FieldPath], bool] | None = None,
) -> list[Document]:
    """The documents that are not empty. `values` are for a template.

    A `${{VAR}}` stays as written without `expand`, and in the fields for which `keep` is true.
    """
    printed: list[str] = []
    if source.suffixes[-1:] == [".j2"]:
        from .templates import render  # jinja2 is slow to import

        source, printed = render(source, values or {})
    documents, faults = [], list[str]()
    for node in compose(source):
        builder = _Builder(Document(source), printed, expand, keep)
        builder.document.lines[()] = node.start_mark.line + 1
        builder.document.value = builder.build(node, schema, ())
        faults += builder.faults.values()
        if builder.document.value is not None:
            documents.append(builder.document)
    refuse(faults)
    return documents


@dataclass
class _Builder:
    document: Document
    printed: list[str]
    expand: bool
    keep: Callable[[FieldPath], bool] | None
    faults: dict[str, str] = field(default_factory=dict)
    """By message, so that a variable that many instances use is reported once."""

    def build(self, node: yaml.Node, schema: Schema, path: FieldPath) -> Any:
        if len(path) > MAX_DEPTH:
            raise self.document.source.error(
                self.document.line(path), f"is nested more than {MAX_DEPTH} deep"
            )
        if node.tag not in _TAGS:
            self._fault(path, "YAML tags are not supported; put text that starts with ! in quotes")
        if isinstance(node, yaml.ScalarNode):
            choices = schema.get("anyOf", [schema])  # `pinning` is a boolean, or else a word
            return self._scalar(node, choices[0].get("type"), path)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self.document.lines[*path, index] = item.start_mark.line + 1
            return [self.build(v, child(schema, i), (*path, i)) for i, v in enumerate(node.value)]
        known = "properties" in schema and schema.get("additionalProperties") is False
        built = {}
        for key, (line, member) in self._members(node, path).items():
            if known and key.startswith("x-"):
                continue
            self.document.lines[*path, key] = line
            value = self.build(member, child(schema, key), (*path, key))
            if value is not None or key not in schema.get("properties", ()):
                built[key] = value
        return built

    def _members(
        self, node: yaml.Node, path: FieldPath, depth: int = 0
    ) -> dict[str, tuple[int, yaml.Node]]:
        """With `<<` merged in: a mapping's own keys win, then those of the first one merged."""
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key_node, member in node.value:
            line, error = key_node.start_mark.line + 1, self.document.source.error
            if not isinstance(key_node, yaml.ScalarNode):
                hint = "a key must be text; a template's name ends in .j2"
                raise error(line, str(Problem(path, hint)))
            if key_node.tag == _TAG + "merge":
                for each in member.value if isinstance(member, yaml.SequenceNode) else [member]:
                    if not isinstance(each, yaml.MappingNode) or depth > MAX_DEPTH:
                        hint = f"<< takes mappings, at most {MAX_DEPTH} deep"
                        raise error(line, str(Problem(path, hint)))
                    merged = self._members(each, path, depth + 1) | merged
                continue
            key = self._text(key_node, path)
            if key in own:
                message = f"duplicate key; the first is on line {own[key][0]}"
                raise error(line, str(Problem((*path, key), message)))
            own[key] = line, member
        return merged | own

    def _text(self, node: yaml.ScalarNode, path: FieldPath) -> str:
        text: str = node.value
        if self.printed:
            from .templates import fill

            text = fill(text, self.printed)
        if not self.expand or (self.keep and self.keep(path)):
            return variables.unshield(text)
        try:
            text = variables.expand(text)
            text.encode()
        except variables.VariableError as error:
            self._fault(path, str(error))
        except UnicodeEncodeError:
            self._fault(path, "a variable's value is not UTF-8")
        return text

    def _scalar(self, node: yaml.ScalarNode, kind: str | None, path: FieldPath) -> Any:
        if node.tag == _TAG + "null":
            return None
        text = self._text(node, path)
        filled = text != node.value
        if kind == "string" or (node.style and not kind):
            return text
        bare = text.strip() if kind else text
        if _NUMBER.fullmatch(bare):
            if bare.lstrip("+-").replace("_", "").isdigit():
                return int(bare)
            number = float(bare)
            return int(number) if kind == "integer" and number.is_integer() else number
        if filled and kind != "boolean":
            return {"true": True, "false": False}.get(bare, text)
        return _BOOLEANS.get(bare.lower(), text)

    def _fault(self, path: FieldPath, message: str) -> None:
        self.faults.setdefault(message, self.document.fault(path, message))

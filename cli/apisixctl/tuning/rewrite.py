"""The tuned route's text. Variables stay as they were written, and no secret is copied."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

import yaml

from apisix_system_one.route.base import FieldPath, Problem
from apisix_system_one.route.files import load_objects, read_documents
from apisix_system_one.route.plugin import PLUGIN

from ..masking import masked

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

    from apisix_system_one.route.files import RouteObject

    from .changes import Changes

_MARK = "model-written"
_MARKED_LINE = re.compile(rf'^ *- (".*")  # {_MARK}$', re.MULTILINE)
_DRAFT = "\ufdd3"  # a noncharacter, which no example holds
_DRAFT_LINE = re.compile(r'^( *- ")\\uFDD3(.*)$', re.MULTILINE)
_VARIABLE = re.compile(r"\$\{\{\s*(\w+)\s*(?::=(.*?))?\}\}")
_NOT_SECRET = re.compile(r"(?i)\s*(\S+:)?\s*(bearer|basic|token)?\s*")
_SHORTEST_SECRET = 8


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.Node:
        """In quotes unless it starts with a letter: a route file reads 1e3 as a number."""
        is_plain = re.fullmatch(r"[A-Za-z/][\w ./:,()?-]*", text) is not None
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def secret_values(route: RouteObject) -> list[str]:
    """The route's keys, as they might turn up in a prompt."""
    values = (str(leaf) for path, leaf in _leaves(route.value) if _holds_secret(path, leaf))
    keys = (value.rpartition(" ")[2] for value in values)  # without `Bearer`
    return [key for key in keys if len(key) >= _SHORTEST_SECRET]


class Rewrite:
    def __init__(self, file: Path, route: RouteObject, changes: Changes) -> None:
        assert route.conf is not None
        self.variables: dict[str, str] = {}
        """For each secret that was written out: the variable that replaces it, and its place."""
        self._names: dict[str, str] = {}
        self._taken = file.read_text("utf-8-sig")
        self._documents = self._without_secrets(read_documents(file, expand=False), ())
        self._drafts = {text for texts in changes.drafted.values() for text in texts}
        self._drafts.update(_marked_in(self._taken))

        holders = [
            str(each) for each in load_objects(file) if PLUGIN in each.value.get("plugins", ())
        ]
        block = list(_blocks(self._documents))[holders.index(str(route))]
        for instance, written in zip(route.conf.instances, block["instances"], strict=True):
            if added := changes.added(instance.name):
                written["examples"] = [*written.get("examples", ()), *added]
        if changes.temperature is not None:
            block["system_one_opts"]["embeddings"]["temperature"] = changes.temperature
        if changes.threshold is not None:
            block["system_one_opts"]["threshold"] = changes.threshold

    @property
    def fits_json(self) -> bool:
        return len(self._documents) == 1 and not self._drafts

    def as_json(self) -> str:
        return json.dumps(self._documents[0], indent=2, ensure_ascii=False) + "\n"

    def as_yaml(self) -> str:
        text = yaml.dump_all(
            self._marked(self._documents),
            Dumper=_Dumper,
            sort_keys=False,
            allow_unicode=True,
            width=float("inf"),
        )
        text = _DRAFT_LINE.sub(rf"\1\2  # {_MARK}", text.replace(_DRAFT, "\\uFDD3"))
        return "# Written by apisixctl tune.\n" + text

    def _marked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._marked(each) for key, each in value.items()}
        if isinstance(value, list):
            return [
                _DRAFT + each
                if isinstance(each, str) and each in self._drafts
                else self._marked(each)
                for each in value
            ]
        return value

    def _without_secrets(self, value: Any, path: FieldPath) -> Any:
        if isinstance(value, dict):
            return {key: self._without_secrets(each, (*path, key)) for key, each in value.items()}
        if isinstance(value, list):
            return [self._without_secrets(each, (*path, at)) for at, each in enumerate(value)]
        text = str(value)
        if not _VARIABLE.search(text):
            return self._variable(text, path) if _holds_secret(path, value) else value
        if _holds_secret(path, _VARIABLE.sub("", text)):
            return self._variable(text, path)
        if _holds_secret(path, _VARIABLE.sub(lambda match: match[2] or "", text)):
            for match in _VARIABLE.finditer(text):
                if match[2]:
                    self.variables.setdefault(match[1], _place(path))
            return _VARIABLE.sub(r"${{\1}}", text)
        return value

    def _variable(self, secret: str, path: FieldPath) -> str:
        if secret not in self._names:
            names = (f"ROUTE_SECRET_{number}" for number in range(1, 10**6))
            name = next(n for n in names if n not in self.variables and n not in self._taken)
            self._names[secret], self.variables[name] = name, _place(path)
        return "${{" + self._names[secret] + "}}"


def _holds_secret(path: FieldPath, value: Any) -> bool:
    if path[-1:] == ("api-version",) or "examples" in path[-2:-1]:
        return False
    return masked(value, path) != value and not _NOT_SECRET.fullmatch(str(value))


def _place(path: FieldPath) -> str:
    return str(Problem(path[1:], "")).removesuffix(": ")


def _leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, (*path, key))
    else:
        yield path, value


def _blocks(value: Any) -> Iterator[Any]:
    """Each `ai-proxy-multi` block, in the order in which `load_objects` gives their objects."""
    if isinstance(value, list):
        for each in value:
            yield from _blocks(each)
    elif isinstance(value, dict) and PLUGIN in value:
        yield value[PLUGIN]
    elif isinstance(value, dict):
        yield from _blocks(list(value.values()))


def _marked_in(text: str) -> Iterator[str]:
    """The drafts of an earlier run, which keep their mark."""
    for quoted in _MARKED_LINE.findall(text):
        try:
            yield str(yaml.safe_load(quoted))
        except yaml.YAMLError:
            continue

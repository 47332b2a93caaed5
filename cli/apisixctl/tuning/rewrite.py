"""The tuned route's text. What was written stays as it was, but no secret is copied."""

from __future__ import annotations

import json
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml.error import YAMLError

from apisix_system_one.route.base import FieldPath, Problem
from apisix_system_one.route.files import RouteFileError, load_objects, read_documents
from apisix_system_one.route.plugin import PLUGIN

from ..masking import MASK, masked
from .round_trip import Text

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from apisix_system_one.route.files import RouteObject

    from .changes import Changes

_DRAFT = "\ufdd3"  # a noncharacter, which no example holds
_DRAFT_LINE = re.compile(rf'^( *- "){_DRAFT}(.*)$', re.MULTILINE)
_VARIABLE = re.compile(r"\$\{\{\s*(\w+)\s*(?::=(.*?))?\}\}")
_NOT_SECRET = re.compile(r"(?i)\s*(\S+:)?\s*(bearer|basic|token)?\s*")
_SHORTEST_SECRET = 8


def secret_values(route: RouteObject) -> list[str]:
    """The route's keys, as they might turn up in a prompt."""
    return _keys_in(str(leaf) for path, leaf in _leaves(route.value) if _holds_secret(path, leaf))


def _keys_in(values: Iterable[str]) -> list[str]:
    keys = (value.rpartition(" ")[2] for value in values)  # without `Bearer`
    return [key for key in keys if len(key) >= _SHORTEST_SECRET]


class Rewrite:
    def __init__(self, file: Path, route: RouteObject, changes: Changes) -> None:
        assert route.conf is not None
        self.variables: dict[str, str] = {}
        """For each secret that was written out: the variable that replaces it, and its place."""
        self._names: dict[str, str] = {}
        self._taken = file.read_text("utf-8-sig")
        self._has_drafts = bool(changes.drafted)
        self._secrets = secret_values(route)
        documents = read_documents(file, expand=False)
        self._replaced = {
            path: safe
            for path, leaf in _leaves(documents)
            if (safe := self._without_secret(leaf, path)) != leaf
        }

        holders = [
            str(each) for each in load_objects(file) if PLUGIN in each.value.get("plugins", ())
        ]
        block = list(_blocks(documents, ()))[holders.index(str(route))]
        self._settings = {
            (*block, "system_one_opts", *path): value for path, value in changes.settings().items()
        }
        self._examples = {
            (*block, "instances", index, "examples"): added
            for index, name in enumerate(each.name for each in route.conf.instances)
            if (
                added := [_DRAFT + t for t in changes.drafted.get(name, ())]
                + changes.learnt.get(name, [])
            )
        }

        self._text = self._edited(Text.of(documents))
        self._documents = _read(self._text)
        self.keeps_layout = file.suffix.lower() == ".json" or self._keep_layout()
        """False if comments and anchors were lost, as those of a template are."""

    @property
    def fits_json(self) -> bool:
        return len(self._documents) == 1 and not self._has_drafts

    def as_json(self) -> str:
        return json.dumps(self._documents[0], indent=2, ensure_ascii=False) + "\n"

    def as_yaml(self) -> str:
        return self._text

    def _keep_layout(self) -> bool:
        """Edit the file's own text, if that reads back as the same route."""
        try:
            text = self._edited(Text(self._taken))
            for secret in self._secrets:  # a comment or an unused anchor may repeat one
                text = text.replace(secret, MASK) if secret not in self._text else text
            if _read(text) != self._documents:
                return False
        except (YAMLError, RouteFileError, LookupError, TypeError):
            return False
        self._text = text
        return True

    def _edited(self, text: Text) -> str:
        for path, safe in self._replaced.items():
            text.replace(path, safe)
        for path, value in self._settings.items():
            text.set(path, value)
        for path, added in self._examples.items():
            text.extend(path, added)
        return _DRAFT_LINE.sub(r"\1\2  # model-written", str(text))

    def _without_secret(self, value: Any, path: FieldPath) -> Any:
        text = str(value)
        if not _VARIABLE.search(text):
            return self._variable(text, path) if _holds_secret(path, value) else value
        if _holds_secret(path, _VARIABLE.sub("", text)):
            return self._variable(text, path)
        if _holds_secret(path, _VARIABLE.sub(lambda match: match[2] or "", text)):
            for match in _VARIABLE.finditer(text):
                if match[2]:
                    self.variables.setdefault(match[1], _place(path))
                    self._secrets += _keys_in([match[2]])
            return _VARIABLE.sub(r"${{\1}}", text)
        return value

    def _variable(self, secret: str, path: FieldPath) -> str:
        if secret not in self._names:
            self._secrets += _keys_in([secret])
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


def _blocks(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Each `ai-proxy-multi` block, in the order in which `load_objects` gives their objects."""
    if isinstance(value, dict) and PLUGIN in value:
        yield (*path, PLUGIN)
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _blocks(each, (*path, key))


def _read(text: str) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tuned.yaml")
        path.write_text(text, "utf-8")
        return read_documents(path, expand=False)

"""Tells a file's kind by its content, has it converted, and checks and writes the result."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from apisix_system_one.route.files import RouteFileError, Source, parse_objects
from apisix_system_one.route.files.values import read

from ..console import Failure
from ..documents import as_yaml
from . import litellm, stock
from .ledger import DRAFT, Ledger

if TYPE_CHECKING:
    from apisix_system_one.route.schema import Schema

_HEAD = '# Made by `apisixctl import`. Try it with: apisixctl explain FILE "a prompt"\n'
_DRAFT_NOTE = "  # DRAFT: say which prompts this instance should get"
_VARIABLE = re.compile(r"\$\{\{\s*(\w+)\s*(?::=(.*?))?\}\}")


def convert(source: Source) -> tuple[str, list[str]]:
    """The text of a route file, and the messages for the operator."""
    ledger = Ledger(taken=set(re.findall(r"(?:os\.environ/|\$\{\{?\s*)(\w+)", source.text)))
    try:
        result = _converted(source, ledger)
    except (AttributeError, KeyError, TypeError) as error:
        # Neither format has a schema that says which type each of its many fields takes.
        raise Failure(f"{source.name}: a field is missing or has the wrong type: {error}") from None
    try:
        parse_objects([Source("the new route", as_yaml(_filled_in(result)))])
    except RouteFileError as error:
        faults = re.sub(r"(?m)^the new route:\d+: ", "  ", str(error))
        raise Failure(f"{source.name} does not make a valid route:\n{faults}") from None
    text = re.sub(rf"{DRAFT}(.*)", rf"\1{_DRAFT_NOTE}", as_yaml(result))
    needed = [name for name, default in _VARIABLE.findall(text) if not default]
    return _HEAD + text, ledger.messages(needed, drafts=text.count(_DRAFT_NOTE))


def _converted(source: Source, ledger: Ledger) -> dict[str, Any]:
    documents = _documents(source, stock.SCHEMA)
    if not any(isinstance(each, dict) and "model_list" in each for each in documents):
        return stock.convert(documents, source.name, ledger)
    config, *others = _documents(source, litellm.SCHEMA)
    if others:
        raise Failure(f"{source.name}: a LiteLLM config is one YAML document, not several")
    return litellm.convert(config, source, ledger)


def _documents(source: Source, schema: Schema) -> list[Any]:
    return [document.value for document in read(source, schema, expand=False)]


def _filled_in(value: Any, key: str = "") -> Any:
    """A copy in which each variable has its default, or else a value that fits its field."""
    if isinstance(value, dict):
        return {name: _filled_in(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_filled_in(each, key) for each in value]
    if not isinstance(value, str):
        return value

    def stand_in(match: re.Match[str]) -> str:
        is_url = key == "endpoint" and match.start() == 0
        return match[2] or ("https://host/path" if is_url else "1")

    return _VARIABLE.sub(stand_in, value)

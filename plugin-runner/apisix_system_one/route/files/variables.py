"""`${{VAR}}` in a file, and `$ENV://VAR` for the gateways that have no APISIX to resolve it.

A variable is filled in after parsing, so its value can never change the file's structure. Until
then its braces are noncharacters, which mean nothing to YAML or to jinja2.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any

from pydantic import ValidationError

from ..base import FieldPath, Problem, problems
from ..plugin import PluginConf
from .source import RouteFileError

OPEN, CLOSE = "\ufdd0", "\ufdd1"
_WRITTEN = re.compile(r"\$\{\{((?:(?!\$\{\{)[^\n]){0,4096}?)\}\}")
_SHIELDED = re.compile(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}")
_PARTS = re.compile(r"\s*([A-Za-z_]\w*)\s*(?::=(.*))?", re.ASCII | re.DOTALL)
_REFERENCE = re.compile(r"\$(env|secret)://(.+)", re.IGNORECASE)


class VariableError(Exception):
    pass


def shield(text: str) -> str:
    return _WRITTEN.sub(rf"{OPEN}\1{CLOSE}", text)


def unshield(text: str) -> str:
    return text.replace(OPEN, "${{").replace(CLOSE, "}}")


def expand(shielded: str) -> str:
    """Raises VariableError."""
    return _SHIELDED.sub(_value, shielded)


def _value(match: re.Match[str]) -> str:
    parts = _PARTS.fullmatch(match[1])
    if parts is None:
        raise VariableError("a variable is written ${{NAME}} or ${{NAME:=default}}")
    name, default = parts.groups()
    if default is not None:
        return os.environ.get(name) or str(default).strip()
    if name not in os.environ:
        raise VariableError(f"the environment variable {name} is not set")
    return os.environ[name]


def is_reference(text: str) -> bool:
    """Whether the gateway will replace this whole value with a secret."""
    return _REFERENCE.fullmatch(text) is not None


def resolve_env(conf: PluginConf) -> PluginConf:
    """Replace each `$ENV://VAR` and `$ENV://VAR/key`, as APISIX would."""
    written = conf.model_dump(by_alias=True, exclude_unset=True)
    try:
        return PluginConf.model_validate(_resolved(written, ()))
    except ValidationError as error:
        raise RouteFileError(f"with $ENV:// filled in, {problems(error)[0]}") from None


def _resolved(value: Any, path: FieldPath) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(each, (*path, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [_resolved(each, (*path, index)) for index, each in enumerate(value)]
    match = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    if match is None:
        return value
    name, _, key = match[2].partition("/")
    if match[1].lower() == "secret":
        fault = "only APISIX resolves $secret://; use ${{VAR}} or $ENV://VAR"
    elif name not in os.environ:
        fault = f"the environment variable {name} is not set"
    else:
        try:
            return str(json.loads(os.environ[name])[key]) if key else os.environ[name]
        except (ValueError, LookupError, TypeError):
            fault = f"the environment variable {name} is no JSON object with the key {key!r}"
    raise RouteFileError(str(Problem(path, fault)))

"""`.j2` files. What `{{ }}` prints stays one value, as a variable's value does."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jinja2
from jinja2.ext import Extension
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from .source import MAX_BYTES, TOO_LARGE, RouteFileError, Source
from .variables import shield

if TYPE_CHECKING:
    from collections.abc import Mapping

MARK = "\ufdd2"
_HARMLESS = re.compile(r"(?!(?i:null|yes|no|on|off)$)\w[\w./-]*", re.ASCII)


class _KeepVariables(Extension):
    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return shield(source)


def render(source: Source, values: Mapping[str, Any]) -> tuple[Source, list[str]]:
    """The rendered text, and the printed values: `MARK` + index + `MARK` stands for each."""
    assert source.path is not None
    printed: list[str] = []

    # With a context, jinja2 does not call this ahead of time on constants.
    @jinja2.pass_context
    def as_one_value(_: object, value: Any) -> Any:
        if isinstance(value, Iterable) and not isinstance(value, str | dict):
            value = list(value)  # what `map` or `keys()` gives, say
        if isinstance(value, list | dict) or value is None:
            return htmlsafe_json_dumps(value, ensure_ascii=False)
        # A macro's output, `tojson` and `safe` give Markup, which is meant as YAML.
        if not isinstance(value, str) or isinstance(value, Markup) or _HARMLESS.fullmatch(value):
            return value
        printed.append(shield(value))
        return f"{MARK}{len(printed) - 1}{MARK}"

    environment = SandboxedEnvironment(
        loader=jinja2.FileSystemLoader(source.path.parent, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        extensions=[_KeepVariables],
        finalize=as_one_value,
        autoescape=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    parts, size = [], 0
    try:
        for part in environment.from_string(source.text).generate(values):
            parts.append(part)
            if (size := size + len(part)) > MAX_BYTES:
                break
    except jinja2.TemplateSyntaxError as error:
        raise RouteFileError(
            f"{error.filename or source.name}:{error.lineno}: {error.message}"
        ) from None
    except Exception as error:  # a template is a program, and may fail in any way
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f.lineno for f in reversed(frames) if f.filename == "<template>"), None)
        hint = "; give it with --set or --values" * isinstance(error, jinja2.UndefinedError)
        cause = "no such template: " * isinstance(error, jinja2.TemplateNotFound) + str(error)
        raise source.error(line or 1, cause + hint) from None
    if size > MAX_BYTES:
        raise RouteFileError(f"{source.name}: once rendered, it {TOO_LARGE}")
    text = "".join(parts)
    moved = text.count("\n") != source.text.count("\n")
    return replace(source, name=source.name + " (rendered)" * moved, text=text), printed


def fill(text: str, printed: list[str]) -> str:
    return re.sub(rf"{MARK}(\d+){MARK}", lambda match: printed[int(match[1])], text)

"""Text to YAML nodes, within limits. JSON takes the same road, for its line numbers."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

import yaml
from yaml.composer import Composer

from .variables import shield

if TYPE_CHECKING:
    from .source import Source

MAX_DEPTH = 64
MAX_VALUES = 500_000
MAX_CHARACTERS = 32 * 1024 * 1024

_TEXT_TAG = "tag:yaml.org,2002:str"
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')  # an unclosed one too, or it is scanned again


class _Composer(Composer, yaml.CSafeLoader):
    """Counts each alias as all that it stands for, without walking it again."""

    def __init__(self, text: str, source: Source) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)
        self._source = source
        self._depth = self._values = self._characters = 0
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event: Any = self.peek_event()
        line = event.start_mark.line + 1
        values, characters = self._values, self._characters
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._source.error(line, f"is nested more than {MAX_DEPTH} deep")
        node = super().compose_node(parent, index)
        assert node is not None
        self._depth -= 1
        if isinstance(node, yaml.ScalarNode) and getattr(event, "tag", None) == _TEXT_TAG:
            node.style = '"'
        if isinstance(event, yaml.AliasEvent):
            if node not in self._sizes:
                raise self._source.error(line, f"*{event.anchor} is inside its own anchor")
            self._values += self._sizes[node][0]
            self._characters += self._sizes[node][1]
        else:
            self._values += 1
            self._characters += len(node.value)
            if event.anchor is not None:
                self._sizes[node] = self._values - values, self._characters - characters
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES:,} values or {MAX_CHARACTERS // 2**20} MiB"
            raise self._source.error(line, f"with its aliases, the file has more than {limits}")
        return node


def compose(source: Source) -> list[yaml.Node]:
    """A node for each document."""
    text = source.text
    if _JSON_START.match(text):
        text = _JSON_STRING.sub(_as_yaml_string, text).replace("\t", " ")
    text = shield(text)
    composer = _Composer(text, source)
    try:
        nodes = []
        while composer.check_node():
            nodes.append(composer.get_node())
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise source.error(line, "holds a control character; is it saved as UTF-8?") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(source, error) from None
    return [node for node in nodes if node is not None]


def _as_yaml_string(match: re.Match[str]) -> str:
    """YAML lacks JSON's surrogate pairs, and takes some raw characters for line breaks."""
    try:
        text = json.loads(match[0])
    except ValueError:
        return match[0]
    return '"' + str(text.encode("unicode_escape").decode()).replace('"', '\\"') + '"'


def _syntax_error(source: Source, error: yaml.MarkedYAMLError) -> Exception:
    """The parser's own text quotes the line, which may hold a key."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    message = str(error.problem)
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        message += f", {error.context} from line {error.context_mark.line + 1}"
    written = "".join(source.text.splitlines()[line - 1 : line])
    indent = written[: len(written) - len(written.lstrip())]
    if indent.strip(" "):
        message += "; indent with plain spaces, not tabs or no-break spaces"
    elif "mapping values are not allowed" in message:
        message += "; check the indentation, and put text that holds ': ' in quotes"
    return source.error(line, f"is not valid YAML or JSON: {message}")

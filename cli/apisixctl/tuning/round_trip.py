"""Edits YAML text and keeps its comments, anchors and order."""

from __future__ import annotations

import io
import re
from collections import Counter
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.tokens import CommentToken

if TYPE_CHECKING:
    from collections.abc import Iterator

    from apisix_system_one.route.base import FieldPath

# Noncharacters, which mean nothing to YAML and which no example holds.
_OPEN, _CLOSE, _MERGE = "\ufdd0", "\ufdd1", "\ufdd4"
_VARIABLE = re.compile(r"\$\{\{(?:(?!\$\{\{).){0,4096}?\}\}")
_STAND_IN = re.compile(rf"{_OPEN}(\d+){_CLOSE}")
_MERGE_KEY = re.compile(r"(?<![^\s{,])<<(?=\s*:)")
_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)[A-Za-z/][\w ./,()?-]*(?<! )")
_NESTED = re.compile(r"^( *)[^\s#-].*:(?: +[&#].*)?\n(?: *(?:#.*)?\n)*\1( *)(- |\S)", re.MULTILINE)


class Text:
    """Paths start with the document's number. Empty documents do not count.

    `<<` is loaded as a key like any other, so that a mapping holds only what was written in it.
    """

    def __init__(self, text: str) -> None:
        self._variables: list[str] = []
        self._yaml = YAML()
        self._yaml.preserve_quotes = True
        self._yaml.width = 1 << 30
        self._yaml.explicit_start = re.match(r"(\s*#.*\n)*\s*---", text) is not None
        nested = _NESTED.findall(text)
        step = next((len(gap) for _, gap, start in nested if gap and start != "- "), 2)
        dash = next((len(gap) for _, gap, start in nested if start == "- "), 2)
        self._yaml.indent(mapping=step, sequence=dash + 2, offset=dash)
        text = _MERGE_KEY.sub(_MERGE, _VARIABLE.sub(self._stand_in, text))
        self._documents = [each for each in self._yaml.load_all(text) if each is not None]
        for holder, key in _places(self._documents, set()):
            if _anchor(holder[key]):
                holder[key].anchor.always_dump = True  # also one that nothing refers to

    @classmethod
    def of(cls, documents: list[Any]) -> Text:
        text = cls("")
        text._documents = _node(documents)
        return text

    def __str__(self) -> str:
        stream = io.StringIO()
        self._yaml.dump_all(self._documents, stream)
        text = stream.getvalue().replace(_MERGE, "<<")
        return _STAND_IN.sub(lambda match: self._variables[int(match[1])], text)

    def set(self, path: FieldPath, value: Any) -> None:
        """Only here, even if an anchor shares the place with others."""
        self._assign(self._own(path[:-1], in_block=isinstance(value, dict)), path[-1], _node(value))

    def extend(self, path: FieldPath, values: list[str]) -> None:
        """The same for a list, which need not exist yet."""
        holder = self._own(path[:-1], in_block=True)
        if _get(holder, path[-1]) is None:
            self._assign(holder, path[-1], _node(values))
            return
        items = self._own(path, in_block=True)
        below = _take_lines_below(items)
        items.extend(_node(values))
        _put_lines_below(items, below)

    def replace(self, path: FieldPath, text: str) -> None:
        """Change a scalar where it is written, and so for all that share it."""
        holder = self._documents
        for key in path[:-1]:
            holder = _get(holder, key)
        holder = _writer(holder, path[-1])
        old, new = holder[path[-1]], DoubleQuotedScalarString(text)
        holder[path[-1]] = new
        if name := _anchor(old):
            new.yaml_set_anchor(name, always_dump=True)
            for other, key in list(_places(self._documents, set())):
                if other[key] is old:
                    other[key] = new

    def _stand_in(self, match: re.Match[str]) -> str:
        self._variables.append(match[0])
        return f"{_OPEN}{len(self._variables) - 1}{_CLOSE}"

    def _own(self, path: FieldPath, *, in_block: bool) -> Any:
        """The mapping or list at `path`, after giving this place its own wherever it is shared."""
        holder: Any = self._documents
        for key in path:
            child = _get(holder, key)
            places = _places(self._documents, set())
            uses = Counter(id(each[at]) for each, at in places if at != _MERGE)
            is_written_here = _writer(holder, key) is holder
            if uses[id(child)] > 1 or not is_written_here or self._heirs(holder, key):
                child = _separate(child)
                self._assign(holder, key, child)
            if in_block:
                child.fa.set_block_style()
            holder = child
        return holder

    def _heirs(self, holder: Any, key: str | int) -> list[Any]:
        """The mappings that get `key`, or would get it, by merging `holder`."""
        return [
            other
            for other, at in _places(self._documents, set())
            if at == _MERGE and key not in other and any(holder is m for m in _merged(other))
        ]

    def _assign(self, holder: Any, key: Any, value: Any) -> None:
        for heir in self._heirs(holder, key):
            self._assign(heir, key, _get(heir, key))  # a route file reads null as absent
        if isinstance(holder, list) or key in holder:
            below = _take_lines_below(holder[key])
            holder[key] = value
            _put_lines_below(value, below)
        else:
            below = _take_lines_below(holder)
            holder[key] = value
            _put_lines_below(holder, below)


def _node(value: Any) -> Any:
    if isinstance(value, dict):
        return CommentedMap((_node(key), _node(each)) for key, each in value.items())
    if isinstance(value, list):
        items = CommentedSeq(map(_node, value))
        if items and all(type(item) is int for item in items):
            items.fa.set_flow_style()
        for item in items:
            if isinstance(item, CommentedMap) and any(
                type(each) is float for each in item.values()
            ):
                item.fa.set_flow_style()  # a row of figures
        return items
    if isinstance(value, str) and not _PLAIN.fullmatch(value):
        return DoubleQuotedScalarString(value)
    return value


def _anchor(node: Any) -> str | None:
    return getattr(getattr(node, "anchor", None), "value", None)


def _separate(shared: Any) -> Any:
    if isinstance(shared, dict):
        return CommentedMap({_MERGE: shared} if _anchor(shared) else shared)
    return CommentedSeq(shared)


def _merged(mapping: Any) -> list[Any]:
    given = mapping.get(_MERGE, []) if isinstance(mapping, dict) else []
    return given if isinstance(given, list) else [given]


def _writer(holder: Any, key: str | int) -> Any:
    """`holder`, or the mapping from which it merges `key`. None if it has no such key."""
    if isinstance(holder, list) or key in holder:
        return holder
    writers = (_writer(each, key) for each in _merged(holder))
    return next((each for each in writers if each is not None), None)


def _get(holder: Any, key: str | int) -> Any:
    writer = _writer(holder, key)
    return None if writer is None else writer[key]


def _places(node: Any, seen: set[int]) -> Iterator[tuple[Any, Any]]:
    """Each mapping or list with each of its keys, once."""
    if isinstance(node, dict | list) and id(node) not in seen:
        seen.add(id(node))
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if key == _MERGE:
                yield from (place for each in _merged(node) for place in _places(each, seen))
            else:
                yield from _places(node[key], seen)


def _last_comment(node: Any) -> tuple[list[Any], int] | None:
    """Where the library keeps the comments that follow a block's last line."""
    if not isinstance(node, CommentedMap | CommentedSeq) or not node or node.fa.flow_style():
        return None
    key = next(reversed(node)) if isinstance(node, dict) else len(node) - 1
    inner = None if _anchor(node[key]) else _last_comment(node[key])
    return inner or (node.ca.items.setdefault(key, [None] * 4), 2 * isinstance(node, dict))


def _take_lines_below(node: Any) -> str:
    """Comments and blank lines below a block are about what follows, so additions go above."""
    slots, at = _last_comment(node) or ([None], 0)
    if slots[at] is None or not slots[at].value.startswith(("#", "\n")):
        return ""
    beside, _, below = slots[at].value.partition("\n")
    slots[at] = CommentToken(beside + "\n", slots[at].start_mark) if beside else None
    return str(below)


def _put_lines_below(node: Any, lines: str) -> None:
    if lines and (found := _last_comment(node)):
        slots, at = found
        if slots[at] is None:
            slots[at] = CommentToken("\n" + lines, CommentMark(0))
        else:
            slots[at].value += lines

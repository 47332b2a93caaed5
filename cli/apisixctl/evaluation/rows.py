"""The rows of a cases file, as JSON Lines or as a spreadsheet saves them."""

from __future__ import annotations

import csv
import io
import re
from itertools import islice
from typing import TYPE_CHECKING, Any

import orjson

from ..console import Failure

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from pathlib import Path

MAX_BYTES = 64 * 1024 * 1024

Row = dict[str, Any]

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20  # lines; a title may stand above it
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]')


def read_rows(path: Path) -> Iterator[tuple[int, Row]]:
    """Each row that is not blank, with its line. Keys are in lower case."""
    text = _read_text(path)
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".json") and not _STARTS_AS_JSON.match(
        text
    ):
        return _table_rows(path, text)
    if text.lstrip().startswith("["):
        return _objects(path, enumerate(_parse(path, 1, text), 1))
    lines = enumerate(text.split("\n"), 1)
    return _objects(path, ((at, _parse(path, at, line)) for at, line in lines if line.strip()))


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = "\0"
    if len(text) > MAX_BYTES:
        raise Failure(f"{path}: is over {MAX_BYTES // 2**20} MiB, the limit for cases")
    if "\0" in text:
        raise Failure(f'{path}: is not UTF-8, or holds a NUL; save a spreadsheet as "CSV UTF-8"')
    return text


def _parse(path: Path, line: int, text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        where = f"{path}:{line + error.lineno - 1}"
        raise Failure(f"{where}: is not JSON ({error.msg}); write one object a line") from None


def _objects(path: Path, values: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Row]]:
    for line, value in values:
        if not isinstance(value, dict):
            raise Failure(f"{path}:{line}: a case is a JSON object with prompt and expected")
        yield line, {key.strip().lower(): member for key, member in value.items()}


def _table_rows(path: Path, text: str) -> Iterator[tuple[int, Row]]:
    csv.field_size_limit(MAX_BYTES)
    lines = io.StringIO(text)
    above, delimiter, header = _find_header(path, lines)
    for name in header:
        if name and header.count(name) > 1:
            raise Failure(f"{path}:{above}: there are two columns named {name}")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise Failure(
                    f"{path}:{line}: has more cells than the header; "
                    f"put a prompt that holds {delimiter!r} in double quotes"
                )
            names = [cell.strip().lower() for cell in cells]
            if any(names) and names != header:
                yield line, dict(zip(header, cells, strict=False))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise Failure(f"{path}:{line}: its quotes do not pair up ({error})") from None


def _find_header(path: Path, lines: Iterable[str]) -> tuple[int, str, list[str]]:
    """The first line with a `prompt` column. It also shows the delimiter."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        if line.strip().strip('"').lower() == "prompt":
            return number, "\0", ["prompt"]  # with one column, nothing delimits
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            if "prompt" in names and len(names) > 1:
                return number, delimiter, names
    raise Failure(f"{path}: found no header row with the columns prompt and expected")

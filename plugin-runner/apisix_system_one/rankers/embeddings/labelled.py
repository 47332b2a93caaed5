"""Descriptions with the kinds that they claim, as the library's files have them."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..base import Option
from .library import FOLDER, NOT_ENGLISH, read_yaml
from .prototypes import wish_of

if TYPE_CHECKING:
    from pathlib import Path

    from .encoder import Array
    from .library import Library

THE_REST = "the-rest"
"""A description may claim it like a kind. It stands for all that no other claims."""

DEBATABLE = 0.35


class Route(NamedTuple):
    options: list[Option]
    fallback: int
    targets: Array
    """For each option and each of `columns`: 1, `DEBATABLE` or 0."""


class Lessons(NamedTuple):
    texts: list[str]
    targets: Array


def columns(library: Library) -> dict[str, int]:
    names = [*(kind.name for kind in library.kinds), NOT_ENGLISH.name, THE_REST]
    return {name: at for at, name in enumerate(names)}


def read_routes(library: Library) -> list[Route]:
    return [
        _route(block, library, path)
        for path in sorted(FOLDER.glob("routes/*.txt"))
        for block in path.read_text("utf-8").strip().split("\n\n")
        if not block.startswith("#")
    ]


@cache
def read_lessons(library: Library) -> Lessons:
    """The routes' descriptions in their order, then the kinds' own, then the headings."""
    routes, column = read_routes(library), columns(library)
    texts = [wish_of(option).whole for route in routes for option in route.options]
    groups = [(kind.descriptions, [kind.name]) for kind in library.kinds]
    groups += [(it["wordings"].split(", "), it["kinds"]) for it in read_yaml("headings.yaml")]
    rows = [route.targets for route in routes]
    for wordings, names in groups:
        texts += wordings
        rows.append(np.zeros((len(wordings), len(column)), dtype=np.float32))
        rows[-1][:, [column[name] for name in names]] = 1
    return Lessons(texts, np.concatenate(rows))


def _route(block: str, library: Library, path: Path) -> Route:
    column, lines = columns(library), block.splitlines()
    targets, options = np.zeros((len(lines), len(column)), dtype=np.float32), []
    for row, line in zip(targets, lines, strict=True):
        try:
            name, description, sure, debatable = (cell.strip() for cell in line.split("|"))
            row[[column[each] for each in _named(debatable, library)]] = DEBATABLE
            row[[column[each] for each in _named(sure, library)]] = 1
        except (KeyError, ValueError) as error:
            raise ValueError(f"{path.name}: {line!r} needs 4 cells and known kinds") from error
        options.append(Option(name.removeprefix("*"), description))
    return Route(options, [line[0] for line in lines].index("*"), targets)


def _named(cell: str, library: Library) -> list[str]:
    words = cell.split()
    groups = (library.files[word[1:]] if word[0] == "@" else [word] for word in words)
    return [
        name for names in groups for name in names if name[0] != "-" and f"-{name}" not in words
    ]

"""Tables for a terminal. Whatever is in a cell is shown as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from .. import console

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from .chance import Share

_PIPE_WIDTH = 160


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def within(value: float, interval: tuple[float, float]) -> str:
    low, high = map(percent, interval)
    return percent(value) if low == high else f"{percent(value)} ({low} to {high})"


def share(found: Share | None) -> str:
    return "-" if found is None else within(found.value, found.interval)


def decimal(value: float | None, places: int = 3) -> str:
    return "-" if value is None else f"{value:,.{places}f}"


def one_line(text: str, most: int) -> str:
    text = " ".join(text[: 4 * most].split())
    return text if len(text) <= most else text[: most - 1] + "…"


def line(text: str = "", style: str = "") -> None:
    console.out.print(Text(console.plain(text), style), soft_wrap=True)


def facts(rows: Iterable[tuple[str, str]]) -> None:
    """Each label with its value."""
    rows = list(rows)
    width = max(len(label) for label, _ in rows) + 2
    for label, value in rows:
        value = console.plain(value).replace("\n", "\n" + " " * width)
        console.out.print(Text.assemble((label.ljust(width), "bold"), value), soft_wrap=True)


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A column whose name starts with `>` holds numbers."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in columns:
        heading = Text(console.plain(name.removeprefix(">")))
        grid.add_column(heading, justify="right" if name[:1] == ">" else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(console.plain(str(cell))) for cell in row))
    line()
    if title:
        line(title, "bold")
    if not console.out.is_terminal:
        console.out.width = _PIPE_WIDTH
    console.out.print(grid)

"""`eval`'s result as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING

import jinja2

from ..console import plain
from .tables import decimal, percent
from .terminal import gain, headline

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .result import Result

MOST_MISSES = 500


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto a chart's coordinates from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[float]:
        return [self.low + (self.high - self.low) * step / 5 for step in range(6)]


def _x_axis(high: float = 1) -> Axis:
    return Axis(0, high or 1, 56, 440)


def _y_axis(values: Iterable[float] = ()) -> Axis:
    """From 0 to 1, or around the values."""
    if not (values := list(values)):
        return Axis(0, 1, 270, 16)
    margin = (max(values) - min(values)) / 8 or 0.1
    return Axis(min(values) - margin, max(values) + margin, 270, 16)


def render_page(result: Result) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": percent, "decimal": decimal, "gain": gain}
    template = environment.from_string((files(__package__) / "page.html.j2").read_text("utf-8"))
    page = template.render(
        result=result,
        headline=headline(result),
        x_axis=_x_axis,
        y_axis=_y_axis,
        most_misses=MOST_MISSES,
    )
    return plain(page)

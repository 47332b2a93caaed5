"""`eval`'s result as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import math
from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING

import jinja2

from ..console import plain
from .tables import decimal, percent, within
from .terminal import gain, gain_over_mix, headline, setting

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
        """Round numbers, from three to seven of them."""
        least = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= least)
        first, last = math.ceil(self.low / step), math.floor(self.high / step + 1e-9)
        return [step * count for count in range(first, last + 1)]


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
    shown = percent, decimal, within, gain, gain_over_mix, setting
    environment.filters |= {each.__name__: each for each in shown}
    template = environment.from_string((files(__package__) / "page.html.j2").read_text("utf-8"))
    page = template.render(
        result=result,
        headline=headline(result),
        x_axis=_x_axis,
        y_axis=_y_axis,
        most_misses=MOST_MISSES,
    )
    return plain(page)

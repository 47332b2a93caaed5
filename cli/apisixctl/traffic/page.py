"""`report`'s sums as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import math
from datetime import date
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2

from ..console import plain
from ..evaluation.tables import percent
from . import layout
from .breakdowns import NONE, OTHERS, UNKNOWN
from .layout import Summary

MOST_ROWS = 400
MOST_BARS = 12
MOST_DAYS = 366


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    is_marked: bool = False


class Plot(NamedTuple):
    title: str
    bars: list[Bar]
    caption: str = ""

    @property
    def top(self) -> float:
        return max(bar.value for bar in self.bars)

    @property
    def ticks(self) -> list[float]:
        """Round numbers from 0, the last of which no bar exceeds."""
        unit = 10.0 ** math.floor(math.log10(self.top / 4))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each * 4 >= self.top)
        return [step * number for number in range(math.ceil(self.top / step) + 1)]


def render_page(summary: Summary) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["tick"] = lambda value: f"{value:,.10g}"
    template = environment.from_string((files(__package__) / "page.html.j2").read_text("utf-8"))
    routes = {name: _route(route) for name, route in summary["routes"].items()}
    return plain(template.render(overview=layout.overview(summary), routes=routes))


def _route(route: Summary) -> dict[str, Any]:
    measure = "spend" if route["total"]["spend"] else "requests"
    days = [_by_day(route["days"], each) for each in dict.fromkeys([measure, "requests"])]
    kinds = ("instance", "tier", "rule", "consumer")
    shares = [_baselines(route), *(_by(kind, route[f"{kind}s"], measure) for kind in kinds)]
    return {
        "headline": _headline(route),
        "savings": layout.savings(route),
        "remarks": layout.remarks(route),
        "days": [plot for plot in days if len(plot.bars) > 1 and plot.top],
        "shares": [plot for plot in shares if plot.bars and plot.top],
        "tables": layout.tables(route, MOST_ROWS),
    }


def _headline(route: Summary) -> list[tuple[str, str]]:
    total, chosen, fallback = route["total"], route["saving"], route["saving_against_fallback"]
    found = [("Spend", layout.spend(total))]
    if fallback:
        found.append(("Saving against the fallback", percent(fallback["share"])))
    if chosen and chosen != fallback:
        found.append((f"Saving against only {chosen['baseline']}", percent(chosen["share"])))
    failed_open = sum(each["failed_open"] for each in route["variants"].values())
    counts = {"Requests": total["requests"], "Errors": total["errors"], "Failed open": failed_open}
    return found + [(label, f"{count:,}") for label, count in counts.items()]


def _bar(label: str, value: float, measure: str) -> Bar:
    return Bar(label, value, layout.money(value) if measure == "spend" else f"{value:,}")


def _by(kind: str, groups: Summary, measure: str) -> Plot:
    names = [] if groups.keys() <= {NONE, UNKNOWN} else list(groups)
    names.sort(key=lambda name: -groups[name][measure])
    bars = [_bar(name, groups[name][measure], measure) for name in names[:MOST_BARS]]
    if rest := names[MOST_BARS:]:
        bars.append(_bar(f"{len(rest):,} more", sum(groups[n][measure] for n in rest), measure))
    caption = "A request counts for each rule that it matched." if kind == "rule" else ""
    return Plot(f"{measure.capitalize()} by {kind}", bars, caption)


def _by_day(days: Summary, measure: str) -> Plot:
    """A day without traffic keeps its place."""
    known = [date.fromisoformat(day).toordinal() for day in days if day not in (UNKNOWN, OTHERS)]
    span = range(min(known), max(known) + 1)[-MOST_DAYS:] if known else range(0)
    names = (date.fromordinal(number).isoformat() for number in span)
    bars = [_bar(name, days[name][measure] if name in days else 0, measure) for name in names]
    return Plot(f"{measure.capitalize()} by day (UTC)", bars)


def _baselines(route: Summary) -> Plot:
    """An instance that had a price for only some requests would look cheap, so it is left out."""
    routed = route["total"]["spend"]
    whole = [each for each in route["savings"] if math.isclose(each["spend"], routed, rel_tol=1e-6)]
    bars = [
        _bar(f"only {name}" + " (fallback)" * (name == route["fallback"]), cost, "spend")
        for place, each in enumerate(whole)
        for name, cost in [(each["baseline"], each["baseline_spend"])]
        if place < MOST_BARS or name == route["fallback"]
    ]
    if bars:
        bars.append(_bar("as routed", routed, "spend")._replace(is_marked=True))
    return Plot(
        "Spend against one instance for everything",
        sorted(bars, key=lambda bar: -bar.value),
        "The same tokens at each instance's prices. This says nothing about quality.",
    )

"""`report`'s sums as text."""

from __future__ import annotations

from ..evaluation.tables import facts, line, table
from . import layout
from .layout import Summary

MOST_ROWS = 31


def show(summary: Summary) -> None:
    facts(layout.overview(summary))
    for name, route in summary["routes"].items():
        first, *others = layout.tables(route, MOST_ROWS)
        for each in (first._replace(title=f"Route {name}, by instance"), *others):
            table(each.title, each.columns, each.rows)
            if each.note:
                line(each.note)
        line()
        for sentence in layout.savings(route) + layout.remarks(route):
            line(sentence)

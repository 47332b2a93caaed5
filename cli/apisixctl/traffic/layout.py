"""The tables and sentences of a report. The terminal and the HTML page show the same ones."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..evaluation.tables import decimal, percent
from .breakdowns import NONE, UNKNOWN

Summary = dict[str, Any]

_ANSWER_COLUMNS = [">Errors", ">p50 ms", ">p95 ms", ">First token", ">Spend"]
_TOKEN_COLUMNS = {
    ">Input": "input_tokens",
    ">Cache reads": "cached_tokens",
    ">Cache writes": "cache_write_tokens",
    ">Output": "output_tokens",
}
_IGNORED = {
    "repeated": "replaced by a later vote",
    "foreign": "on another consumer's decision",
    "unknown_decision": "on a decision that is not in the log",
}


class Table(NamedTuple):
    title: str
    columns: list[str]
    """A name that starts with `>` marks a column of numbers."""
    rows: list[list[str]]
    note: str = ""


def money(amount: float) -> str:
    return f"{amount:,.2f}" if abs(amount) >= 1 else f"{amount:.6f}"


def overview(summary: Summary) -> list[tuple[str, str]]:
    skipped = f", {summary['skipped']:,} skipped" if summary["skipped"] else ""
    period = [("Period", f"{summary['from']} to {summary['to']}")] if summary["from"] else []
    return [("Lines", f"{summary['lines']:,}{skipped}"), *period]


def tables(route: Summary, most_rows: int) -> list[Table]:
    """The one by instance comes first. Those that would say nothing are left out."""
    others = [
        _variants(route["variants"]),
        _decisions(route["variants"]),
        _shadows(route["shadows"]),
        _tokens(route["instances"]),
        _breakdown("Consumer", route["consumers"], most_rows),
        _breakdown("Tier", route["tiers"], most_rows),
        _breakdown("Rule", route["rules"], most_rows),
        _breakdown("Day", route["days"], most_rows),
    ]
    return [_instances(route["instances"]), *(table for table in others if table.rows)]


def savings(route: Summary) -> list[str]:
    chosen, fallback = route["saving"], route["saving_against_fallback"]
    if not route["savings"]:
        return ["Saving: unknown. It needs a price on the instances, and token counts."]
    if fallback is not None:
        first = _saving(fallback, f"the fallback, {fallback['baseline']}")
    elif route["fallback"] is not None:
        first = f"Saving against the fallback: unknown, since {route['fallback']} has no price."
    else:
        first = "Saving against the fallback: the log does not name it. Give it with --baseline."
    if chosen is None or chosen == fallback:
        return [first]
    return [first, _saving(chosen, f"only {chosen['baseline']}")]


def remarks(route: Summary) -> list[str]:
    """What the tables leave out, or count in a way that needs saying."""
    found = []
    if unpriced := route["total"]["unpriced"]:
        found.append(
            f"Answers without a price or a token count, and so not in the spend: {unpriced:,}"
        )
    if unplanned := sum(each["unplanned"] for each in route["variants"].values()):
        found.append(
            f"Requests routed without the runner, which have no decision and count as failed open:"
            f" {unplanned:,}"
        )
    ignored = [f"{n:,} {_IGNORED[cause]}" for cause, n in route["ignored_feedback"].items() if n]
    if ignored:
        found.append(f"Votes that do not count: {', '.join(ignored)}")
    return found


def _saving(saving: Summary, against: str) -> str:
    return (
        f"Saving against {against}: {money(saving['saved'])}"
        f" ({percent(saving['share'])}). {saving['requests']:,} requests cost"
        f" {money(saving['spend'])} in place of {money(saving['baseline_spend'])}."
    )


def _counts(each: Summary, *keys: str) -> list[str]:
    return [f"{each[key]:,}" for key in keys]


def _errors(each: Summary) -> str:
    share = f" ({each['errors'] / each['requests']:.1%})" if each["errors"] else ""
    return f"{each['errors']:,}{share}"


def spend(each: Summary) -> str:
    is_priced = each["spend"] or each["unpriced"] < each["requests"] - each["errors"]
    return money(each["spend"]) if is_priced else "-"


def _answers(each: Summary) -> list[str]:
    return [
        _errors(each),
        decimal(each["duration_ms"]["p50"], 0),
        decimal(each["duration_ms"]["p95"], 0),
        decimal(each["first_token_ms"]["p50"], 0),
        spend(each),
    ]


def _instances(instances: Summary) -> Table:
    rows = [
        [name, *_counts(each, "first_picks", "answered"), *_answers(each)]
        for name, each in instances.items()
    ]
    return Table("By instance", ["Instance", ">First pick", ">Answered", *_ANSWER_COLUMNS], rows)


def _variants(variants: Summary) -> Table:
    rows = [[name, *_counts(each, "requests"), *_answers(each)] for name, each in variants.items()]
    return Table("By variant", ["Variant", ">Requests", *_ANSWER_COLUMNS], rows)


def _decisions(variants: Summary) -> Table:
    columns = ["Variant", ">Count", ">Below threshold", ">Failed open", ">p95 ms", ">Good", ">Bad"]
    rows = [
        [
            name,
            f"{each['decisions']:,}",
            f"{each['reasons'].get('below_threshold', 0):,}",
            f"{each['failed_open']:,}",
            decimal(each["decision_ms"]["p95"], 1),
            *_counts(each["feedback"], "good", "bad"),
        ]
        for name, each in variants.items()
    ]
    return Table("Decisions", columns, rows)


def _shadows(shadows: Summary) -> Table:
    columns = ["Variant", ">Agreed", ">Disagreed", ">Failed", "Most often (served → shadow)"]
    rows = [
        [
            name,
            f"{each['agreed']:,}",
            f"{each['disagreed']:,} ({percent(each['disagreement'])})",
            f"{each['failed']:,}",
            "\n".join(
                f"{pair['served']} → {pair['shadow']}: {pair['requests']:,}"
                for pair in each["pairs"][:3]
            ),
        ]
        for name, each in shadows.items()
    ]
    return Table("Shadows", columns, rows)


def _tokens(instances: Summary) -> Table:
    rows = [
        [name, *_counts(each, *_TOKEN_COLUMNS.values())]
        for name, each in instances.items()
        if each["input_tokens"] or each["output_tokens"]
    ]
    return Table("Tokens", ["Instance", *_TOKEN_COLUMNS], rows)


def _breakdown(kind: str, groups: Summary, most_rows: int) -> Table:
    names = [] if groups.keys() <= {NONE, UNKNOWN} else list(groups)
    shown = names[-most_rows:] if kind == "Day" else names[:most_rows]
    columns = [kind, ">Requests", ">Refused", ">Errors", ">Tokens", ">Spend", ">Good", ">Bad"]
    rows = [
        [
            name,
            *_counts(each, "requests", "refused"),
            _errors(each),
            f"{each['input_tokens'] + each['output_tokens']:,}",
            spend(each),
            *_counts(each["feedback"], "good", "bad"),
        ]
        for name in shown
        for each in [groups[name]]
    ]
    which = "latest" if kind == "Day" else "dearest"
    note = f"These are the {len(shown):,} {which} of {len(names):,}; -o json lists them all."
    title = "By day (UTC)" if kind == "Day" else f"By {kind.lower()}"
    return Table(title, columns, rows, note if len(shown) < len(names) else "")

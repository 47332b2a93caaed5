"""`report`'s sums as text."""

from __future__ import annotations

from typing import Any

from ..evaluation.tables import decimal, facts, line, percent, table

Summary = dict[str, Any]

_ANSWER_COLUMNS = [">Errors", ">p50 ms", ">p95 ms", ">First token", ">Spend"]


def show(summary: Summary) -> None:
    skipped = f", {summary['skipped']:,} skipped" if summary["skipped"] else ""
    period = [("Period", f"{summary['from']} to {summary['to']}")] if summary["from"] else []
    facts([("Lines", f"{summary['lines']:,}{skipped}"), *period])
    for name, route in summary["routes"].items():
        table(
            f"Route {name}, by instance",
            ["Instance", ">First pick", ">Answered", *_ANSWER_COLUMNS],
            [
                (instance, f"{each['first_picks']:,}", f"{each['answered']:,}", *_answers(each))
                for instance, each in route["instances"].items()
            ],
        )
        table(
            "By variant",
            ["Variant", ">Requests", *_ANSWER_COLUMNS],
            [
                (variant, f"{each['requests']:,}", *_answers(each))
                for variant, each in route["variants"].items()
            ],
        )
        _show_decisions(route["variants"])
        if route["shadows"]:
            _show_shadows(route["shadows"])
        line()
        line(_saving(route["saving"]))
        if unpriced := sum(each["unpriced"] for each in route["variants"].values()):
            line(f"Answers without a price or a token count, and so not in the spend: {unpriced:,}")


def _answers(each: Summary) -> list[str]:
    share = f" ({each['errors'] / each['requests']:.1%})" if each["errors"] else ""
    is_priced = each["spend"] or each["unpriced"] < each["requests"] - each["errors"]
    return [
        f"{each['errors']:,}{share}",
        decimal(each["duration_ms"]["p50"], 0),
        decimal(each["duration_ms"]["p95"], 0),
        decimal(each["first_token_ms"]["p50"], 0),
        _money(each["spend"]) if is_priced else "-",
    ]


def _money(amount: float) -> str:
    return f"{amount:,.2f}" if abs(amount) >= 1 else f"{amount:.6f}"


def _show_decisions(variants: Summary) -> None:
    table(
        "Decisions",
        ["Variant", ">Count", ">Below threshold", ">Failed open", ">p95 ms", ">Good", ">Bad"],
        [
            (
                name,
                f"{each['decisions']:,}",
                f"{each['reasons'].get('below_threshold', 0):,}",
                f"{each['failed_open']:,}",
                decimal(each["decision_ms"]["p95"], 1),
                f"{each['feedback']['good']:,}",
                f"{each['feedback']['bad']:,}",
            )
            for name, each in variants.items()
        ],
    )


def _show_shadows(shadows: Summary) -> None:
    table(
        "Shadows",
        ["Variant", ">Agreed", ">Disagreed", ">Failed", "Most often (served → shadow)"],
        [
            (
                name,
                f"{each['agreed']:,}",
                f"{each['disagreed']:,} ({percent(each['disagreement'])})",
                f"{each['failed']:,}",
                "\n".join(
                    f"{pair['served']} → {pair['shadow']}: {pair['requests']:,}"
                    for pair in each["pairs"][:3]
                ),
            )
            for name, each in shadows.items()
        ],
    )


def _saving(saving: Summary | None) -> str:
    if saving is None:
        return "Saving: unknown. It needs a price on the instances, and token counts."
    return (
        f"Saving against only {saving['baseline']}: {_money(saving['saved'])}"
        f" ({percent(saving['share'])}). {saving['requests']:,} requests cost"
        f" {_money(saving['spend'])} in place of {_money(saving['baseline_spend'])}."
    )

"""`eval`'s result as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .tables import decimal, facts, line, one_line, percent, table

if TYPE_CHECKING:
    from .accuracy import Accuracy
    from .quality import Quality, Routed
    from .result import Result

_PAIRS_SHOWN = 5


def headline(result: Result) -> list[tuple[str, str]]:
    rows = [("Cases", f"{result.cases:,}"), ("Failed", f"{result.failed:,}")]
    if found := result.labelled:
        best = next(at for at in found.thresholds if at.threshold == found.suggested_threshold)
        rows += [
            ("Accuracy", percent(found.accuracy)),
            ("Top-3", percent(found.top_3)),
            ("Fallback rate", percent(found.fallback_rate)),
            ("Calibration error", decimal(found.calibration_error)),
            ("Threshold", f"{found.threshold:g}"),
            ("Suggested threshold", f"{best.threshold:g} ({percent(best.accuracy)} right)"),
        ]
    if quality := result.quality:
        rows += [
            ("Quality", decimal(quality.route.quality)),
            ("Gain over random", gain(quality.route)),
            ("Best possible", decimal(quality.best_possible)),
            ("Cost", f"{quality.route.cost:.4g}"),
        ]
    return rows


def gain(routed: Routed) -> str:
    return f"{routed.gain:+.3f} ± {routed.gain_margin:.3f}"


def show(result: Result, most_misses: int) -> None:
    models = [("Model", f"{m.model} ({m.ranker}, {m.cases:,} cases)") for m in result.models]
    facts([("Route", result.route), *models, *headline(result)])
    if result.failures:
        causes = [(count, cause) for cause, count in result.failures.items()]
        table("Failures", [">Cases", "Cause"], causes[:_PAIRS_SHOWN])
    if result.labelled:
        _show_misses(result.labelled, most_misses)
    if result.quality:
        _show_quality(result.quality)
    for note in result.notes:
        line(f"\nNote: {note}")


def _show_misses(found: Accuracy, most: int) -> None:
    if found.confused:
        pairs = [(each.expected, each.picked, each.cases) for each in found.confused]
        table("Most confused", ["Expected", "Picked", ">Cases"], pairs[:_PAIRS_SHOWN])
    if shown := found.misses[:most]:
        table(
            f"Misses, the surest first ({len(shown)} of {len(found.misses)})",
            [">Line", "Expected", "Picked", ">P", "Prompt"],
            [
                (
                    miss.line,
                    miss.expected,
                    miss.picked or "(failed)",
                    decimal(miss.probability, 2),
                    one_line(miss.prompt, 70),
                )
                for miss in shown
            ],
        )


def _show_quality(quality: Quality) -> None:
    rows: list[tuple[str, ...]] = [
        (f"only {each.instance}", f"{each.cost:.4g}", decimal(each.quality), "", "")
        for each in quality.alone
    ]
    rows += [
        (
            f"cost_preference {each.cost_preference:g}",
            f"{each.cost:.4g}",
            decimal(each.quality),
            decimal(each.random_quality),
            gain(each),
        )
        for each in quality.curve
    ]
    columns = ["Routing", ">Cost", ">Quality", ">Random", ">Gain (95%)"]
    table(f"Quality against cost ({quality.cost_unit})", columns, rows)

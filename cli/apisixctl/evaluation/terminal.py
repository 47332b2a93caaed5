"""`eval`'s result as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .tables import decimal, facts, line, one_line, percent, share, table, within

if TYPE_CHECKING:
    from .accuracy import Accuracy
    from .quality import Quality, Routed
    from .result import Result

_PAIRS_SHOWN = 5


def headline(result: Result) -> list[tuple[str, str]]:
    rows = [("Cases", f"{result.cases:,}"), ("Failed", f"{result.failed:,}")]
    if seen := result.examples:
        rows.append(("Among the examples", f"{seen.cases:,} ({percent(seen.accuracy)} right)"))
    if found := result.labelled:
        best = next(at for at in found.thresholds if at.threshold == found.suggested_threshold)
        which = f" on the other {result.unseen:,}" if seen and result.unseen else ""
        rows += [
            (f"Accuracy{which}", within(found.accuracy, found.interval)),
            ("Mean over instances", within(found.mean_over_instances, found.mean_interval)),
            ("Top-3", percent(found.top_3)),
            ("Fallback rate", percent(found.fallback_rate)),
            ("Calibration error", decimal(found.calibration_error)),
            ("Threshold", f"{found.threshold:g}"),
            ("Suggested threshold", f"{best.threshold:g} ({percent(best.accuracy)} right)"),
        ]
    if quality := result.quality:
        route = quality.route
        rows += [
            ("Quality", decimal(route.quality)),
            ("Cost", f"{route.cost:.4g}"),
            ("Quality, of the best instance's", share(route.quality_of_best)),
            ("Cost, of the best instance's", share(route.cost_of_best)),
            ("Gain over random", gain(route)),
            ("Gain over the best mix", gain_over_mix(route)),
            ("Best possible", decimal(quality.best_possible)),
        ]
    if moved := result.shuffled:
        rows += [
            ("Picks changed by order", within(moved.changed, moved.interval)),
            ("First option picked", f"{percent(moved.first_picked)} in {moved.orders + 1} orders"),
        ]
    return rows


def gain_over_mix(routed: Routed) -> str:
    return f"{routed.quality - routed.mix_quality:+.3f} ± {routed.mix_gain_margin:.3f}"


def setting(routed: Routed) -> str:
    if routed.keep_quality is None:
        return f"cost_preference {routed.cost_preference:g}"
    return f"keep_quality {routed.keep_quality:g}"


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
    rows = [(e.instance, e.cases, within(e.accuracy, e.interval)) for e in found.instances]
    table("By expected instance", ["Instance", ">Cases", ">Right (95% interval)"], rows)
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
        (f"only {each.instance}", f"{each.cost:.4g}", decimal(each.quality), *[""] * 4)
        for each in quality.alone
    ]
    rows += [
        (
            setting(each),
            f"{each.cost:.4g}",
            decimal(each.quality),
            decimal(each.random_quality),
            gain(each),
            decimal(each.mix_quality),
            gain_over_mix(each),
        )
        for each in quality.curve
    ]
    columns = ["Routing", ">Cost", ">Quality", ">Random", ">Gain (95%)", ">Best mix", ">Gain (95%)"]
    table(f"Quality against cost ({quality.cost_unit})", columns, rows)

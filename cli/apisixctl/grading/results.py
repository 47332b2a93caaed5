"""The graded cases file, and what is said about a run before and after it."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import orjson

from ..console import Failure, say
from ..evaluation.tables import decimal, line, table
from ..traffic.layout import money
from .grader import USUAL_OUTPUT_TOKENS, Estimate

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from .grader import Grader, Sheet
    from .prompts import Prompt

NOT_REACHED = "the run ended before it"


def announce(grader: Grader, prompts: Sequence[Prompt]) -> tuple[list[Prompt], Estimate]:
    """Say what the run would do and cost. Returns the prompts that need a call."""
    total, open_prompts = Estimate(), []
    withheld: Counter[tuple[str, str]] = Counter()
    for prompt in prompts:
        sheet = grader.sheet(prompt)
        withheld.update(sheet.missing.items())
        if sheet.to_ask or sheet.to_judge:
            grader.estimate(sheet, total)
            open_prompts.append(prompt)
    say(f"Prompts: {len(prompts):,}, of which {len(open_prompts):,} need calls.")
    for (name, cause), count in sorted(withheld.items()):
        say(f"Not graded on {name}: {count:,}, since {cause}.")
    for rule, variable in grader.clearance.assumed.items():
        say(
            f"Rule {rule} counts as matched, since the value of {variable} is not known."
            " If you know it, give it with --header or --var."
        )
    if not open_prompts:
        return open_prompts, total
    for title, calls in (("Answers", total.calls), ("Verdicts", total.judge_calls)):
        if calls:
            say(f"{title}: {', '.join(f'{n:,} from {name}' for name, n in calls.items())}.")
    if not total.judge_calls:
        say(f"Answers that a reference does not settle are judged by {grader.judges[0].name}.")
    usual = min(USUAL_OUTPUT_TOKENS, max(each.allowance for each in grader.respondents))
    say(
        f"Estimated cost: {money(total.usual)} if an answer has {usual} tokens, and"
        f" about {money(total.most)} if every call reaches --max-tokens."
    )
    if free := unpriced(grader):
        say(f"warning: that leaves out {', '.join(free)}, for which the route has no price")
    if earlier := grader.line.budget.earlier:
        say(f"Earlier runs spent {money(earlier)}, which counts toward --max-spend.")
    return open_prompts, total


def unpriced(grader: Grader) -> list[str]:
    called = [*grader.respondents, *grader.judges]
    return list({each.name: None for each in called if each.instance.price is None})


def write_cases(
    grader: Grader, prompts: Sequence[Prompt], out: Path, with_answers: bool
) -> dict[str, Any]:
    """Write a row for each prompt that has a score, in the input's order. Returns the sums."""
    sums: dict[str, Counter[str]] = {each.name: Counter() for each in grader.respondents}
    totals: defaultdict[str, float] = defaultdict(float)
    missing: dict[str, Counter[str]] = {name: Counter() for name in sums}
    graded_by: Counter[str] = Counter()
    rows = complete = 0
    draft = out.with_name(f".{out.name}.part")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            for prompt in sorted(prompts, key=lambda each: each.line):
                sheet = grader.sheet(prompt)
                for name in sums:
                    if score := sheet.scores.get(name):
                        answer = sheet.answers[name]
                        sums[name].update(
                            graded=1, tokens=answer.output_tokens, cut=int(bool(answer.cut_at))
                        )
                        totals[name] += score.value
                        graded_by[score.by] += 1
                    else:
                        cause = grader.failures.get((prompt.lot, name), NOT_REACHED)
                        missing[name][sheet.missing.setdefault(name, cause)] += 1
                if sheet.scores:
                    file.write(orjson.dumps(_row(sheet, with_answers)) + b"\n")
                    rows, complete = rows + 1, complete + (not sheet.missing)
        draft.replace(out) if rows else draft.unlink()
    except OSError as error:
        raise Failure(f"cannot write {out}: {error.strerror}") from None
    instances = {
        name: {
            "graded": each["graded"],
            "mean_score": totals[name] / each["graded"] if each["graded"] else None,
            "mean_output_tokens": each["tokens"] / each["graded"] if each["graded"] else None,
            "cut": each["cut"],
            "missing": dict(missing[name].most_common()),
        }
        for name, each in sums.items()
    }
    counts = {"prompts": len(prompts), "graded": rows, "complete": complete}
    return counts | {"graded_by": dict(graded_by), "instances": instances}


def _row(sheet: Sheet, with_answers: bool) -> dict[str, Any]:
    row = {
        "prompt": sheet.prompt.text,
        "scores": {name: score.value for name, score in sheet.scores.items()},
        "output_tokens": {name: sheet.answers[name].output_tokens for name in sheet.scores},
        "graded_by": {name: score.by for name, score in sheet.scores.items()},
        "missing": sheet.missing,
        "private": sheet.is_private,
        "answers": with_answers and {name: each.text for name, each in sheet.answers.items()},
    }
    return {key: value for key, value in row.items() if value}


def show(summary: dict[str, Any]) -> None:
    instances = summary["instances"].items()
    table(
        "",
        ["Instance", ">Graded", ">Mean score", ">Output tokens", "Missing"],
        [
            (
                name,
                f"{each['graded']:,}",
                decimal(each["mean_score"]),
                decimal(each["mean_output_tokens"], 0),
                "\n".join(f"{count:,}: {cause}" for cause, count in each["missing"].items()),
            )
            for name, each in instances
        ],
    )
    line()
    if summary["graded_by"]:
        line(f"Scored by {', '.join(f'{by} ({n:,})' for by, n in summary['graded_by'].items())}.")
    if cut := sum(each["cut"] for _, each in instances):
        line(f"Answers that were cut short and scored as they were: {cut:,}. See --max-tokens.")
    line(
        f"Spent {money(summary['spend'])} in this run, and {money(summary['total_spend'])} in all."
    )
    line(
        f"Graded {summary['graded']:,} of {summary['prompts']:,} prompts,"
        f" {summary['complete']:,} of them on every instance."
    )

"""Steps as text and as JSON."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, Any

import click

from apisix_system_one.route.base import FieldPath, Problem
from apisix_system_one.route.quality import summary

from ..console import plain, print_json, say
from ..documents import as_yaml
from ..masking import masked
from .compare import ABSENT, is_learned

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .compare import Change
    from .steps import Step

_WILL_BE = {"created": "is new", "updated": "differs", "deleted": "would be pruned"}


def show_results(steps: Iterable[Step], output: str, *, dry_run: bool) -> None:
    """A line for each step as it comes. Exits with 2 if one failed."""
    done = []
    for step in steps:
        done.append(step)
        warn(step)
        if output == "text":
            line = f"{step} {step.result}{' (dry run)' * dry_run}"
            click.echo(plain(f"{line}: {step.message}" if step.message else line))
    if output == "json":
        results = [_head(step) | {"message": step.message, "warnings": _all(step)} for step in done]
        print_json({"dry_run": dry_run, "objects": results})
    if failed := sum(step.result == "failed" for step in done):
        click.echo(f"error: {failed} of {len(done)} objects failed", err=True)
        sys.exit(2)


def warn(step: Step) -> None:
    for warning in _all(step):
        say(f"warning: {step}: {warning}")


def _all(step: Step) -> list[str]:
    """An open door is a warning too, unless it is why the step failed."""
    is_told = step.opens is None or step.opens in (step.message or "")
    return step.warnings if is_told else [str(step.opens), *step.warnings]


def show_diff(steps: list[Step], output: str, *, show_secrets: bool) -> None:
    def sides(change: Change) -> dict[str, Any]:
        both = {"live": change.live, "file": change.wanted}
        both = {side: _abridged(value, change.path) for side, value in both.items()}
        return {
            side: value if show_secrets else masked(value, change.path)
            for side, value in both.items()
            if value is not ABSENT
        }

    if output == "json":
        objects = [
            _head(step)
            | {"changes": [{"field": _field(c)} | sides(c) for c in step.changes]}
            | {"warnings": _all(step)}
            for step in steps
        ]
        print_json({"objects": objects})
        return
    for step in steps:
        note = ", and lacks the label managed-by=apisixctl: apply needs --force" * step.is_foreign
        _line(f"{step} {_WILL_BE[step.result]}{note}", bold=True)
        for change in step.changes:
            for side, value in sides(change).items():
                sign, colour = ("-", "red") if side == "live" else ("+", "green")
                if change.path:
                    text = f"{_field(change)}: {json.dumps(value, ensure_ascii=False)}"
                else:
                    text = as_yaml(value).rstrip("\n")
                for line in text.split("\n"):
                    _line(f"{sign} {line}", fg=colour)


def _abridged(value: Any, path: FieldPath) -> Any:
    if isinstance(value, dict) and is_learned(path):
        return summary(value)
    if isinstance(value, dict):
        return {key: _abridged(each, (*path, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [_abridged(each, (*path, index)) for index, each in enumerate(value)]
    return value


def _head(step: Step) -> dict[str, Any]:
    return {"kind": step.kind, "id": step.id, "result": step.result}


def _field(change: Change) -> str:
    return str(Problem(change.path, "")).removesuffix(": ")


def _line(text: str, **style: Any) -> None:
    click.secho(plain(text), color=False if os.environ.get("NO_COLOR") else None, **style)

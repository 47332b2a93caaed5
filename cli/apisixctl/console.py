"""How every command talks: data on stdout, messages on stderr, and users' text as text."""

from __future__ import annotations

import io
import re
import sys
from functools import cache
from typing import IO, TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.console import Console

    out: Console
    err: Console

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

output_option = click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The format on stdout.",
)


class Failure(click.ClickException):
    """Ends the command with this message and exit code 2."""

    exit_code = 2

    def show(self, file: IO[Any] | None = None) -> None:
        for line in plain(self.message).split("\n"):
            click.echo(line if line.startswith(" ") else f"error: {line}", err=True)


def plain(text: str) -> str:
    """Without the characters that a terminal would act on. Tabs and newlines stay."""
    return _CONTROLS.sub("\ufffd", text)


def say(message: str) -> None:
    click.echo(plain(message), err=True)


def print_json(value: Any) -> None:
    import json

    text = json.dumps(value, indent=2, ensure_ascii=False)
    click.echo(_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


@cache
def _console(*, stderr: bool) -> Console:
    from rich.console import Console

    if not stderr and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a prompt may not fit the locale
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def __getattr__(name: str) -> Console:
    """`out` and `err` are made on first use, since rich would slow every `--help` down."""
    if name not in ("out", "err"):
        raise AttributeError(name)
    return _console(stderr=name == "err")

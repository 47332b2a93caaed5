"""The files that a command is given: paths, folders or `-`, and the values for templates."""

from __future__ import annotations

import functools
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .console import Failure, say
from .masking import is_secret

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from apisix_system_one.route.files import RouteObject, Source
    from apisix_system_one.route.files.checks import Stock

SUFFIXES = (".yaml", ".yml", ".json", ".j2")


@dataclass(frozen=True)
class Inputs:
    paths: tuple[str, ...]
    assignments: tuple[str, ...] = ()
    value_files: tuple[Path, ...] = ()

    def load(
        self, *, expand: bool = True, stock: Stock | None = None, keep_secrets: bool = False
    ) -> list[RouteObject]:
        """Every object, checked. Warnings go to stderr.

        With `keep_secrets`, a variable in a secret stays as written, and need not be set.
        """
        from apisix_system_one.route.files import parse_objects

        if not self.paths:
            raise click.UsageError("give a file, a folder, or - for stdin")
        sources, keep = list(self._sources()), is_secret if keep_secrets else None
        objects = parse_objects(sources, self._values(), expand=expand, stock=stock, keep=keep)
        for warning in (text for each in objects if expand for text in each.warnings):
            say(f"warning: {warning}")
        return objects

    def _sources(self) -> Iterator[Source]:
        from apisix_system_one.route.files import Source

        if "-" in self.paths:
            yield Source.of_stream(sys.stdin.buffer, "stdin")
        files = {
            file.resolve(): file
            for path in self.paths
            if path != "-"
            for file in _files(Path(path))
        }
        for values in self.value_files:
            files.pop(values.resolve(), None)
        yield from map(Source.read, files.values())

    def _values(self) -> dict[str, Any]:
        from apisix_system_one.route.files import read_values

        values: dict[str, Any] = {}
        for file in self.value_files:
            _merge(values, read_values(file))
        for assignment in self.assignments:
            name, equals, text = assignment.partition("=")
            if not (name and equals):
                raise click.UsageError("--set takes NAME=VALUE")
            value: Any = {"true": True, "false": False}.get(text, text)
            if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
                value = int(text)
            for key in reversed(name.split(".")):
                value = {key: value}
            _merge(values, value)
        return values


def _files(path: Path) -> list[Path]:
    """In a folder, a name that starts with `.` or `_` is passed over: partial templates, say."""
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not file.is_dir()
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    )
    if not found:
        raise Failure(f"{path}: holds no file that ends in {', '.join(SUFFIXES)}")
    return found


def _merge(into: dict[str, Any], more: dict[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        else:
            into[key] = value


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command its files, and pass them to it as `inputs`."""

    @click.argument("files", nargs=-1, type=click.Path(allow_dash=True))
    @click.option(
        "-f", "--file", multiple=True, type=click.Path(allow_dash=True), help="Same as an argument."
    )
    @click.option(
        "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="A value for .j2 files."
    )
    @click.option(
        "--values",
        "value_files",
        multiple=True,
        type=click.Path(dir_okay=False, path_type=Path),
        help="A YAML or JSON file of such values.",
    )
    @functools.wraps(command)
    def with_inputs(**options: Any) -> None:
        paths = options.pop("files") + options.pop("file")
        inputs = Inputs(paths, options.pop("assignments"), options.pop("value_files"))
        command(inputs=inputs, **options)

    return with_inputs

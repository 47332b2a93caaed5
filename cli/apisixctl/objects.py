"""`apisixctl get` and `delete`: the objects on the server, by name or by their files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .console import Failure, output_option, plain, print_json, say
from .control.options import (
    Connection,
    connection_options,
    dry_run_option,
    force_option,
    selector_option,
)
from .inputs import SUFFIXES, Inputs, input_options
from .masking import masked, show_secrets_option

if TYPE_CHECKING:
    from .control.admin import Admin


def _kind(word: str) -> str:
    return word.replace("-", "_").removesuffix("s") + "s"


def _targets(inputs: Inputs) -> list[tuple[str, str | None]]:
    """Kinds with their ids, from `KIND`, `KIND ID...`, `KIND/ID` and files. None means all."""
    from apisix_system_one.route.files.checks import ID
    from apisix_system_one.route.files.objects import OTHER_KINDS
    from apisix_system_one.route.schema import KINDS

    words = list(inputs.paths)
    if len(words) > 1 and _kind(words[0]) in KINDS + OTHER_KINDS and not Path(words[1]).exists():
        words = [f"{words[0]}/{id}" for id in words[1:]]
    targets: list[tuple[str, str | None]] = []
    files = []
    for word in words:
        head, _, id = word.partition("/")
        is_kind = _kind(head) in KINDS + OTHER_KINDS and not word.lower().endswith(("/", *SUFFIXES))
        if not is_kind or Path(word).is_file():
            files.append(word)
        elif _kind(head) not in KINDS:
            raise Failure(f"{head}: this kind is not supported, only {', '.join(KINDS)} are")
        elif id and not (ID.fullmatch(id) and id.strip(".")):
            raise Failure(f"{word}: there is no such file, and no object can have that id")
        else:
            targets.append((_kind(head), id or None))
    if files:  # no key need be set to find an object
        objects = replace(inputs, paths=tuple(files)).load(expand=False)
        targets += [(each.kind, each.id) for each in objects]
    return list(dict.fromkeys(targets))


def _fetch(admin: Admin, kind: str, id: str | None) -> list[dict[str, Any]]:
    if id is None:
        return list(admin.list(kind))
    value = admin.get(kind, id)
    if value is None:
        raise Failure(f"{kind}/{id}: not found on {admin.name}")
    return [value]


def _row(kind: str, value: dict[str, Any]) -> list[str]:
    block = (value.get("plugins") or {}).get("ai-proxy-multi")
    labels = (value.get("labels") or {}).items()
    return [
        f"{kind}/{value['id']}",
        block.get("balancer", {}).get("algorithm", "roundrobin") if block else "-",
        str(len(block.get("instances", ()))) if block else "-",
        ",".join(f"{name}={text}" for name, text in labels) or "-",
        ",".join(value.get("uris") or [value.get("uri", "-")]),
    ]


@click.command("get")
@input_options
@selector_option
@click.option(
    "-o", "--output", type=click.Choice(["text", "yaml", "json"]), default="text", show_default=True
)
@show_secrets_option
@connection_options
def get(
    inputs: Inputs,
    selector: dict[str, str],
    output: str,
    show_secrets: bool,
    connection: Connection,
) -> None:
    """List or print what the server has.

    FILES may also be KIND or KIND/ID. With none, it lists all routes, services and plugin configs.

    \b
    Example:
      apisixctl get routes -l managed-by=apisixctl
      apisixctl get routes/chat -o yaml
    """
    from apisix_system_one.route.schema import KINDS

    from .control.admin import Admin
    from .control.steps import has_labels
    from .documents import as_yaml, by_kind

    targets = _targets(inputs) if inputs.paths else [(kind, None) for kind in KINDS]
    admin = Admin(connection)
    found = [
        (kind, value if show_secrets else masked(value))
        for kind, id in targets
        for value in _fetch(admin, kind, id)
        if has_labels(value, selector)
    ]
    if output == "json":
        print_json(by_kind(found))
    elif output == "yaml":
        click.echo(as_yaml(by_kind(found)), nl=False)
    elif not found:
        say("No objects found.")
    else:
        rows = [["OBJECT", "ALGORITHM", "INSTANCES", "LABELS", "URIS"], *(_row(*f) for f in found)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            click.echo(plain("  ".join(map(str.ljust, row, widths)).rstrip()))


@click.command("delete")
@input_options
@dry_run_option
@force_option
@click.option("--ignore-not-found", is_flag=True, help="An object that is gone already is fine.")
@output_option
@connection_options
def delete(
    inputs: Inputs,
    dry_run: bool,
    force: bool,
    ignore_not_found: bool,
    output: str,
    connection: Connection,
) -> None:
    """Delete the objects that FILES hold, or KIND/ID.

    \b
    Example:
      apisixctl delete route.yaml
      apisixctl delete routes/chat
    """
    from apisix_system_one.route.schema import KINDS

    from .control.admin import Admin
    from .control.display import show_results
    from .control.steps import carry_out, check, removal

    targets = sorted(_targets(inputs), key=lambda target: KINDS.index(target[0]))
    if not inputs.paths or any(id is None for _, id in targets):
        raise click.UsageError("name what to delete: files, a folder as NAME/, or KIND/ID")
    admin = Admin(connection)
    steps = [removal(admin, kind, id) for kind, id in targets if id]
    is_sound = check(admin, steps, force=force)
    for step in steps:
        if step.result == "absent" and not ignore_not_found:
            step.fail("not found")
    done = carry_out(admin, steps) if is_sound and not dry_run else steps
    show_results(done, output, dry_run=dry_run)

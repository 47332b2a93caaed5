"""`apisixctl`: the list of commands. A command's module is imported only when it is needed."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

import click

from .console import Failure

_SECTIONS = {
    "Start": {"demo": "demo", "init": "init", "import": "migrate", "serve": "serve"},
    "Route files": {"validate": "render", "render": "render", "schema": "render"},
    "Policy": {
        "explain": "explain",
        "eval": "evaluate",
        "grade": "grade",
        "tune": "tune",
        "report": "report",
    },
    "Admin API": {"apply": "apply", "diff": "apply", "get": "objects", "delete": "objects"},
    "APISIX": {"overlay": "overlay", "up": "stack", "down": "stack", "doctor": "doctor"},
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULES:
            return None
        module = import_module(f".{_MODULES[name]}", __package__)
        command: click.Command = getattr(module, "command", None) or getattr(module, name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:8}", c.get_short_help_str(66)) for name, c in commands.items() if c]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)  # click's own code for it, 1, means "differs" here
        except (click.exceptions.Exit, click.ClickException):
            raise  # --help ends this way, and must not wait for the import below
        except Exception as error:
            from apisix_system_one.route.files import RouteFileError

            if isinstance(error, RouteFileError):
                raise Failure(str(error)) from None
            raise


@click.group(
    "apisixctl",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="apisix-system-one", prog_name="apisixctl")
def main() -> None:
    """Write, test, apply and serve system_one routes.

    Exit codes: 0 fine, 1 "differs" or "below the bar", 2 error.

    \b
    Example:
      apisixctl init blablador && apisixctl apply route.yaml
      eval "$(_APISIXCTL_COMPLETE=bash_source apisixctl)"   # completion; also zsh_, fish_
    """

"""`apisixctl init`: a starter route for one provider."""

from __future__ import annotations

import shlex
from importlib.resources import files
from pathlib import Path

import click

from .console import Failure

PROVIDERS = ("blablador", "openai", "openrouter", "ollama")


def starter_route(provider: str, file: str, *, local: bool) -> str:
    import jinja2
    import yaml

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("apisixctl"),
        variable_start_string="<<",  # a route file has its own use for {{ }}
        variable_end_string=">>",
        trim_blocks=True,
    )
    kinds = yaml.safe_load(files("apisixctl").joinpath("templates/kinds.yaml").read_bytes())
    shown = shlex.quote(file) if file.isprintable() else "FILE"
    template = templates.get_template(f"{provider}.yaml.j2")
    return template.render(kinds=kinds, file=shown, local=local)


@click.command("init")
@click.argument("provider", type=click.Choice(PROVIDERS, case_sensitive=False))
@click.argument(
    "file", default="route.yaml", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path)
)
@click.option("--local", is_flag=True, help="Rank with the local model, not the provider's.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def command(provider: str, file: Path, local: bool, force: bool) -> None:
    """Write a starter route to FILE (route.yaml; - prints it).

    The route reads its key from the environment, so the file is safe to commit.

    \b
    Example:
      apisixctl init ollama
      apisixctl serve route.yaml
    """
    if str(file) == "-":
        click.echo(starter_route(provider, "route.yaml", local=local), nl=False)
        return
    if file.suffix == ".json":
        raise Failure(f"{file}: the starter route is YAML; give it a name that ends in .yaml")
    text = starter_route(provider, str(file), local=local)
    try:
        with file.open("w" if force else "x", encoding="utf-8") as output:
            output.write(text)
    except FileExistsError:
        raise Failure(f"{file} exists. Name another file, or replace it with --force.") from None
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}") from None
    click.echo(f"Wrote {click.format_filename(file)}. Next:")
    for step in text.splitlines()[1:4]:
        click.echo(step.removeprefix("# "))

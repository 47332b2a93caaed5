"""`apisixctl import`: a `system_one` route made from a LiteLLM config or a stock route."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from .console import say


@click.command("import")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
def command(file: Path) -> None:
    """Make a route from a LiteLLM config or a stock APISIX route.

    FILE is a LiteLLM config.yaml, or holds ai-proxy-multi routes whose algorithm is semantic,
    roundrobin or chash. The route goes to stdout. What it could not carry over, and the variables
    that it needs, go to stderr. A literal key becomes a variable.

    \b
    Example:
      apisixctl import litellm_config.yaml > route.yaml
      apisixctl get routes/chat -o yaml --show-secrets | apisixctl import - > route.yaml
    """
    from apisix_system_one.route.files import Source

    from .importing.convert import convert

    source = Source.of_stream(sys.stdin.buffer, "stdin") if str(file) == "-" else Source.read(file)
    text, messages = convert(source)
    click.echo(text.encode(), nl=False)
    for message in messages:
        say(message)

"""`apisixctl up` and `down`: APISIX and the runner in containers, for one route file."""

from __future__ import annotations

import click

from .console import say
from .inputs import Inputs, input_options

_name_option = click.option(
    "--name", default="system-one", show_default=True, help="Keeps several stacks apart."
)


@click.command("up")
@input_options
@click.option(
    "--port", type=click.IntRange(1, 65535), default=9080, show_default=True, help="On 127.0.0.1."
)
@click.option("--image", default="apache/apisix:3.18.0-debian", show_default=True, help="APISIX's.")
@_name_option
def up(inputs: Inputs, port: int, image: str, name: str) -> None:
    """Run APISIX and the runner in Docker, serving FILES.

    APISIX runs standalone. To change the route, run this again.

    \b
    Example:
      apisixctl up route.yaml
    """
    from .control import containers

    objects = inputs.load()
    with containers.engine(f"apisixctl serve {inputs.paths[0]}") as client:
        containers.start(client, name, objects, image, port)
    say("APISIX and the runner are up. `apisixctl down` removes them.")
    click.echo(f"http://127.0.0.1:{port}")


@click.command("down")
@_name_option
def down(name: str) -> None:
    """Remove the containers that `up` started.

    \b
    Example:
      apisixctl down
    """
    from .control import containers

    with containers.engine("apisixctl serve FILE") as client:
        removed = containers.remove(client, name)
    click.echo("".join(f"{each} removed\n" for each in removed), nl=False)
    if not removed:
        say(f"Nothing of the stack {name} was there.")

"""`apisixctl demo`: route a few prompts through the built-in gateway, and show where they went."""

from __future__ import annotations

import sys

import click

from .serve import open_port, port_option


@click.command("demo")
@port_option
def command(port: int) -> None:
    """Route some prompts, with no set-up and no key.

    A real local model ranks them, and stand-ins answer. With BLABLADOR_API_KEY set, Blablador
    does both. On a terminal the gateway then keeps serving until Ctrl-C.

    \b
    Example:
      apisixctl demo --port 9081
    """
    advice = "Stop what uses it, or choose another: make demo PORT=9081, or --port 9081."
    listener, url = open_port("127.0.0.1", port, advice)

    from .tour import run

    with listener:
        run(listener, url, stay=sys.stdout.isatty())

"""What the demo shows: a few prompts through the built-in gateway, and one failover."""

from __future__ import annotations

import json
import os
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import aiohttp
import uvloop
from rich.table import Table

from apisix_system_one.gateways.builtin import server
from apisix_system_one.plan import PICKED_HEADER, PROBABILITIES_HEADER, REASON_HEADER
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.route.files import load_route
from apisix_system_one.runtime import logs
from apisix_system_one.runtime.settings import Settings

from . import stand_ins
from .console import Failure, err, out

if TYPE_CHECKING:
    import socket

    from apisix_system_one.route.files import RouteObject

PROMPTS = (
    "Which city is the capital of Paraguay?",
    "My script dies with KeyError: 'user_id' in line 12. Why?",
    "Implement a thread-safe LRU cache in Rust.",
    "Prove that there are infinitely many primes of the form 4k + 3.",
    "Build a pipeline that maps flooding from Sentinel-1 scenes.",
    "Schreibe eine Pressemitteilung zur Eröffnung unseres Rechenzentrums.",
    "Design a multi-agent system that runs a warehouse.",
)
_TRY = {"model": "auto", "messages": [{"role": "user", "content": "Why is the sky blue?"}]}


def run(listener: socket.socket, url: str, *, stay: bool) -> None:
    is_live = bool(os.environ.get("BLABLADOR_API_KEY"))
    route = load_route(_example("blablador" if is_live else "demo"))
    if is_live:
        err.print("Blablador ranks and answers, with the key in BLABLADOR_API_KEY.")
    else:
        _fetch_model()
        err.print("A real local model ranks. Stand-ins answer, since BLABLADOR_API_KEY is not set.")
    logs.configure()
    try:
        uvloop.run(_tour(route, listener, url, is_live=is_live, stay=stay))
    except server.BadRoute as error:
        raise Failure(str(error)) from None


def _example(name: str) -> Path:
    """In the package for a wheel; in the checkout for an editable install."""
    package = Path(__file__).parent
    root = package if (package / "examples").is_dir() else package.parents[1]
    return root / "examples" / name / "route.yaml"


def _fetch_model() -> None:
    from apisix_system_one.rankers.embeddings import fetch_model

    try:
        fetch_model()
    except RankerError as error:
        raise Failure(
            f"{error}\n  Or set BLABLADOR_API_KEY, and the demo needs no model."
        ) from None


async def _tour(
    route: RouteObject, listener: socket.socket, url: str, *, is_live: bool, stay: bool
) -> None:
    assert route.conf is not None
    async with stand_ins.serving() as stand_in, aiohttp.ClientSession() as session:
        if not is_live:
            names = [instance.name for instance in route.conf.instances]
            route = stand_ins.standing_in(route, stand_in, names, "up")
        async with server.serving(lambda: route, listener, Settings(), drain=1) as gateway:
            table = Table("Prompt", "Instance", "Probability", "ms", box=None, pad_edge=False)
            for column in table.columns[1:]:
                column.no_wrap = True
            rows = [await _ask(session, url, prompt) for prompt in PROMPTS]
            for prompt, row in zip(PROMPTS, rows, strict=True):
                table.add_row(prompt, *row)

            favourite = rows[-1][0].partition(" ")[0]
            await gateway.load(lambda: stand_ins.standing_in(route, stand_in, [favourite], "down"))
            table.add_row(
                f"Failover: the same, while {favourite} answers 503",
                *await _ask(session, url, PROMPTS[-1]),
            )
            await gateway.load(lambda: route)

            out.print(table)
            out.print("\nTry your own prompt:\n" if stay else "\nOn a terminal it keeps serving:\n")
            out.print(
                f"  curl -i {url}/v1/chat/completions -H 'Content-Type: application/json' \\\n"
                f"    -d {shlex.quote(json.dumps(_TRY))}\n",
                soft_wrap=True,
            )
            if stay:
                stopped = server.until_stopped()
                err.print(f"Serving on {url} until Ctrl-C.")
                await stopped


async def _ask(session: aiohttp.ClientSession, url: str, prompt: str) -> tuple[str, str, str]:
    """The instance that answered, its probability, and the time for the whole request."""
    body = {"model": "auto", "max_tokens": 32, "messages": [{"role": "user", "content": prompt}]}
    started = time.perf_counter()
    async with session.post(f"{url}/v1/chat/completions", json=body) as response:
        await response.read()
    ms = f"{(time.perf_counter() - started) * 1000:.0f}"
    if response.status in (401, 403):
        raise Failure("Blablador refuses the key. Correct BLABLADOR_API_KEY, or unset it.")
    headers = response.headers
    picked = headers.get(PICKED_HEADER, "none")
    pairs = (pair.rpartition(":") for pair in headers.get(PROBABILITIES_HEADER, "").split(","))
    probability = next((f"{float(p):.2f}" for name, _, p in pairs if name == picked), "-")
    notes = [headers.get(REASON_HEADER, "ranked"), f"HTTP {response.status}"]
    odd = ", ".join(note for note in notes if note not in ("ranked", "HTTP 200"))
    return unquote(picked) + (f" ({odd})" if odd else ""), probability, ms

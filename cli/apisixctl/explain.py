"""`apisixctl explain`: why a prompt goes where it does."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, BinaryIO

import click

from .console import Failure, output_option, print_json
from .evaluation.options import FILE, route_option, tier_option, variable_options, variant_option

if TYPE_CHECKING:
    from pathlib import Path

    from apisix_system_one.plan import Request

_PROTOCOLS = {
    "chat": "openai-chat",
    "responses": "openai-responses",
    "messages": "anthropic-messages",
}


def _latencies(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    pairs = [each.rpartition("=") for each in given]
    if not all(name and ms.isdecimal() and len(ms) < 10 for name, _, ms in pairs):
        raise click.BadParameter("write NAME=MS, such as large=2500")
    return {name: float(ms) for name, _, ms in pairs}


@click.command("explain")
@click.argument("file", type=FILE)
@click.argument("prompt", required=False)
@click.option("--body", type=click.File("rb"), metavar="FILE", help="A whole request's JSON.")
@click.option(
    "--protocol", type=click.Choice(list(_PROTOCOLS)), help="The body's; by default, by its fields."
)
@route_option
@tier_option
@variable_options
@variant_option
@click.option("--consumer", default="", metavar="NAME", help="The caller; draws depend on it.")
@click.option(
    "--latency",
    "latencies",
    multiple=True,
    callback=_latencies,
    metavar="NAME=MS",
    help="Suppose this recent time to first token. May be repeated.",
)
@click.option(
    "--for",
    "gateway",
    type=click.Choice(["apisix", "builtin", "envoy"]),
    default="apisix",
    show_default=True,
    help="The gateway. Only APISIX converts Anthropic messages for other instances.",
)
@output_option
def command(
    file: Path,
    prompt: str | None,
    body: BinaryIO | None,
    protocol: str | None,
    route_id: str | None,
    tier: str | None,
    variables: dict[str, str],
    variant: str | None,
    consumer: str,
    latencies: dict[str, float],
    gateway: str,
    output: str,
) -> None:
    """Show where FILE's route sends PROMPT, and why.

    PROMPT is text or a whole request's JSON; - reads it from stdin. The ranker is asked, and no
    LLM is called. With no PROMPT, it lists the kinds of request that each description claims.

    \b
    Example:
      apisixctl explain route.yaml
      apisixctl explain route.yaml "Why does my loop never end?"
      apisixctl explain route.yaml "Summarise this" -H "X-Data-Class: secret"
      apisixctl explain route.yaml --body request.json --tier paid -o json
    """
    if prompt is not None and body is not None:
        raise click.UsageError("give either PROMPT or --body, not both")

    import asyncio
    import os
    from dataclasses import asdict

    from apisix_system_one.route.files import load_route

    from .evaluation import explanation, meaning, offline

    route = load_route(file, route_id)
    assert route.conf is not None
    conf = offline.router_conf(route, gateway)
    policy = offline.one_policy(conf, variant)
    if prompt is None and body is None:
        described = asyncio.run(meaning.describe(policy))
        return print_json(asdict(described)) if output == "json" else meaning.show(described)
    for name in latencies:
        offline.check_name("--latency", name, (each.name for each in conf.instances))

    limit = route.conf.max_req_body_size
    stream = sys.stdin.buffer if prompt == "-" else body
    data = stream.read(limit + 1) if stream else os.fsencode(prompt or "")
    if len(data) > limit:
        raise Failure(f"the request is over max_req_body_size, {limit} bytes")
    request = _request(data, is_body=body is not None)
    request.tier, request.consumer = offline.tier_of(conf, tier, variables), consumer
    request.variables = variables
    if protocol is not None:
        request.protocol = _PROTOCOLS[protocol]

    found = asyncio.run(explanation.explain(conf, request, variant, latencies))
    if output == "json":
        print_json(asdict(found))
    else:
        explanation.show(found, conf)


def _request(data: bytes, *, is_body: bool) -> Request:
    import orjson

    from apisix_system_one.plan import Request

    from .evaluation.offline import chat_request

    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure(f"the {'body' if is_body else 'prompt'} is not UTF-8") from None
    try:
        fields = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if is_body:
            raise Failure(f"--body: line {error.lineno} is not JSON: {error.msg}") from None
        fields = None
    if isinstance(fields, dict) and (is_body or "messages" in fields or "input" in fields):
        kind = "messages" if "system" in fields else "chat"
        return Request(text.encode(), _PROTOCOLS[kind if "messages" in fields else "responses"])
    if is_body:
        raise Failure("--body: a request is a JSON object")
    return chat_request(text)

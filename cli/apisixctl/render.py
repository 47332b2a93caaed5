"""The commands that only read files: `validate`, `render` and `schema`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from apisix_system_one.runtime.settings import HostPort

from .console import Failure, output_option, print_json, say
from .inputs import Inputs, input_options
from .masking import MASK, masked, masked_fields, show_secrets_option

if TYPE_CHECKING:
    from apisix_system_one.route.files import RouteObject

_PORT = click.IntRange(0, 65535)
_ENVOY_FLAGS = ("route_id", "host", "port", "ext_proc", "admin_port")


@click.command("validate")
@input_options
@output_option
def validate(inputs: Inputs, output: str) -> None:
    """Check route files, with no server.

    FILES are files, folders, or - for stdin. Other plugins' options are left for `apply`, which
    has APISIX check them before it writes.

    \b
    Example:
      apisixctl validate route.yaml
    """
    from apisix_system_one.route.files import RouteFileError

    try:
        objects = inputs.load()
    except RouteFileError as error:
        if output == "json":
            print_json({"valid": False, "errors": str(error).split("\n")})
        raise
    objects = list(map(_with_language_warning, objects))
    if output == "json":
        found = [{"kind": each.kind, "id": each.id, "warnings": each.warnings} for each in objects]
        print_json({"valid": True, "objects": found})
    else:
        click.echo("".join(f"{each} valid\n" for each in objects), nl=False)


def _with_language_warning(route: RouteObject) -> RouteObject:
    from apisix_system_one.rankers.embeddings.language import SUGGESTION, needs_multilingual

    if route.conf is None:
        return route
    embeddings, instances = route.conf.system_one_opts.embeddings, route.conf.instances
    descriptions = [each.description for each in instances]
    examples = [text for each in instances for text in each.examples or ()]
    # Apart, since many English examples would outnumber descriptions in another language.
    if not any(needs_multilingual(embeddings, texts) for texts in (descriptions, examples)):
        return route
    warning = f"{route.where}: some descriptions or examples are not English. {SUGGESTION}"
    say(f"warning: {warning}")
    return replace(route, warnings=(*route.warnings, warning))


@click.command("render")
@input_options
@click.option(
    "--for",
    "target",
    type=click.Choice(["apisix", "standalone", "adc", "ingress", "envoy"]),
    default="apisix",
    show_default=True,
    help="The objects for the Admin API, an apisix.yaml, ADC's file, the ingress controller's"
    " ApisixRoute, or Envoy's bootstrap.",
)
@click.option(
    "-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml", show_default=True
)
@show_secrets_option
@click.option("--route", "route_id", metavar="ID", help="Envoy: which of the routes.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Envoy: where it listens.")
@click.option("--port", type=_PORT, default=9080, show_default=True, help="Envoy: its port.")
@click.option(
    "--ext-proc",
    type=HostPort(),
    default="127.0.0.1:9002",
    show_default=True,
    help="Envoy: where `system-one-runner ext-proc` listens.",
)
@click.option(
    "--admin-port", type=_PORT, default=0, help="Envoy: its admin port, on loopback. 0 picks one."
)
def render(
    inputs: Inputs, target: str, output: str, show_secrets: bool, route_id: str | None, **envoy: Any
) -> None:
    """Print route files as a gateway will get them.

    \b
    Example:
      apisixctl render route.yaml
      apisixctl render route.yaml --for standalone --show-secrets > apisix.yaml
      apisixctl render route.yaml --for ingress | kubectl apply -f -
      apisixctl render route.yaml --for envoy --show-secrets > envoy.yaml
    """
    from apisix_system_one.route.files import choose_route

    from .documents import as_standalone, as_yaml, by_kind

    context = click.get_current_context()
    sources = {context.get_parameter_source(name) for name in _ENVOY_FLAGS}
    if target != "envoy" and click.core.ParameterSource.COMMANDLINE in sources:
        raise click.UsageError(
            "--route, --host, --port, --ext-proc and --admin-port need --for envoy"
        )

    if target in ("adc", "ingress"):
        _export(inputs, target, output, show_secrets)
        return
    objects = inputs.load()
    document: Any
    if target == "envoy":
        from apisix_system_one.gateways.envoy.bootstrap import bootstrap
        from apisix_system_one.gateways.shared.support import check_alone
        from apisix_system_one.gateways.shared.upstream import Unsupported

        route = choose_route(objects, route_id, ", ".join(inputs.paths))
        try:
            check_alone(route, objects, chosen=route_id is not None, gateway="Envoy")
        except Unsupported as error:
            raise Failure(str(error)) from None
        document = bootstrap(route, show_secrets=show_secrets, **envoy)
    else:
        document = by_kind((o.kind, o.value if show_secrets else masked(o.value)) for o in objects)
    if output == "json":
        print_json(document)
    else:
        click.echo((as_standalone if target == "standalone" else as_yaml)(document), nl=False)
    if target != "apisix" and not show_secrets and MASK in str(document):
        say("warning: secrets are masked; add --show-secrets for a file that works")


def _export(inputs: Inputs, target: str, output: str, show_secrets: bool) -> None:
    """Such a file is meant to be committed, so a key stays a variable."""
    from apisix_system_one.route.base import Problem

    from . import exports
    from .documents import as_manifests, as_yaml

    objects = inputs.load(keep_secrets=not show_secrets)
    if not show_secrets:
        objects = [
            replace(each, value=masked(exports.without_defaults(each.value))) for each in objects
        ]
    document: Any
    if target == "adc":
        document, notes = exports.for_adc(objects)
        text = as_yaml(document)
    else:
        items, notes = exports.for_ingress(objects)
        document, text = {"apiVersion": "v1", "kind": "List", "items": items}, as_manifests(items)
    if output == "json":
        print_json(document)
    else:
        click.echo(text, nl=False)
    for note in notes:
        say(f"note: {note}")
    if not show_secrets and MASK in text:
        for each in objects:
            for path in masked_fields(each.value):
                say(f"warning: {each}: {Problem(path, 'is masked')}")
        say("warning: a masked file does not work; write ${{VAR}} there, or add --show-secrets")


@click.command("schema")
def schema() -> None:
    """Print the JSON Schema of a route file, for editors.

    \b
    Example:
      apisixctl schema > route.schema.json
      # yaml-language-server: $schema=route.schema.json   (as the route file's first line)
    """
    from apisix_system_one.route.schema import file_schema

    print_json(file_schema())

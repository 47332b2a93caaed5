"""The flags that the Admin API's commands share."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from collections.abc import Callable

_FILE = click.Path(exists=True, dir_okay=False)


@dataclass(frozen=True)
class Connection:
    server: str
    token: str | None = field(repr=False)
    ca_cert_file: str | None
    tls_client_cert_file: str | None
    tls_client_key_file: str | None
    tls_skip_verify: bool
    timeout: float


_OPTIONS = [
    click.option(
        "--server",
        envvar=["APISIXCTL_SERVER", "ADC_SERVER"],
        default="http://127.0.0.1:9180",
        metavar="URL",
        show_default=True,
        show_envvar=True,
        help="The Admin API.",
    ),
    click.option(
        "--token", envvar=["APISIXCTL_TOKEN", "ADC_TOKEN"], show_envvar=True, help="Its admin key."
    ),
    click.option("--ca-cert-file", type=_FILE, help="The CA of the server's certificate."),
    click.option("--tls-client-cert-file", type=_FILE, help="A client certificate."),
    click.option("--tls-client-key-file", type=_FILE, help="Its key."),
    click.option("--tls-skip-verify", is_flag=True, help="Accept any certificate."),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 3600, min_open=True),
        default=10,
        show_default=True,
        metavar="SECONDS",
        help="For each call.",
    ),
]


def connection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command these flags, and pass their values to it as `connection`."""

    @functools.wraps(command)
    def with_connection(**options: Any) -> None:
        connection = Connection(*(options.pop(each.name) for each in fields(Connection)))
        if connection.tls_client_key_file and not connection.tls_client_cert_file:
            raise click.UsageError("--tls-client-key-file needs --tls-client-cert-file")
        command(connection=connection, **options)

    return functools.reduce(lambda f, option: option(f), reversed(_OPTIONS), with_connection)


def _labels(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in (pair for text in texts for pair in text.split(",")):
        name, _equals, value = (part.strip() for part in pair.partition("="))
        if not (name and value) or name.endswith("!") or value.startswith("="):
            raise click.BadParameter("takes NAME=VALUE, or several with commas between")
        if labels.setdefault(name, value) != value:
            raise click.BadParameter(f"gives {name} two values, which no object can have")
    return labels


selector_option = click.option(
    "-l",
    "--selector",
    multiple=True,
    metavar="NAME=VALUE,...",
    callback=_labels,
    help="The labels that an object must have to be listed or pruned.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would happen, and stop.")
force_option = click.option(
    "--force", is_flag=True, help="Also for objects that lack the label managed-by=apisixctl."
)

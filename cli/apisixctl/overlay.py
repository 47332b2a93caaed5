"""`apisixctl overlay`: put the Lua overlay where an APISIX can load it."""

from __future__ import annotations

import re
from pathlib import Path

import click

from apisix_system_one.gateways.apisix import overlay

from .console import Failure, say

_BOTH_HOOKS = "system_one.hooks"
_BOTH = """\
-- Written by `apisixctl overlay --keep-hook`, since APISIX takes only one lua_module_hook.
require("{kept}")
require("{ours}")
"""


@click.command("overlay")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--socket", default=overlay.DEFAULT_SOCKET, show_default=True, help="The runner's socket."
)
@click.option("--keep-hook", metavar="MODULE", help="The lua_module_hook that you have now.")
@click.option("--keep-path", metavar="PATH", help="The extra_lua_path that you have now.")
def command(folder: Path, socket: str, keep_hook: str | None, keep_path: str | None) -> None:
    """Write the Lua overlay to FOLDER, and print its config.yaml lines.

    Merge the lines into APISIX's config.yaml, and reload APISIX. To upgrade, run it again.

    \b
    Example:
      apisixctl overlay /opt/system-one
      apisixctl overlay /opt/system-one --keep-hook my.hook --keep-path '/opt/mine/?.lua'
    """
    from .documents import as_yaml

    folder = folder.absolute()
    if re.search(r'[;?"\\\n]', str(folder)):
        raise Failure(f'{folder}: a Lua path cannot hold ; ? " or \\')
    if keep_hook is not None and not re.fullmatch(r"[\w.-]+", keep_hook, re.ASCII):
        raise Failure("--keep-hook takes a Lua module's name, such as my.hook")
    if keep_hook in (overlay.HOOK, _BOTH_HOOKS):
        raise Failure(
            f"--keep-hook {keep_hook}: that is the overlay's; name the hook you had before"
        )

    source = overlay.folder()
    files = {file.relative_to(source): file.read_bytes() for file in source.rglob("*.lua")}
    both = Path(_BOTH_HOOKS.replace(".", "/") + ".lua")
    if keep_hook:
        files[both] = _BOTH.format(kept=keep_hook, ours=overlay.HOOK).encode()
    try:
        for name, content in files.items():
            _write(folder / name, content)
    except OSError as error:
        raise Failure(f"cannot write {error.filename}: {error.strerror}") from None

    hook = _BOTH_HOOKS if (folder / both).exists() else overlay.HOOK
    config = overlay.apisix_config(
        str(folder), str(Path(socket.removeprefix("unix:")).absolute()), hook
    )
    if keep_path:
        config["apisix"]["extra_lua_path"] += f";{keep_path.strip(';')}"
    say(f"Wrote {len(files)} files to {folder}. Merge this into config.yaml, and reload APISIX:")
    click.echo(as_yaml(config), nl=False)


def _write(file: Path, content: bytes) -> None:
    """Readable whatever the umask, since APISIX's workers run as another user."""
    for parent in reversed(file.parents):
        if not parent.exists():
            parent.mkdir()
            parent.chmod(0o755)
    file.write_bytes(content)
    file.chmod(0o644)

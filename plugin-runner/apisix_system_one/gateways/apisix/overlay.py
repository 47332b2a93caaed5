"""Where the Lua overlay is, and what APISIX's config.yaml needs to load it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

HOOK = "system_one.hook"
DEFAULT_SOCKET = "/run/system-one/runner.sock"


def folder() -> Path:
    """In the package for a wheel; in the checkout for an editable install."""
    package = Path(__file__).parents[2]
    packaged = package / "lua-overlay"
    return packaged if packaged.is_dir() else package.parents[1] / "lua-overlay"


def apisix_config(overlay: str, socket: str, hook: str = HOOK) -> dict[str, Any]:
    """Both paths are as APISIX sees them."""
    return {
        "apisix": {"extra_lua_path": f"{overlay}/?.lua", "lua_module_hook": hook},
        "plugin_attr": {"system_one": {"socket": socket}},
    }

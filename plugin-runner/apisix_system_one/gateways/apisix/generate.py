"""The files that are made from the route's model. `make generate` writes them."""

from __future__ import annotations

import json
from pathlib import Path

from ...route.schema import file_schema, overlay_schema
from ..shared.upstream import FORWARDED_HEADERS


def generated_files() -> dict[str, str]:
    """By their paths in the repository."""
    for_lua = overlay_schema() | {"forward_headers": FORWARDED_HEADERS}
    return {
        "lua-overlay/system_one/generated.lua": (
            "-- Written by `make generate` from the route's Python model. Do not edit.\n"
            f'return require("cjson").decode([==[\n{json.dumps(for_lua, indent=1)}\n]==])\n'
        ),
        "schema/route.schema.json": json.dumps(file_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        Path(path).write_text(text, encoding="utf-8")

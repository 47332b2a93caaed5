"""Cases that both the Python and the Lua side must meet."""

import json
from pathlib import Path

import pytest

WALK = json.loads((Path(__file__).parent / "walk.json").read_text())
BAD_ROUTES = json.loads((Path(__file__).parent / "bad_routes.json").read_text())
BAD_QUALITY = json.loads((Path(__file__).parent / "bad_quality.json").read_text())
BAD_ROUTES["consistency"] += BAD_QUALITY["consistency"]


def merged(base, changes):
    """At every depth. A None removes the key."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            value = merged(base[key], value)
        result[key] = value
    return {key: value for key, value in result.items() if value is not None}


def bad_routes(*sections):
    """Parameters `block` and `names`."""
    good, found = BAD_ROUTES["block"], []
    for case in (case for section in sections for case in BAD_ROUTES[section]):
        changes = {key: value for key, value in case.items() if key not in ("title", "names")}
        each = [*changes.get("instances", []), {}, {}]
        changes["instances"] = list(map(merged, good["instances"], each))
        found.append(pytest.param(merged(good, changes), case["names"], id=case["title"]))
    return pytest.mark.parametrize(("block", "names"), found)

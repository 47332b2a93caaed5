"""The files that are made from the route's model and the gateways' tables.

`make generate` writes them.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import plan
from ...conversation import shapes
from ...network import retry_after
from ...policy import unread
from ...policy.pinning import UNKNOWN_MODEL
from ...rankers.table import KINDS
from ...route.schema import child, file_schema, overlay_schema, plugin_schema
from ..shared import errors, limits, parameters, paths, sealed, upstream, verdict

if TYPE_CHECKING:
    from types import ModuleType


def generated_files() -> dict[str, str]:
    """By their paths in the repository."""
    for_lua = json.dumps(overlay_schema() | _tables(), indent=1)
    return {
        "lua-overlay/system_one/generated.lua": (
            "-- Written by `make generate` from the route's Python model. Do not edit.\n"
            f'return require("cjson").decode([==[\n{for_lua}\n]==])\n'
        ),
        "schema/route.schema.json": json.dumps(file_schema(), indent=1) + "\n",
    }


def _tables() -> dict[str, Any]:
    statuses = child(plugin_schema(), "fallback_http_statuses")  # APISIX 3.18 lacks the field
    rows = errors.APISIX_ERRORS | {  # and the refusals of a plan that is made without the runner
        "model_not_found": errors.Error(404, "model_not_found"),
        "no_allowed_instance": errors.Error(403, "no_allowed_instance"),
    }
    return {
        "plugin": {
            "type": "object",
            "properties": {
                "fallback_http_statuses": {
                    key: value
                    for key, value in statuses.items()
                    if key not in ("default", "description")
                }
            },
        },
        "secrets": [path for kind in KINDS for path in kind.secrets],
        "forward_headers": upstream.FORWARDED_HEADERS,
        "headers": {
            "picked": plan.PICKED_HEADER,
            "reason": plan.REASON_HEADER,
            "rules": plan.RULES_HEADER,
        },
        **_constants(plan, "SESSION_HEADERS MAX_SESSION_CHARS MAX_STATE_IDS"),
        "max_rest_seconds": retry_after.MAX_SECONDS,
        "client_left": errors.CLIENT_LEFT,
        "errors": {kind: row._asdict() for kind, row in rows.items()},
        "unknown_model": UNKNOWN_MODEL.body["error"]["message"],
        "unread": unread.TABLES | {"refusal": unread.MAY_COST_TOO_MUCH.body["error"]["message"]},
        "limits": _constants(limits, "MAX_DEPTH MAX_VALUES TOO_DEEP TOO_MANY"),
        "parameters": _constants(shapes, "ALLOWANCES")
        | _constants(parameters, "MIN_THINKING_BUDGET THINKING_SHARE"),
        "paths": {
            "ends": upstream.PATH_ENDS,
            "endpoints": [_endpoint(each) for each in paths.ENDPOINTS],
            "stored_query": paths.STORED_QUERY,
        },
        "sealed": {"fields": shapes.SEALED, "lists": shapes.SEALED_LISTS}
        | {"signed": [*shapes.SIGNED.items()]}
        | _constants(shapes, "UNSIGNED CALL_STAND_INS")
        | _constants(sealed, "HISTORIES SUBSTANCE NEEDS_ID"),
        "verdict": _constants(verdict, " ".join(filter(str.isupper, vars(verdict)))),
    }


def _constants(module: ModuleType, names: str) -> dict[str, Any]:
    return {name.lower(): getattr(module, name) for name in names.split()}


def _endpoint(endpoint: paths.Endpoint) -> dict[str, Any]:
    row = {"kind": endpoint.kind, "methods": endpoint.methods, "tail": endpoint.tail}
    if "{id}" not in endpoint.end:
        return row | {"suffix": endpoint.end}
    id_pattern = "(.+)" if endpoint.kind == paths.MODELS else f"({paths.RESPONSE_ID})"
    return row | {"pattern": id_pattern.join(map(re.escape, endpoint.end.split("{id}"))) + r"\z"}


if __name__ == "__main__":
    for path, text in generated_files().items():
        Path(path).write_text(text, encoding="utf-8")

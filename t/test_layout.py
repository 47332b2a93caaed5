"""Which package may import which, and that every released import path still works."""

import ast
import importlib
import importlib.util
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

from apisix_system_one.moved import MOVED

PACKAGE = "apisix_system_one"
SOURCE = Path(__file__).parents[1] / "plugin-runner"
RELEASED = json.loads((Path(__file__).parent / "released/names.json").read_text())

# A part may import only the parts in the rows above its own.
LAYERS = [
    ["plan", "moved", "network", "rankers.table"],
    ["route"],
    ["conversation"],
    ["rankers"],
    ["policy"],
    ["decision"],
    ["runtime"],
    ["decider"],
    ["router"],
    ["gateways.shared"],
    ["gateways.apisix", "gateways.builtin", "gateways.envoy"],
    ["main", "__init__", "gateways"],
]
HEIGHT = {part: height for height, row in enumerate(LAYERS) for part in row}


def part_of(module):
    inner = module.removeprefix(f"{PACKAGE}.").split(".")
    return ".".join(inner[:2]) if ".".join(inner[:2]) in HEIGHT else inner[0]


def imports(path):
    """Also those that are only for the type checker, or inside a function."""
    package = ".".join(path.relative_to(SOURCE).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_lead_only_to_lower_layers():
    wrong = []
    for path in (SOURCE / PACKAGE).rglob("*.py"):
        own = part_of(".".join(path.relative_to(SOURCE).with_suffix("").parts))
        for name in imports(path):
            other = part_of(name) if name.startswith(PACKAGE) else own
            if name.startswith("apisixctl") or (other != own and HEIGHT[other] >= HEIGHT[own]):
                wrong.append(f"{path.relative_to(SOURCE)} imports {name}")
    assert wrong == []


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_an_old_path_gives_the_same_module(old, new):
    module = importlib.import_module(f"{PACKAGE}.{old}")
    assert module is importlib.import_module(f"{PACKAGE}.{new}")


def test_every_released_function_and_class_can_be_imported():
    needs_apache = f"{PACKAGE}.gateways.apisix.apache"
    missing = [
        f"{module}.{name}"
        for module, names in RELEASED.items()
        if module != needs_apache
        for found in [importlib.import_module(module)]
        for name in names.split()
        if not hasattr(found, name)
    ]
    assert missing == []


# These took the hand-written client's private connections, so only that client could call them.
INSIDES = re.compile(
    r".*http_client:(Client\.keep|Response(\.(on_\w+|more|received|closed))?)",
)


def parameters_of(function):
    names = getattr(function, "__match_args__", ()) or inspect.signature(function).parameters
    return [name for name in names if not name.startswith("_")]


def test_released_methods_stay_and_new_parameters_come_last():
    signatures = json.loads((Path(__file__).parent / "released/signatures.json").read_text())
    changed = []
    for name, parameters in signatures.items():
        if INSIDES.fullmatch(name):
            continue
        found, wanted = pkgutil.resolve_name(name), parameters.split()
        if wanted and parameters_of(found)[: len(wanted)] != wanted:
            changed.append(name)
    assert changed == []


def test_an_old_path_runs_as_a_script(tmp_path):
    for folder in ("schema", "lua-overlay/system_one"):
        (tmp_path / folder).mkdir(parents=True)
    subprocess.run([sys.executable, "-m", f"{PACKAGE}.generate"], cwd=tmp_path, check=True)
    assert (tmp_path / "schema/route.schema.json").stat().st_size

"""The wheel, built from the image's build context, works outside the checkout."""

import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from hatchling.builders.wheel import WheelBuilder

from t.examples.context import ROOT, copy_build_context


def unpacked_wheel(source, folder):
    [wheel] = WheelBuilder(str(source)).build(directory=str(folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


def files(folder):
    found = (each for each in folder.rglob("*") if each.is_file() and each.suffix != ".pyc")
    return {str(file.relative_to(folder)): file.read_bytes() for file in found}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    return unpacked_wheel(copy_build_context(folder / "src"), folder)


def run(site, code, *arguments, cwd):
    code = f"import apisixctl; assert apisixctl.__file__.startswith({str(site)!r})\n{code}"
    env = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=cwd, env=env, check=True)


def test_the_commands_the_overlay_and_the_templates(site, tmp_path):
    def command(package, *arguments):
        run(site, f"from {package}.main import main; main()", *arguments, cwd=tmp_path)

    command("apisix_system_one", "--version")
    command("apisixctl", "init", "ollama")
    command("apisixctl", "validate", "route.yaml")
    command("apisixctl", "validate", site / "apisixctl/examples/demo/route.yaml")
    command("apisixctl", "overlay", "lua")
    assert files(tmp_path / "lua") == files(ROOT / "lua-overlay") != {}


@pytest.mark.parametrize("package", ["plugin-runner/apisix_system_one", "cli/apisixctl"])
def test_every_file_of_a_package_is_there_its_data_too(site, package):
    assert files(ROOT / package).keys() - files(site / package.partition("/")[2]).keys() == set()


def test_a_clone_builds_the_same_wheel(site, tmp_path):
    assert files(unpacked_wheel(ROOT, tmp_path)).keys() == files(site).keys()


def test_up_builds_the_same_wheel_from_the_installed_one(site, tmp_path):
    code = """
from pathlib import Path
from apisixctl.control.containers import source_tree
for name, content in source_tree().items():
    Path("src", name).parent.mkdir(parents=True, exist_ok=True)
    Path("src", name).write_bytes(content)
"""
    run(site, code, cwd=tmp_path)
    assert files(unpacked_wheel(tmp_path / "src", tmp_path)) == files(site)


def imported_names():
    for file in (*ROOT.glob("plugin-runner/**/*.py"), *ROOT.glob("cli/**/*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_dependencies_are_those_that_the_code_imports():
    def plain(name):
        return re.sub(r"[._]", "-", re.match(r"[\w.-]+", name)[0]).lower()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    declared = {plain(name) for each in (project["dependencies"], *extras) for name in each}
    ours = {"apisixctl", "apisix_system_one", "apisix"}  # the last is Apache's runner, our host
    providers = packages_distributions()
    used = {
        name: set(map(plain, providers.get(name, [name])))
        for name in set(imported_names()) - sys.stdlib_module_names - ours
    }
    assert [name for name, found in used.items() if not found & declared] == []
    assert declared - set().union(*used.values()) == set()

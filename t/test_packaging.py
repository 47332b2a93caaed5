"""The wheel, built from the image's build context, works outside the checkout."""

import os
import subprocess
import sys
import zipfile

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

"""The wheel works outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_the_commands_the_overlay_and_the_templates(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)

    def run(package, *arguments):
        code = f"import {package}.main as m; assert m.__file__.startswith({str(site)!r}); m.main()"
        env = os.environ | {"PYTHONPATH": str(site)}
        subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, env=env, check=True)

    run("apisix_system_one", "--version")
    run("apisixctl", "init", "ollama")
    run("apisixctl", "validate", "route.yaml")
    run("apisixctl", "validate", site / "apisixctl/examples/demo/route.yaml")
    run("apisixctl", "overlay", "lua")

    def files(folder):
        return {file.relative_to(folder): file.read_text() for file in folder.rglob("*.lua")}

    assert files(tmp_path / "lua") == files(ROOT / "lua-overlay") != {}
    for each in ROOT.glob("plugin-runner/**/*.lua"):
        assert (site / each.relative_to(ROOT / "plugin-runner")).exists()

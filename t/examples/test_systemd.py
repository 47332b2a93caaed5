"""The runner's unit."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from apisix_system_one.gateways.apisix.overlay import DEFAULT_SOCKET
from apisix_system_one.main import main as runner
from t.processes import script

UNIT = Path(__file__).parents[2] / "deploy/systemd/system-one-runner.service"
PROGRAM, *FLAGS = shlex.split(UNIT.read_text().partition("ExecStart=")[2].splitlines()[0])


def test_it_listens_where_the_overlay_calls():
    assert runner.make_context("runner", list(FLAGS)).params["listen"] == DEFAULT_SOCKET


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not on PATH")
def test_systemd_has_no_objection(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace(PROGRAM, script("system-one-runner")))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, UNIT.name in done.stderr) == (0, False), done.stderr

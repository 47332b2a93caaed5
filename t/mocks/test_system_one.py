"""The scripted System One server against an independent reading of the contract."""

import subprocess

import pytest

from t.processes import script


@pytest.mark.parametrize("key", [None, "a-key"])
def test_the_mock_meets_every_must_of_jevcompat(system_one, key):
    system_one.key = key
    command = [script("jevcompat"), "test", system_one.url, *(["--key", key] if key else [])]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    assert system_one.calls > 20

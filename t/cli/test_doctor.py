"""doctor names each failure's cause and its fix."""

import json
import re

import pytest

from apisix_system_one.gateways.apisix import overlay
from apisixctl.control.diagnosis import TESTED_VERSIONS
from t.behaviour import routes
from t.cli.conftest import Server

NO_RUNNER = ["--socket", "none.sock"]


@pytest.fixture
def file(write, system_one, llms):
    block = routes.block(system_one, [routes.instance(llms[name]) for name in ("a", "fb")])
    return write("r.json", {"ai-proxy-multi": block})


def findings(server, *arguments):
    done = server.ctl("doctor", *arguments, "-o", "json")
    assert "key-of-" not in done.output
    checks = json.loads(done.stdout)["checks"]
    assert all(each["fix"] for each in checks if each["status"] == "failed")
    assert done.exit_code == any(each["status"] == "failed" for each in checks)
    return {each["check"]: each for each in checks}


def failures(found):
    return {name: each["detail"] for name, each in found.items() if each["status"] == "failed"}


def test_a_healthy_stack_and_then_a_dead_runner(real_node, file):
    server, runner = Server(real_node.admin_url), real_node.runner.start()
    server.ctl("apply", file)
    flags = ["--control", real_node.control_url, "--socket", runner.socket]
    found = findings(server, *flags)
    assert list(found) == [
        *("Admin API", "APISIX version", "overlay", "runner's socket", "runner"),
        "routes/r authentication",
        *("routes/r ranker System One", "routes/r instance a", "routes/r instance fb"),
    ]
    assert found.pop("routes/r authentication")["status"] == "warning"
    assert {each["status"] for each in found.values()} == {"ok"}

    runner.process.kill()
    found = findings(server, *flags)
    assert failures(found).keys() == {"runner", "runner's socket"}
    assert f"system-one-runner --listen {runner.socket}" in found["runner"]["fix"]


def test_each_broken_link_is_named(mock_server, mock_admin, file, tmp_path, system_one, llms):
    mock_admin.version, system_one.key, llms["a"].status = "3.9.1", "another", 404
    llms["fb"].stop()
    found = failures(findings(mock_server, file, "--socket", tmp_path / "none.sock"))
    expected = ["too old", "does not know system_one", "no such file", "403", "404", "cannot reach"]
    assert len(found) == len(expected)
    assert all(cause in detail for cause, detail in zip(expected, found.values(), strict=True))


def test_without_the_admin_api_the_rest_is_still_checked(mock_server, mock_admin, file, tmp_path):
    mock_admin.stop()
    found = findings(mock_server, file, "--socket", tmp_path / "none.sock")
    assert "Connection refused" in failures(found)["Admin API"]
    assert (found["overlay"]["status"], found["routes/r instance a"]["status"]) == ("skipped", "ok")


def test_doctor_and_the_overlay_name_the_same_tested_versions():
    seams = (overlay.folder() / "system_one/seams.lua").read_text()
    in_lua = re.search(r"TESTED_VERSIONS = \{(.*)\}", seams)[1]
    assert tuple(json.loads(f"[{in_lua}]")) == TESTED_VERSIONS


def test_an_untested_version_is_a_warning(mock_server, mock_admin, file):
    assert findings(mock_server, file, *NO_RUNNER)["APISIX version"]["status"] == "ok"
    mock_admin.version = "3.99.0"
    found = findings(mock_server, file, *NO_RUNNER)["APISIX version"]
    assert (found["status"], "3.99.0 is untested" in found["detail"]) == ("warning", True)


@pytest.mark.parametrize("status", [400, 422])
def test_a_refusal_that_every_prompt_gets_is_named(mock_server, file, system_one, status):
    system_one.status = status
    found = findings(mock_server, file, *NO_RUNNER)["routes/r ranker System One"]
    assert (found["status"], str(status) in found["detail"]) == ("failed", True)
    assert "Every prompt" in found["fix"]


def test_open_doors_overlaps_and_routes_without_authentication(mock_server, file):
    mock_server.ctl("apply", file)
    mock_server.call("PUT", "routes/guarded", {"uri": "/v1/*", "plugins": {"key-auth": {}}})
    mock_server.call("PUT", "routes/exact", {"uri": "/v1/messages", "priority": 1, "plugins": {}})
    for files in ([], [file]):
        found = findings(mock_server, *files, *NO_RUNNER)
        about_access = {n: f["status"] for n, f in found.items() if "overlap" in n or "auth" in n}
        assert about_access == {
            "routes/r authentication": "warning",
            "routes/r overlap with routes/guarded": "failed",
            "routes/r overlap with routes/exact": "warning",
        }

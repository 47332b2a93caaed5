"""The files that are shipped for operators."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest
import yaml

from apisix_system_one.gateways.apisix import overlay
from apisix_system_one.main import main as runner
from apisix_system_one.plan import FAIL_OPEN, Reason
from apisix_system_one.runtime.metrics import Metrics
from t.cases import merged

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "deploy/monitoring"
WANTED = overlay.apisix_config("/opt/system-one", overlay.DEFAULT_SOCKET)
COMPOSE_FILES = [ROOT / "docker-compose.yml", *sorted(ROOT.glob("examples/*/docker-compose.yml"))]


def run(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on PATH")
    done = subprocess.run(command, stdout=PIPE, stderr=STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def dashboard_queries():
    panels = json.loads((MONITORING / "grafana.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def test_the_alerts_are_valid_and_fire():
    assert "rules found" in run("promtool", "check", "rules", MONITORING / "alerts.yaml")
    assert "SUCCESS" in run(
        "promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml")
    )


def test_the_dashboards_queries_are_valid(tmp_path):
    queries = [query.replace("$__rate_interval", "1m") for query in dashboard_queries()]
    rules = [{"record": f"r{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "r.yaml").write_text(yaml.safe_dump({"groups": [{"name": "g", "rules": rules}]}))
    assert "rules found" in run("promtool", "check", "rules", tmp_path / "r.yaml")


def test_they_use_the_metrics_that_exist_and_the_docs_list_them():
    declared = set(re.findall(r"# TYPE (\w+)", Metrics().render().decode()))
    declared = {name for name in declared if not name.endswith("_created")}
    text = " ".join(dashboard_queries()) + (MONITORING / "alerts.yaml").read_text()
    assert {n.removesuffix("_bucket") for n in re.findall(r"\bsystem_one_\w+", text)} == declared
    assert declared <= set(re.findall(r"\w+", (ROOT / "docs/operations.md").read_text()))


def test_they_know_every_reason_for_failing_open():
    """APISIX counts runner_unavailable itself, in a metric of its own."""
    for text in (" ".join(dashboard_queries()), (MONITORING / "alerts.yaml").read_text()):
        (listed,) = re.findall(r'reason=~"([\w|]+)"', text)
        assert set(listed.split("|")) == FAIL_OPEN - {Reason.RUNNER_UNAVAILABLE}


@pytest.mark.parametrize("path", ["deploy/apisix/config.yaml", "examples/blablador/config.yaml"])
def test_a_shipped_config_loads_the_overlay_as_apisixctl_says(path):
    config = yaml.safe_load((ROOT / path).read_text())
    assert merged(config, WANTED) == config


@pytest.mark.parametrize("file", COMPOSE_FILES, ids=lambda file: file.parent.name)
def test_a_compose_file_is_valid_on_loopback_and_mounts_what_exists(file):
    required = dict.fromkeys(re.findall(r"\$\{(\w+):\?", file.read_text()), "x")
    text = run("docker-compose", "-f", file, "config", env=os.environ | required)
    for service in yaml.safe_load(text)["services"].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        binds = [each["source"] for each in service.get("volumes", ()) if each["type"] == "bind"]
        assert all(Path(source).exists() for source in binds)


def test_the_helm_values_load_the_overlay_and_give_the_runner_its_own_flags():
    values = yaml.safe_load((ROOT / "deploy/helm/values.yaml").read_text())
    hook = values["apisix"]["luaModuleHook"]
    assert [hook["luaPath"], hook["hookPoint"]] == list(WANTED["apisix"].values())
    assert values["apisix"]["pluginAttrs"] == WANTED["plugin_attr"]
    assert runner.make_context("runner", values["extraInitContainers"][1]["args"]).params["workers"]

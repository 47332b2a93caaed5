import json

import pytest
import yaml
from click.testing import CliRunner

from apisixctl.main import main
from t.mocks.embeddings import MockEmbeddings


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def provider():
    with MockEmbeddings() as server:
        yield server


@pytest.fixture
def ctl():
    """Runs apisixctl, and checks its exit code."""

    def run(*arguments, code=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def ctl_json(ctl):
    return lambda *given, **how: json.loads(ctl(*given, "-o", "json", **how).stdout)


@pytest.fixture
def route(tmp_path, system_one):
    """Writes route.yaml, with instances a, b and the fallback f unless others are given."""

    def write(instances=None, **options):
        instances = instances or {"a": {}, "b": {}, "f": {}}
        if "embeddings" not in options:
            options = {"endpoint": system_one.endpoint, "model": "m"} | options
        block = {
            "balancer": {"algorithm": "system_one"},
            "system_one_opts": {"fallback": [*instances][-1]} | options,
            "instances": [
                {"name": name, "description": f"All about {name}.", "provider": "openai"} | fields
                for name, fields in instances.items()
            ],
        }
        path = tmp_path / "route.yaml"
        path.write_text(yaml.safe_dump({"ai-proxy-multi": block}, sort_keys=False))
        return path

    return write


@pytest.fixture
def jsonl(tmp_path):
    """Writes objects, or pairs of prompt and expected, as JSON Lines."""

    def write(rows, name="cases.jsonl"):
        rows = (r if isinstance(r, dict) else {"prompt": r[0], "expected": r[1]} for r in rows)
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write

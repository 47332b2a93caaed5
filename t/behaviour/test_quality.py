"""A route that was tuned on graded prompts, in a gateway."""

import json

import pytest
from click.testing import CliRunner

from apisixctl.main import main
from t.evaluation.grades import EASY, HARD, graded
from t.mocks.embeddings import MockEmbeddings

PRICES = {
    name: {"price": {"input": price, "output": price}}
    for name, price in {"a": 30, "b": 1, "c": 0, "fb": 0}.items()
}


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """Instance a is large and b is small. The others have no grades."""
    folder = tmp_path_factory.mktemp("tuned")
    route, cases, out = (folder / name for name in ("route.json", "graded.jsonl", "out.json"))
    rows = "\n".join(map(json.dumps, graded()))
    cases.write_text(rows.replace('"large"', '"a"').replace('"small"', '"b"'))
    with MockEmbeddings() as provider:
        block = {
            "balancer": {"algorithm": "system_one"},
            "system_one_opts": {"embeddings": provider.conf},
            "instances": [
                {"name": name, "description": name, "provider": "openai"} | PRICES[name]
                for name in "ab"
            ],
        }
        route.write_text(json.dumps({"ai-proxy-multi": block}))
        command = ["tune", route, cases, "--keep-quality", 0.99, "--out", out]
        assert CliRunner().invoke(main, list(map(str, command))).exit_code == 0
        yield json.loads(out.read_text())["ai-proxy-multi"]["system_one_opts"]


def test_picks_and_retries_follow_expected_quality_and_cost(serve, options, llms, system_one):
    client = serve(options, PRICES)
    assert [client.ask(text).instance for text in (EASY, HARD, EASY)] == ["b", "a", "b"]
    llms["a"].status = 500
    assert client.ask(HARD).instance == "b"
    llms["b"].status = 500
    assert client.ask(HARD).instance == "c"
    assert system_one.calls == 0

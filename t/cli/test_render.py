"""render, validate, and what every command has."""

import json
import re
import subprocess
import sys
from pathlib import Path

import click
import jsonschema
import pytest
import yaml

from apisix_system_one.gateways.apisix.generate import generated_files
from apisixctl.main import main
from apisixctl.masking import MASK, masked
from t.cli.run import apisixctl
from t.cli.samples import block, route
from t.processes import script

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "schema/route.schema.json").read_text())


def test_render_masks_unless_asked_and_reads_back_the_same(write):
    awkward = {"seed": "1e5", "when": "2024-02-01", "stop": ["no", "a\nb", "0o7"], "none": None}
    value = route()
    value["plugins"]["ai-proxy-multi"]["instances"][0]["options"] = awkward
    file = write("r.json", value)
    assert "MARK" not in apisixctl("render", file).output
    text = apisixctl("render", file, "--show-secrets", "--for", "standalone").stdout
    assert text.endswith("\n#END\n")
    again = apisixctl("render", "-", "--show-secrets", "-o", "json", input=text).stdout
    assert json.loads(again) == yaml.safe_load(text) == {"routes": [value]}


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ({"auth": {"query": {"code": "s"}}}, {"auth": {"query": {"code": MASK}}}),
        ({"auth": {"header": {"k": "$ENV://K"}}}, None),
        ({"auth": {"header": {"k": "$secret://vault/1/k"}}}, None),
        ({"limit-count": {"key": "remote_addr", "max_tokens": 5}}, None),
        ({"limit-count": {"redis_password": 1234}}, {"limit-count": {"redis_password": MASK}}),
        ({"headers": {"set": {"X-Any": "s"}}}, {"headers": {"set": {"X-Any": MASK}}}),
        ({"extra_headers": {"X-Any": "s"}}, {"extra_headers": {"X-Any": MASK}}),
        ({"forward-auth": {"request_headers": ["Authorization"]}}, None),
        ({"labels": {"auth": "oidc"}, "upstream": {"key": "remote_addr"}}, None),
        ({"groups": {"auth": {"description": "Logins.", "instances": ["a"]}}}, None),
        ({"req_headers": ["Key: s"]}, {"req_headers": [MASK]}),
        (
            {"endpoint": "https://u:s@h/p?api-version=1&key=s"},
            {"endpoint": f"https://{MASK}@h/p?api-version=1&key={MASK}"},
        ),
    ],
)
def test_what_is_a_secret(value, shown):
    assert masked(value) == (shown or value)


def test_a_reference_inside_a_value_is_warned_about(write):
    auth = {"header": {"Authorization": "Bearer $ENV://KEY"}}
    done = apisixctl("validate", write("r.json", {"ai-proxy-multi": block(auth=auth)}))
    assert (done.exit_code, done.stdout) == (0, "routes/r valid\n")
    assert "auth.header.Authorization: APISIX resolves $ENV://" in done.stderr


def test_validate_gives_every_fault_and_json_too(write):
    one, two = write("a.yaml", "routes: 3"), write("b.yaml", "ai-proxy-mutli: {}")
    done = apisixctl("validate", one, two, "missing.yaml", "-o", "json")
    assert (done.exit_code, "missing.yaml: No such file" in done.stderr) == (2, True)
    done = apisixctl("validate", one, two, "-o", "json")
    assert len(json.loads(done.stdout)["errors"]) == len(done.stderr.splitlines()) == 2
    assert "did you mean 'ai-proxy-multi'" in done.stderr


def test_templates_take_values_and_set_wins(write):
    file = write("r.yaml.j2", "uri: {{ path }}\ndesc: {{ a.b }} {{ a.c }}\nplugins: {}\n")
    values = write("values.yaml", "path: /x\na: {b: one, c: '${{TWO}}'}")
    flags = ["--values", values, "--set", "a.b=x: [y", "-o", "json"]
    done = apisixctl("render", file.parent, *flags, env={"TWO": "2"})
    assert json.loads(done.stdout)["routes"] == [
        {"id": "r", "uri": "/x", "desc": "x: [y 2", "plugins": {}}
    ]
    assert "r.yaml.j2:1: 'path' is undefined" in apisixctl("render", file).stderr


@pytest.mark.parametrize(
    "file", sorted(ROOT.glob("examples/*/route.yaml")), ids=lambda f: f.parent.name
)
def test_every_example_is_valid(file):
    names = re.findall(r"\$\{\{(\w+)\}\}", file.read_text())
    done = apisixctl("validate", file, env=dict.fromkeys(names, "https://h.test"))
    assert (done.exit_code, done.stderr) == (0, "")
    jsonschema.validate(yaml.safe_load(file.read_text()), SCHEMA)


@pytest.mark.parametrize(
    ("plugin", "is_valid"),
    [
        (block(threshold="${{T:=0.3}}"), True),
        ({"instances": [{"name": "stock"}]}, True),
        (block(treshold=0.3), False),
        (block(threshold=3), False),
        ({"balancer": {"algorithm": "system_one"}, "instances": block()["instances"]}, False),
    ],
)
def test_what_an_editor_marks(plugin, is_valid):
    document = {"routes": [{"uri": "/", "plugins": {"ai-proxy-multi": plugin}}]}
    assert jsonschema.Draft202012Validator(SCHEMA).is_valid(document) == is_valid


@pytest.mark.parametrize("provider", ["blablador", "openai", "openrouter", "ollama"])
def test_init_writes_a_valid_route_and_never_overwrites(tmp_path, provider):
    file = tmp_path / "route.yaml"
    assert apisixctl("init", provider, file).exit_code == 0
    done = apisixctl("validate", file, env={f"{provider.upper()}_API_KEY": "k"})
    assert (done.exit_code, done.stderr) == (0, "")
    assert apisixctl("init", provider, file).exit_code == 2


def test_the_ollama_example_is_what_init_writes():
    assert (
        apisixctl("init", "ollama", "-").stdout == (ROOT / "examples/ollama/route.yaml").read_text()
    )


def test_the_generated_files_are_not_stale():
    for path, text in generated_files().items():
        assert (ROOT / path).read_text() == text, "run `make generate`"


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_help_has_an_example(name):
    assert f"apisixctl {name}" in apisixctl(name, "--help").stdout.partition("Example")[2]


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from apisixctl.main import main; main(['--help'], standalone_mode=False);"
        "print(*sys.modules, file=sys.stderr)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"aiohttp", "asyncio", "docker", "jinja2", "numpy", "pydantic", "requests", "rich"}
    assert not heavy.intersection(loaded.stderr.split())


def test_version_and_completion():
    assert apisixctl("--version").stdout.startswith("apisixctl, version 0.")
    env = {"_APISIXCTL_COMPLETE": "bash_complete", "COMP_WORDS": "apisixctl ap", "COMP_CWORD": "1"}
    assert (
        subprocess.run(script("apisixctl"), env=env, capture_output=True).stdout == b"plain,apply\n"
    )


def test_validate_says_that_bedrock_cannot_serve_the_paths(write):
    plugin = block()
    plugin["instances"][1]["provider"] = "bedrock"
    done = apisixctl("validate", write("r.json", {"ai-proxy-multi": plugin}))
    assert done.exit_code == 0
    assert "instances[1].provider: a bedrock instance cannot serve" in done.stderr
    converse = {"uri": "/model/converse", "plugins": {"ai-proxy-multi": plugin}}
    assert apisixctl("validate", write("r.json", converse)).stderr == ""


def test_a_semantic_route_is_left_for_apisix_to_check():
    plugin = {"balancer": {"algorithm": "semantic"}, "semantic_opts": {}, "instances": []}
    done = apisixctl("validate", "-", input=json.dumps({"ai-proxy-multi": plugin}))
    assert (done.exit_code, done.stderr) == (0, "")


@pytest.mark.parametrize(("model", "suggests"), [(None, True), ("multilingual", False)])
def test_validate_suggests_the_multilingual_model(write, model, suggests):
    embeddings = {"provider": "local", "model": model}
    plugin = block(embeddings=embeddings)
    plugin["instances"][0]["description"] = "Fragen zu Verträgen und zum Datenschutz."
    plugin["instances"][1]["description"] = "Alles andere, auch Texte für die Presse."
    done = apisixctl("validate", write("r.json", {"ai-proxy-multi": plugin}), "-o", "json")
    assert (done.exit_code, "model: multilingual" in done.stderr) == (0, suggests)
    assert len(json.loads(done.stdout)["objects"][0]["warnings"]) == suggests

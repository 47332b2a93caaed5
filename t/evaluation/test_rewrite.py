"""The file that `tune` writes differs from its input only by what was learned."""

import difflib

import pytest

from apisix_system_one.route.files import load_route
from apisixctl.tuning.changes import Changes
from apisixctl.tuning.rewrite import Rewrite

ROUTE = """\
# The team's route.
x-shared: &shared
  provider: openai  # for now
  options: {model: ${{MODEL:=small}}, stop: no}

ai-proxy-multi:
  balancer: &unused {algorithm: system_one}
  system_one_opts:
    embeddings: {provider: local}
    fallback: 'f'  # the safe one

  # Who answers.
  instances:
    - &first
      <<: *shared
      name: a
      description: "All about a."

    # The second.
    - <<: *first
      name: b
      description: All about b.
    - name: f
      description: The rest.
      examples:
        - Hello  # a greeting

      <<: *shared
# The end.
"""
CHANGES = Changes(learnt={"a": ["Apple: 1"], "f": ["Fog"]}, temperature=0.8, threshold=0.25)


@pytest.fixture
def rewrite(tmp_path):
    def rewrite(text, changes=CHANGES, name="route.yaml", route_id=None):
        (tmp_path / name).write_bytes(text.encode())
        done = Rewrite(tmp_path / name, load_route(tmp_path / name, route_id), changes)
        (tmp_path / "new.yaml").write_text(done.as_yaml(), "utf-8")
        return done

    return rewrite


@pytest.mark.parametrize(
    "saved", [ROUTE, "\ufeff" + ROUTE.replace("\n", "\r\n"), "---\n" + ROUTE, ROUTE.rstrip()]
)
def test_only_the_learned_lines_change(rewrite, saved):
    lines = rewrite(saved).as_yaml().removeprefix("---\n").splitlines()
    changed = [line for line in difflib.ndiff(ROUTE.splitlines(), lines) if line[0] in "+-"]
    assert changed == [
        "-     embeddings: {provider: local}",
        "+     embeddings: {provider: local, temperature: 0.8}",
        "+     threshold: 0.25",
        "+       examples:",
        '+         - "Apple: 1"',
        "+       examples:",
        "+         - Fog",
    ]
    assert lines[lines.index("    # The second.") - 2] == '        - "Apple: 1"'
    examples = [each.examples for each in load_route("new.yaml").conf.instances]
    assert examples == [["Apple: 1"], None, ["Hello", "Fog"]]


def test_a_shared_list_and_shared_options_change_in_one_place(rewrite):
    text = """\
x-opts: &opts {embeddings: {provider: local}}  # shared
x-list: &list
- {name: a, description: A., provider: openai, examples: &same [one]}
- {name: f, description: F., provider: openai, examples: *same}
routes:
"""
    for id in "xy":
        block = "{balancer: {algorithm: system_one}, system_one_opts: *opts, instances: *list}"
        text += f"- id: {id}\n  uri: /{id}\n  plugins:\n    ai-proxy-multi: {block}\n"
    done = rewrite(text, route_id="x")
    assert done.keeps_layout
    assert "\n- id: y\n" in done.as_yaml()
    assert load_route("new.yaml", "y").value == load_route("route.yaml", "y").value
    conf = load_route("new.yaml", "x").conf
    assert [each.examples for each in conf.instances] == [["one", "Apple: 1"], ["one", "Fog"]]


def test_a_key_is_copied_neither_in_an_anchor_nor_in_a_comment(rewrite, monkeypatch):
    text = "x-key: &key Bearer sk-SECRET-1  # it was sk-SECRET-1\n" + ROUTE
    text = text.replace("  options:", "  auth: {header: {Authorization: *key}}\n  options:")
    done = rewrite(text)
    assert done.keeps_layout
    assert "SECRET-1" not in done.as_yaml()
    monkeypatch.setenv("ROUTE_SECRET_1", "new")
    assert load_route("new.yaml").conf.instances[2].auth.header == {"Authorization": "new"}


def test_a_template_comes_out_rendered(rewrite):
    text = "{% set name = 'f' %}\n" + ROUTE.replace("'f'", "{{ name }}")
    assert not rewrite(text, name="route.yaml.j2").keeps_layout
    assert load_route("new.yaml").conf.system_one_opts.threshold == 0.25

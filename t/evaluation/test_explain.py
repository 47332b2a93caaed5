import json
import os
import subprocess
import sys

import pytest

FREE, DEAR = {"price": {"input": 0, "output": 0}}, {"price": {"input": 10, "output": 10}}


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "f": 0.1}


def steps(found):
    return dict(step.split(": ", 1) for step in found["steps"])


def test_a_prompt_that_the_terminal_cannot_encode_is_still_explained(route):
    done = subprocess.run(
        [sys.executable, "-c", "from apisixctl.main import main; main()", "explain", route(), "-"],
        input="Say 继续".encode(),
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert b"Say ??" in done.stdout


def test_text_bars_plan_and_time_with_no_llm_called(ctl, route, llms):
    at = {"override": {"endpoint": llms["a"].url}}
    shown = ctl("explain", route({"a": at, "b": at, "f": at}, threshold=0.45), "Hello").stdout
    for part in ("Hello", "mock-1.0", "0.500  " + "█" * 10 + " ", "a → f", "reserve", " ms"):
        assert part in shown
    assert llms["a"].calls == 0


@pytest.mark.parametrize(
    ("body", "protocol"),
    [
        ({"messages": [{"role": "user", "content": "Hi"}]}, "openai-chat"),
        ({"system": "S", "messages": [{"role": "user", "content": "Hi"}]}, "anthropic-messages"),
        ({"input": "Hi"}, "openai-responses"),
    ],
)
def test_a_whole_body(ctl_json, route, jsonl, body, protocol):
    for given in (["--body", jsonl([body])], [json.dumps(body)], ["-"]):
        found = ctl_json("explain", route(), *given, stdin=json.dumps(body))
        assert (found["text"], found["protocol"], found["plan"]) == ("Hi", protocol, [*"abf"])


def test_why_each_was_dropped(ctl, ctl_json, route):
    instances = {"a": {"capabilities": {"tools": False}} | FREE, "b": DEAR, "c": FREE, "f": FREE}
    tiers = {
        "free": {"instances": ["a", "b", "f"], "max_cost": 0.001},
        "paid": {"instances": ["c"]},
    }
    file = route(instances, tiers=tiers, default_tier="free", tier_variable="consumer_group_id")
    body = json.dumps({"messages": [{"role": "user", "content": "Hi"}], "tools": [{}]})
    found = ctl_json("explain", file, body)
    assert "tools" in found["dropped"]["a"]
    assert "max_cost" in found["dropped"]["b"]
    assert steps(found)["tier"] == "free (the default) may use a, b, f"
    assert "dropped: is not in tier free" in ctl("explain", file, body).stdout
    assert ctl_json("explain", file, body, "--tier", "paid")["plan"] == ["c"]
    assert "did you mean 'paid'" in ctl("explain", file, "Hi", "--tier", "payd", code=2).stderr


def test_only_apisix_converts_anthropic_messages(ctl_json, route):
    arguments = "explain", route(), "Hi", "--protocol", "messages"
    assert ctl_json(*arguments)["plan"] == [*"abf"]
    assert ctl_json(*arguments, "--for", "builtin")["reason"] == "refused"


def test_bedrock_is_dropped_as_on_apisix(ctl_json, route):
    found = ctl_json("explain", route({"a": {"provider": "bedrock"}, "b": {}, "f": {}}), "Hi")
    assert (found["plan"], found["dropped"]) == (["b", "f"], {"a": "does not speak openai-chat"})


def test_rules_are_named_and_their_text_is_not(ctl, ctl_json, route, system_one):
    secret = {"variable": "http_x_data_class", "equals": "secret"}
    rules = [
        {"name": "class", "when": secret, "only": ["b", "f"], "private": True},
        {"name": "numbers", "when": {"text": r"CASE-\d+"}, "only": ["f"]},
    ]
    file = route(rules=rules, variants=[{"name": "dark", "shadow": True}])
    for given in (["-H", "x-DATA-class:secret"], ["--var", "http_x_data_class=secret"]):
        found = ctl_json("explain", file, "Hush", *given)
        assert (found["rules"], found["plan"], found["private"]) == (["class"], ["b", "f"], True)
        assert "Hush" not in json.dumps(found)
    assert system_one.calls == 0
    shown = ctl("explain", file, "See CASE-123").stdout
    assert "numbers" in shown
    assert "123" not in shown.rpartition("Time")[0]
    assert "rules ask about http_x_data_class" in shown
    assert "dashes" in ctl("explain", file, "Hi", "-H", "x_data_class: a", code=2).stderr


def test_what_the_descriptions_mean(ctl, ctl_json, route):
    said = {
        "code": "Programming.",
        "data": "Writing SQL queries and designing databases.",
        "odd": "Zxqv blorptastic.",
        "f": "Everything else.",
    }
    file = route({n: {"description": d} for n, d in said.items()}, embeddings={"provider": "local"})
    found = ctl_json("explain", file)
    assert found["unclaimed_to"] == "f"
    assert found["idle"] == ["odd"]
    assert len(found["claims"]["code"]) > len(found["claims"]["data"]) > 0
    strongest = found["claims"]["data"][0]
    assert strongest["sample"][:20] in ctl("explain", file).stdout
    kinds = ctl_json("explain", file, "Write a SQL query that joins orders and customers")["kinds"]
    assert kinds[0]["kind"] in [each["kind"] for each in found["claims"]["data"]]


def test_other_languages_get_the_advice(ctl, route, jsonl):
    file = route(embeddings={"provider": "local"})
    german = "Warum hört meine Schleife nicht auf, und wie kann ich das ändern?"
    assert "multilingual" in ctl("explain", file, german).stdout
    assert "multilingual" in ctl("eval", file, jsonl([(german, "a")])).stdout
    assert "multilingual" not in ctl("explain", file, "Why does my loop never end?").stdout


def test_cost(ctl_json, route):
    found = ctl_json("explain", route({"a": DEAR, "b": FREE, "f": FREE}, cost_preference=0.2), "Hi")
    assert found["plan"][0] == "b"
    assert "a 0.300" in steps(found)["cost"]


def test_latency(ctl_json, route):
    file = route(max_latency=500)
    assert "--latency" in ctl_json("explain", file, "Hi")["notes"][0]
    found = ctl_json("explain", file, "Hi", "--latency", "a=900")
    assert (found["plan"], steps(found)["latency"]) == ([*"bfa"], "moved down a (900 ms)")


def test_top_k_replicas_groups_and_own_thresholds(ctl_json, route):
    instances = {"a": {}, "a2": {"description": "All about a."}, "b": {"threshold": 0.9}, "f": {}}
    groups = {"g": {"description": "A group.", "instances": ["a", "a2", "b"]}}
    found = steps(ctl_json("explain", route(instances, top_k=2, groups=groups), "Hi"))
    assert {"top_k", "replicas", "group"} <= set(found)
    assert found["threshold"] == "b misses its own of 0.9"


def test_variants_and_shadows(ctl_json, route):
    variants = [
        {"name": "all", "share": 1, "threshold": 0.45},
        {"name": "dark", "shadow": True, "threshold": 0.9},
    ]
    found = ctl_json("explain", file := route(variants=variants), "Hi")
    assert (found["variant"], found["plan"]) == ("all", ["a", "f"])
    assert steps(found)["variant"] == "drew all among default 0%, all 100%"
    assert found["shadows"] == [{"variant": "dark", "plan": ["f"], "reason": "below_threshold"}]
    assert ctl_json("explain", file, "Hi", "--variant", "default")["plan"] == [*"abf"]


def test_the_hybrid(ctl_json, route, provider, system_one):
    file = route(embeddings=provider.conf, endpoint=system_one.endpoint, model="m")
    assert "System One ranked" in steps(ctl_json("explain", file, "zzz"))["hybrid"]


def test_a_failed_ranking_shows_the_cause(ctl_json, route, system_one):
    system_one.status = 401
    found = ctl_json("explain", route(), "Hi")
    assert (found["plan"], found["reason"]) == (["f"], "ranker_error")
    assert "answered 401" in found["error"]


def test_only_the_rankers_key_is_resolved(ctl_json, route, system_one, monkeypatch):
    system_one.key = "k"
    monkeypatch.setenv("RANKER_KEY", "Bearer k")
    unset = {"auth": {"header": {"Authorization": "$ENV://NOT_SET_ANYWHERE"}}}
    file = route({"a": unset, "f": {}}, auth={"header": {"Authorization": "$ENV://RANKER_KEY"}})
    assert ctl_json("explain", file, "Hi")["reason"] == "ranked"


def test_a_prompt_stays_text(ctl, route):
    shown = ctl("explain", route(), "[red]x[/red] \x1b[2J :smile:").stdout
    assert "[red]x[/red] \ufffd[2J :smile:" in shown


@pytest.mark.parametrize(
    ("body", "cause"), [(b"{", "not JSON"), (b"3", "object"), (b"\xff", "UTF")]
)
def test_a_bad_body(ctl, route, body, cause):
    assert cause in ctl("explain", route(), "--body", "-", stdin=body, code=2).stderr


def test_help_has_examples_and_imports_nothing_heavy():
    code = """
import sys
from apisixctl.main import main
for name in ("explain", "eval", "tune", "report"):
    main([name, "--help"], standalone_mode=False)
print(sorted({"aiohttp", "asyncio", "jinja2", "numpy", "pydantic", "rich"} & set(sys.modules)))
"""
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown.count("Example:") == 4
    assert shown.endswith("[]\n")

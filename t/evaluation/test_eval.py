import json
import time
from html.parser import HTMLParser

import pytest

from apisixctl.evaluation import patience

RANKINGS = {
    "right": {"a": 0.95, "b": 0.05},
    "wrong": {"a": 0.75, "b": 0.25},
    "unsure": {"a": 0.42, "b": 0.38, "f": 0.2},
    "other": {"b": 0.65, "a": 0.35},
}
CASES = [("right", "a"), ("wrong", "b"), ("unsure", "f"), ("other", "b")]


@pytest.fixture(autouse=True)
def _by_prompt(system_one, monkeypatch):
    system_one.probabilities = lambda state: RANKINGS.get(state, RANKINGS["right"])
    monkeypatch.setattr(patience, "FIRST_PAUSE_SECONDS", 0.001)


def many(count):
    return [(f"prompt {number}", "a") for number in range(count)]


def test_the_figures(ctl_json, route, jsonl):
    found = ctl_json("eval", route(), jsonl(CASES))
    assert (found["accuracy"], found["top_3"], found["fallback_rate"]) == (0.5, 1, 0)
    assert found["calibration_error"] == pytest.approx((0.05 + 0.75 + 0.42 + 0.35) / 4)
    assert found["suggested_threshold"] == 0.45
    assert found["confusion"] == {"a": {"a": 1}, "b": {"a": 1, "b": 1}, "f": {"a": 1}}
    assert [(miss["line"], miss["picked"]) for miss in found["misses"]] == [(2, "a"), (3, "a")]
    assert found["models"] == [{"ranker": "system_one", "model": "mock-1.0", "cases": 4}]


def test_the_suggested_threshold_gives_what_it_promised(ctl_json, route, jsonl):
    promised = ctl_json("eval", route(), jsonl(CASES))["thresholds"][9]
    found = ctl_json("eval", route(threshold=0.45), jsonl(CASES))
    assert promised == {"threshold": 0.45, "accuracy": 0.75, "fallback_rate": 0.25}
    assert (found["accuracy"], found["fallback_rate"]) == (0.75, 0.25)


def test_the_gate(ctl, route, jsonl):
    assert "mock-1.0" in ctl("eval", route(), jsonl(CASES), "--min-accuracy", 0.5).stdout
    assert "below" in ctl("eval", route(), jsonl(CASES), "--min-accuracy", 0.51, code=1).stderr


def test_a_failed_ranking_is_not_the_fallback_being_right(ctl, ctl_json, route, jsonl, system_one):
    system_one.status = lambda state: 500 if state == "unsure" else 200
    found = ctl_json("eval", route(threshold=0.45), jsonl(CASES))
    assert (found["failed"], found["accuracy"], found["fallback_rate"]) == (1, 0.5, 0)
    assert max(at["accuracy"] for at in found["thresholds"]) == 0.5
    assert "every case failed" in ctl("eval", route(), jsonl([("unsure", "f")]), code=2).stderr


def test_a_run_of_failures_does_not_cost_the_other_cases(ctl_json, route, jsonl, system_one):
    system_one.status = lambda state: 500 if int(state.split()[1]) < 8 else 200
    assert ctl_json("eval", route(), jsonl(many(20)))["failed"] == 8


@pytest.mark.parametrize("status", [503, 429])
def test_it_gives_up_on_a_dead_ranker(ctl_json, route, jsonl, system_one, status):
    system_one.status = status
    assert ctl_json("eval", route(), jsonl(many(500)), code=2)["failed"] == 500
    assert system_one.calls < 60


def test_a_429_pauses_every_call(ctl_json, route, jsonl, system_one):
    times = []

    def status(state):
        times.append(time.monotonic())
        return 429 if times[-1] - times[0] < 0.25 else 200

    system_one.status, system_one.headers = status, {"retry-after-ms": "300"}
    assert ctl_json("eval", route(timeout=5000), jsonl(many(20)))["accuracy"] == 1
    assert system_one.calls <= 20 + 4


def test_a_429_for_the_prototypes_is_waited_out(ctl_json, route, jsonl, provider):
    provider.status = lambda texts: 429 if provider.calls == 1 else 200
    provider.headers = {"retry-after-ms": "20"}
    assert ctl_json("eval", route(embeddings=provider.conf), jsonl(CASES))["failed"] == 0


def test_concurrency_is_bounded(ctl, route, jsonl, system_one):
    answered, in_flight = [], []

    def status(state):
        in_flight.append(system_one.calls - len(answered))
        answered.append(state)
        return 200

    system_one.status, system_one.delay = status, 0.05
    ctl("eval", route(), jsonl(many(12)), "--concurrency", 3)
    assert 1 < max(in_flight) <= 3


def test_replicas_count_as_one(ctl_json, route, jsonl):
    file = route({"a": {}, "a2": {"description": "All about a."}, "f": {}})
    assert ctl_json("eval", file, jsonl(many(20)))["accuracy"] == 1


def test_a_variant_is_measured_only_when_named(ctl_json, route, jsonl):
    file = route(variants=[{"name": "strict", "share": 1, "threshold": 0.45}])
    assert ctl_json("eval", file, jsonl(CASES))["accuracy"] == 0.5
    assert ctl_json("eval", file, jsonl(CASES), "--variant", "strict")["accuracy"] == 0.75


def test_intervals_and_the_mean_over_instances(ctl_json, route, jsonl):
    found = ctl_json("eval", route(), jsonl([*many(18), ("wrong", "b"), ("right", "b")]))
    assert (found["accuracy"], found["mean_over_instances"]) == (0.9, 0.5)
    assert found["interval"] == pytest.approx([0.699, 0.972], abs=0.001)
    assert found["mean_interval"][0] < 0.25
    assert found["instances"][1]["interval"] == pytest.approx([0, 0.658], abs=0.001)


def test_cases_that_are_examples_are_reported_apart(ctl, ctl_json, route, jsonl, provider):
    long = "pear plum " * 900
    examples = ["Apple, please!", long[:600] + " … " + long[-300:]]
    file = route({"a": {"examples": examples}, "b": {}, "f": {}}, embeddings=provider.conf)
    cases = jsonl([("apple  please", "a"), (long, "a"), ("an apple please", "b")])
    found = ctl_json("eval", file, cases)
    assert (found["accuracy"], found["examples"]) == (0, {"cases": 2, "accuracy": 1})
    assert "hold 2 of the cases" in ctl("eval", file, cases, "--min-accuracy", 0.5, code=1).stdout


def test_rules_hold(ctl_json, route, jsonl, system_one):
    rules = [
        {"name": "text", "when": {"text": "CASE-1"}, "only": ["b", "f"], "private": True},
        {"name": "header", "when": {"variable": "http_x_class", "equals": "1"}, "only": ["f"]},
    ]
    file, cases = route(rules=rules), jsonl([("right", "a"), ("CASE-1 SECRET", "a")])
    found = ctl_json("eval", file, cases)
    assert (found["confusion"]["a"], system_one.calls) == ({"a": 1, "b": 1}, 1)
    assert "SECRET" not in json.dumps(found)
    assert ctl_json("eval", file, cases, "-H", "X-Class: 1")["confusion"]["a"] == {"f": 2}


def test_shuffling_exposes_a_ranker_that_takes_the_first_option(ctl_json, route, jsonl, system_one):
    found = ctl_json("eval", route(), jsonl(CASES), "--shuffle")["shuffled"]
    assert (found["orders"], found["changed"]) == (2, 0)
    assert found["first_picked"] == pytest.approx(1 / 3)

    def first(state):
        (question,) = system_one.last.json["questions"].values()
        return {next(iter(question["criteria"])): 1}

    system_one.probabilities = first
    found = ctl_json("eval", route(), jsonl(CASES), "--shuffle", "--concurrency", 1)["shuffled"]
    assert (found["changed"], found["first_picked"]) == (1, 1)


def test_a_semantic_route_is_ranked_by_its_best_cosine(ctl, ctl_json, jsonl, provider, tmp_path):
    options = {"embeddings": provider.conf | {"auth": {}}, "threshold": 0.5, "fallback": "f"}
    instances = [
        {"name": "a", "examples": ["apple pear", "one", "two", "three"]},
        {"name": "b", "examples": ["apple bolt nut"], "threshold": 0.9},
        {"name": "f", "examples": ["fog"]},
    ]
    block = {"balancer": {"algorithm": "semantic"}, "semantic_opts": options}
    block["instances"] = [each | {"provider": "openai", "weight": 1} for each in instances]
    file = tmp_path / "old.json"
    file.write_text(json.dumps({"uri": "/v1/*", "plugins": {"ai-proxy-multi": block}}))
    cases = [("pear apple", "a"), ("nut apple bolt", "b"), ("bolt nut", "f"), ("zebra", "a")]
    found = ctl_json("eval", file, jsonl(cases), "--report", "page.html")
    assert [(miss["prompt"], miss["reason"]) for miss in found["misses"]] == [
        ("zebra", "below_threshold")
    ]
    assert (found["models"][0]["ranker"], found["calibration_error"]) == ("semantic", None)

    provider.requests.clear()
    pasted = "Summarise this:\n" + "apple pear " * 30 + "plum"
    ctl("eval", file, jsonl([(pasted, "a")]))
    assert [text for text in provider.texts if "Summarise" in text] == [pasted]

    del block["instances"][1]["examples"]
    file.write_text(json.dumps({"ai-proxy-multi": block}))
    assert "instances[1].examples" in ctl("eval", file, jsonl(cases), code=2).stderr


def test_prompts_and_names_stay_text(ctl, route, jsonl, tmp_path):
    prompt, name = "<script src=//x></script>[red]\x1b[2J {{ 7*7 }}", '"><img src=x>'
    file, cases = route({"a": {}, name: {}}), jsonl([(prompt, name)])
    shown = ctl("eval", file, cases, "--report", "page.html").stdout
    assert prompt.replace("\x1b", "\ufffd") in shown

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page.html").read_text("utf-8"))
    assert prompt.replace("\x1b", "\ufffd") in texts
    assert [tag for tag, _ in tags].count("svg") == 2
    assert not [tag for tag, given in tags if tag == "script" or {"src", "href"} & set(given)]


def test_the_page_never_replaces_an_input(ctl, route, jsonl, system_one):
    assert "input" in ctl("eval", route(), jsonl(CASES), "--report", "cases.jsonl", code=2).stderr
    assert "folder" in ctl("eval", route(), jsonl(CASES), "--report", "no/p.html", code=2).stderr
    assert system_one.calls == 0


SCORED = [
    {"prompt": "right", "scores": {"a": 1, "b": 0}},
    {"prompt": "wrong", "scores": {"a": 1, "b": 1}},
    {"prompt": "other", "scores": {"a": 1, "b": 1}},
    {"prompt": "other", "scores": {"a": 0, "b": 0}},
]


def test_quality_against_cost(ctl_json, route, jsonl, tmp_path):
    prices = {name: {"price": {"input": 0, "output": cost}} for name, cost in (("a", 10), ("b", 2))}
    found = ctl_json("eval", route(prices), jsonl(SCORED), "--report", "page.html")["quality"]
    wanted = {"quality": 0.75, "cost": 6, "random_quality": 0.625, "gain": 0.125}
    assert {key: found["route"][key] for key in wanted} == pytest.approx(wanted)
    assert (found["curve"][-1]["quality"], found["curve"][-1]["cost"]) == pytest.approx((0.75, 4))
    assert [each["quality"] for each in found["alone"]] == [0.75, 0.5]
    assert "best random mix" in (tmp_path / "page.html").read_text("utf-8")


def test_without_prices_cost_is_the_best_instances_share(ctl, ctl_json, route, jsonl):
    file = route({"a": {}, "b": {}})
    found = ctl_json("eval", file, jsonl(SCORED))["quality"]
    assert (found["route"]["cost"], found["curve"][-1]["cost"]) == (0.5, 0)
    assert "share sent to a" in ctl("eval", file, jsonl(SCORED)).stdout


def test_every_instance_needs_a_score(ctl, route, jsonl):
    assert "no score for f" in ctl("eval", route(), jsonl(SCORED), code=2).stderr

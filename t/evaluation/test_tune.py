import json
import re

import pytest
import yaml

from apisix_system_one.route.files import load_route
from t.evaluation.logs import write_log

WORDS = {"a": "apple pear plum", "b": "bolt nut screw", "f": "fog rain snow"}
CASES = [(f"{words} case{n}", name) for name, words in WORDS.items() for n in range(16)]


@pytest.fixture
def file(route, provider):
    return route(embeddings=provider.conf, feedback=True)


@pytest.fixture
def tuned(tmp_path):
    return tmp_path / "route.tuned.yaml"


def examples(path):
    return {each.name: each.examples or [] for each in load_route(path).conf.instances}


def test_it_writes_a_better_route_and_leaves_its_input(ctl_json, file, jsonl, tuned):
    original = file.read_bytes()
    found = ctl_json("tune", file, jsonl(CASES))
    assert found["before"]["accuracy"] < found["after"]["accuracy"] == 1
    assert (found["learnt_from"], found["set_aside"]) == (36, 12)
    assert file.read_bytes() == original

    learnt = {text for texts in examples(tuned).values() for text in texts}
    aside = [case for case in CASES if case[0] not in learnt]
    assert sorted(name for _, name in aside) == [*"aaaabbbbffff"]
    again = ctl_json("eval", tuned, jsonl(CASES))
    assert (again["examples"]["cases"], sum(e["cases"] for e in again["instances"])) == (36, 12)
    assert (found["judged"], found["worse"], found["within_chance"]) == (48, [], False)
    temperature = load_route(tuned).conf.system_one_opts.embeddings.temperature
    assert temperature == found["after"]["temperature"] < 1


def test_labels_that_can_only_be_memorised_show_no_gain(ctl, ctl_json, file, jsonl, tuned):
    cases = jsonl([(f"word{n}x", "abf"[n % 3]) for n in range(90)])
    found = ctl_json("tune", file, cases, "--force", "--set-aside", 0)
    low, high = found["after"]["interval"]
    assert low < 1 / 3 < high
    assert (found["learnt_from"], found["within_chance"]) == (90, True)
    change = (found["after"]["accuracy"] - found["before"]["accuracy"]) * 90
    assert change == pytest.approx(found["better"] - len(found["worse"]))
    assert "say nothing about new prompts" in ctl("eval", tuned, cases).stdout


def test_private_cases_become_no_examples_and_reach_no_provider(ctl, route, provider, jsonl, tuned):
    rules = [{"name": "r", "when": {"text": "CASE-\\d"}, "only": ["a", "b"], "private": True}]
    secret = [(f"apple CASE-{n} SECRET", "a") for n in range(5)]
    shown = ctl("tune", route(embeddings=provider.conf, rules=rules), jsonl(CASES + secret)).stdout
    assert "SECRET" not in shown + tuned.read_text() + " ".join(provider.texts)
    assert "nor sent anywhere: 5" in shown


def test_it_never_overwrites(ctl, file, jsonl, tuned, tmp_path):
    cases = jsonl(CASES)
    (tmp_path / "link.yaml").symlink_to(file)
    for out in (file, cases, "link.yaml"):
        assert "is an input" in ctl("tune", file, cases, "--out", out, "--force", code=2).stderr
    tuned.write_text("mine")
    assert "--force" in ctl("tune", file, cases, code=2).stderr
    assert tuned.read_text() == "mine"


def test_no_secret_is_written(ctl, route, provider, jsonl, tuned, monkeypatch):
    def keyed(key):
        return {"auth": {"header": {"Authorization": key}}}

    monkeypatch.setenv("KEY_A", "SECRET-from-env")
    instances = {
        "a": keyed("Bearer ${{KEY_A}}"),
        "b": keyed("Bearer SECRET-literal") | {"override": {"endpoint": "http://h/x?key=SECRET-q"}},
        "c": keyed("$ENV://KEY_C") | {"override": {"endpoint": "${{URL:=http://h}}"}},
        "f": keyed("Bearer ${{KEY_F:=SECRET-default}}"),
    }
    leaks = [(f"apple {n} SECRET-from-env", "a") for n in range(4)]
    result = ctl("tune", route(instances, embeddings=provider.conf), jsonl(CASES + leaks))
    text = tuned.read_text()
    assert "SECRET-" not in text + result.output
    for kept in ("Bearer ${{KEY_A}}", "$ENV://KEY_C", "${{URL:=http://h}}", "Bearer ${{KEY_F}}"):
        assert kept in text
    assert "instances[1].auth.header.Authorization was not copied" in result.stdout
    assert "${{ROUTE_SECRET_1}}" in text


@pytest.mark.parametrize("out", ["new.yaml", "new.json"])
def test_a_prompt_is_inert_in_the_new_file(ctl, file, jsonl, tmp_path, out):
    odd = ["1e3", "null", "no", "a: b # c", "x\n---\ny: '\"", "😀\u2028é", "${{", "}}", "{{ x }}"]
    references = ["${{HOME}}", "$ENV://HOME", "\ufdd0HOME\ufdd1"]
    cases = jsonl(CASES[16:] + [(text, "a") for text in odd + references])
    ctl("tune", file, cases, "--set-aside", 0.05, "--out", out, "--force")
    wanted = {*odd, "$ {{", "$ {{HOME}}", "$ ENV://HOME", "HOME"} - {"${{"}
    assert set(examples(tmp_path / out)["a"]) == wanted


def test_other_routes_and_shared_anchors_stay_as_they_were(ctl, file, jsonl, tuned):
    plugins = yaml.safe_load(file.read_text())
    routes = [{"id": id, "uri": f"/{id}", "plugins": plugins} for id in ("one", "two")]
    file.write_text(yaml.safe_dump({"routes": routes}))
    ctl("tune", file, jsonl(CASES), "--route", "two")
    assert load_route(tuned, "one").value == load_route(file, "one").value
    assert load_route(tuned, "two").conf.instances[0].examples


def test_an_instance_gets_at_most_64_examples(ctl, route, provider, jsonl, tuned):
    old = [f"old {number}" for number in range(60)]
    file = route({"a": {"examples": old}, "b": {}, "f": {}}, embeddings=provider.conf)
    ctl("tune", file, jsonl(CASES))
    assert (len(examples(tuned)["a"]), examples(tuned)["a"][:60]) == (64, old)


def test_a_system_one_route_gets_a_threshold(ctl_json, route, jsonl, system_one, tuned):
    system_one.probabilities = lambda state: (
        {"a": 0.52, "b": 0.48} if "fog" in state else {state[0]: 0.9, "f": 0.1}
    )
    found = ctl_json("tune", route(), jsonl(CASES))
    assert (found["before"]["accuracy"], found["after"]["accuracy"]) == (pytest.approx(2 / 3), 1)
    assert load_route(tuned).conf.system_one_opts.threshold == 0.55
    assert system_one.calls == len(CASES)


def test_system_ones_answers_teach_the_embeddings_nothing(ctl, route, provider, system_one, jsonl):
    file = route(
        embeddings=provider.conf, endpoint=system_one.endpoint, model="m", hybrid_threshold=1
    )
    learnt = []
    for favourite in "ab":
        system_one.probabilities = {favourite: 1}
        ctl("tune", file, jsonl(CASES), "--force")
        conf = load_route("route.tuned.yaml").conf
        learnt.append((conf.instances, conf.system_one_opts.embeddings))
    assert system_one.calls
    assert learnt[0] == learnt[1]


def test_a_worse_route_is_not_written(ctl, route, jsonl, system_one, tuned):
    """One case gains from a threshold and one loses, so each is misled by the other."""
    rankings = {"a": {"a": 0.62, "b": 0.38}, "b": {"b": 0.95, "f": 0.05}, "f": {"f": 1}}
    odd = {"x": {"a": 0.52, "b": 0.48}, "y": {"a": 0.51, "b": 0.49}}
    system_one.probabilities = lambda state: (rankings | odd)[state[0]]
    cases = jsonl([*CASES, ("x", "f"), ("y", "a")])
    done = ctl("tune", route(), cases, code=1)
    assert "scores lower" in done.stderr
    assert re.search(r"wrong after \(1 of 1\)(.*\n){3} *50 +a +f +y", done.stdout)
    assert "0 got better and 1 got worse, which is within chance" in done.stdout
    assert not tuned.exists()


def test_from_a_log_only_feedback_counts(ctl, file, tuned):
    requests = [{"prompt": text, "feedback": {"instance": name}} for text, name in CASES[16:]]
    requests += [
        {"prompt": "praised", "outcome": {"instance": "a"}, "feedback": {"good": True}},
        {"prompt": "scolded", "feedback": {"good": False}},
        {"prompt": "forged", "feedback": {"instance": "a"}, "by": "bob"},
        {"prompt": "unremarked"},
    ]
    log = write_log(file, requests)
    log.write_bytes(log.read_bytes() + b'{"v":1,"ty')
    shown = ctl("tune", file, log).stdout
    assert examples(tuned)["a"] == ["praised"]
    assert set(examples(tuned)["b"] + examples(tuned)["f"]) < {text for text, _ in CASES}
    assert "another consumer: 2" in shown


def test_logs_that_teach_nothing(ctl, file):
    log = write_log(file, [{"prompt": "hi"}])
    assert "no feedback" in ctl("tune", file, log, code=2).stderr
    write_log(file, [{"prompt": "hi", "feedback": {"good": True}}], log_prompts=False)
    assert "--log-prompts" in ctl("tune", file, log, code=2).stderr


def test_repeats_are_never_on_both_sides(ctl, file, jsonl):
    cases = jsonl([("same", "a"), ("SAME ", "a")] * 20)
    assert "found 1" in ctl("tune", file, cases, code=2).stderr


@pytest.fixture
def drafting(route, provider, llms):
    def write(path=""):
        at = {"override": {"endpoint": llms["f"].url + path}, "options": {"model": "big"}}
        instances = {"a": {"examples": [f"e{n}" for n in range(10)]}, "f": at}
        return route(instances, embeddings=provider.conf)

    return write


@pytest.mark.parametrize("path", ["", "/v1/responses", "/v1/messages"])
@pytest.mark.parametrize(
    "answer",
    ['<think>["no", "no no no no no"]</think>```json\n["Fog?", "Rain"]\n```', "1. Fog?\n2. Rain"],
)
def test_drafts_are_marked_as_model_written(ctl, drafting, llms, tuned, path, answer):
    llms["f"].pieces = [answer]
    ctl("tune", drafting(path), "--draft-examples")
    assert examples(tuned)["f"] == ["Fog?", "Rain"]
    assert tuned.read_text().count('"  # model-written\n') == 2
    assert (llms["f"].calls, llms["f"].last.json["model"]) == (1, "big")
    assert "All about f." in llms["f"].last


def test_drafts_keep_their_mark_when_tuned_again(ctl, drafting, llms, tuned, jsonl, tmp_path):
    llms["f"].pieces = [json.dumps(['Say "é"\nnow'])]
    ctl("tune", drafting(), "--draft-examples")
    ctl("tune", tuned, jsonl(CASES[:16] + CASES[32:]), "--out", "twice.yaml")
    assert (tmp_path / "twice.yaml").read_text("utf-8").count("# model-written") == 1


@pytest.mark.parametrize(("status", "cause"), [(200, "a list of prompts"), (401, "answered 401")])
def test_a_drafter_that_fails(ctl, drafting, llms, tuned, status, cause):
    llms["f"].status = status
    assert cause in ctl("tune", drafting(), "--draft-examples", code=2).stderr
    assert not tuned.exists()

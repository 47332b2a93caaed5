"""`tune --keep-quality`, and the route that it writes."""

import json
import re

import numpy as np
import pytest
import yaml

from apisix_system_one.rankers.quality import Regression, features
from apisix_system_one.route.files import load_route
from apisix_system_one.route.quality import MAX_GRADED, MAX_WEIGHTS_CHARS, summary
from apisixctl.evaluation.mix import best_mix
from apisixctl.tuning.regression import fit
from t.evaluation.grades import EASY, HARD, graded
from t.mocks.embeddings import embed

PRICES = {
    "large": {"price": {"input": 10, "output": 30}},
    "small": {"price": {"input": 1, "output": 1}},
}
KEEP = ("--keep-quality", 0.99)


@pytest.fixture
def file(route, provider):
    return route(PRICES, embeddings=provider.conf)


@pytest.fixture
def tuned(ctl, file, jsonl, tmp_path):
    ctl("tune", file, jsonl(graded()), *KEEP)
    return tmp_path / "route.tuned.yaml"


def edit(path, instances=lambda given: given, **options):
    document = yaml.safe_load(path.read_text())
    block = document["ai-proxy-multi"]
    block["instances"] = instances(block["instances"])
    block["system_one_opts"] |= options
    path.write_text(yaml.safe_dump(document))
    return block["system_one_opts"]


def test_it_keeps_the_quality_for_less_on_new_prompts(ctl_json, file, jsonl, tmp_path):
    found = ctl_json("tune", file, jsonl(graded()), *KEEP)
    cost = (10 * 8 + 30 * 200 + 8 + 50) / (10 * 16 + 30 * 250)
    assert (found["best"], found["recommended"], found["judged"]) == ("large", None, 200)
    assert found["route"]["quality_of_best"]["value"] >= 0.99
    assert found["route"]["cost_of_best"]["value"] == pytest.approx(cost, abs=0.02)
    assert 0 < found["gain_interval"][0] < found["gain"]

    new = ctl_json("eval", found["file"], jsonl(graded(60, seed=1)), "--report", "page.html")
    route = new["quality"]["route"]
    assert (route["quality"], route["shares"]["small"], route["keep_quality"]) == (1, 0.5, 0.99)
    assert route["cost_of_best"]["value"] == pytest.approx(cost, abs=0.02)
    assert new["quality"]["curve"][-1]["shares"]["small"] == 1
    assert new["notes"] == []
    assert "keep_quality 0.99" in (tmp_path / "page.html").read_text("utf-8")


def test_the_default_local_model_learns_it_too(ctl_json, route, jsonl):
    found = ctl_json(
        "tune", route(PRICES, embeddings={"provider": "local"}), jsonl(graded()), *KEEP
    )
    new = ctl_json("eval", found["file"], jsonl(graded(60, seed=1)))["quality"]["route"]
    assert (new["quality"], new["shares"]["small"]) == (1, 0.5)


def test_eval_notices_the_prompts_that_were_learned(ctl, tuned, jsonl):
    assert "learned from about 200 of these" in ctl("eval", tuned, jsonl(graded())).stdout


def test_noise_seldom_passes_for_a_gain(ctl_json, file, jsonl):
    """The test is one of 95%, so one run in twenty may."""
    advice = []
    for seed in range(8):
        rows = graded(120, seed, small=lambda subject, draw: draw.random() < 0.7)
        cases = jsonl([row | {"output_tokens": {"large": 100, "small": 100}} for row in rows])
        advice.append(ctl_json("tune", file, cases, "--keep-quality", 0.85, "--force"))
    assert [each["recommended"] for each in advice].count("large") >= 7
    assert any("within chance" in each["verdict"] for each in advice)


def test_a_cheap_instance_that_is_good_enough_is_recommended(ctl, file, jsonl):
    done = ctl("tune", file, jsonl(graded(small=lambda *_: True)), *KEEP, code=1)
    assert "Use small alone" in done.stdout


def test_a_dear_instance_that_is_never_picked_changes_nothing(ctl_json, route, provider, jsonl):
    dear = {"dear": {"price": {"input": 9000, "output": 9000}}}
    rows = [row | {"scores": row["scores"] | {"dear": 0}} for row in graded()]
    found = ctl_json("tune", route(PRICES | dear, embeddings=provider.conf), jsonl(rows), *KEEP)
    assert found["shares"]["small"] == 0.5
    assert ctl_json("explain", found["file"], EASY)["plan"] == ["small", "large", "dear"]


def test_it_says_when_the_best_instance_is_in_doubt(ctl, file, jsonl):
    rows = graded()
    for row in rows[2::2]:
        row["scores"]["large"] = 0
    assert "It may be small" in ctl("tune", file, jsonl(rows), *KEEP, "--force").stdout


def test_explain_shows_what_is_expected(ctl, ctl_json, tuned):
    easy, hard = (ctl_json("explain", tuned, text) for text in (EASY, HARD))
    assert (easy["plan"], hard["plan"]) == (["small", "large"], ["large", "small"])
    assert hard["expected"]["small"]["score"] < 0.1 < 0.9 < easy["expected"]["small"]["score"]
    large = hard["expected"]["large"]
    assert large["output_tokens"] == pytest.approx(200, rel=0.3)
    assert large["cost"] == pytest.approx((10 * 7 + 30 * large["output_tokens"]) / 1e6)
    assert "Expected score" in ctl("explain", tuned, HARD).stdout


def test_a_long_history_does_not_buy_a_worse_answer(ctl_json, tuned):
    messages = [
        {"role": "system", "content": "Be kind. " * 20_000},
        {"role": "user", "content": HARD},
    ]
    assert ctl_json("explain", tuned, json.dumps({"messages": messages}))["plan"][0] == "large"


def test_the_prompt_is_embedded_whole(ctl, tuned, provider):
    pasted = f"Check this:\n{HARD * 9}"
    ctl("explain", tuned, pasted)
    assert provider.requests[-1].json["input"] == [pasted]


def test_a_tier_has_its_own_trade_off_and_its_own_instances(ctl_json, tuned):
    tiers = {
        "paid": {"instances": ["large", "small"]},
        "free": {"instances": ["large", "small"], "keep_quality": 0.5},
        "staff": {"instances": ["large"]},
    }
    edit(tuned, tiers=tiers, default_tier="paid", tier_variable="http_x_tier")
    plans = {t: ctl_json("explain", tuned, HARD, "-H", f"X-Tier: {t}")["plan"] for t in tiers}
    assert plans == {"paid": ["large", "small"], "free": ["small", "large"], "staff": ["large"]}


def test_instances_that_came_later(ctl_json, tuned):
    def more(given):
        new = given[1] | {"name": "new", "description": EASY, "price": {"input": 0, "output": 0}}
        return [new, *given, given[1] | {"name": "replica"}]

    edit(tuned, more)
    found = ctl_json("explain", tuned, EASY)
    assert (set(found["plan"][:2]), found["plan"][2:]) == ({"small", "replica"}, ["large", "new"])
    assert "quality: with no grades, these stand last: new" in found["steps"]


def test_eval_needs_no_scores_for_an_instance_that_came_later(ctl_json, tuned, jsonl):
    cases = jsonl(graded(40, seed=1))
    before = ctl_json("eval", tuned, cases)["quality"]
    edit(
        tuned, lambda given: [{"name": "new", "description": "New.", "provider": "openai"}, *given]
    )
    assert ctl_json("eval", tuned, cases)["quality"] == before

    edit(tuned, rules=[{"name": "rain", "when": {"text": "rain"}, "only": ["new"]}])
    others = sum("rain" not in row["prompt"] for row in graded(40, seed=1))
    assert ctl_json("eval", tuned, cases)["quality"]["cases"] == others < 40


def test_grades_that_no_longer_fit_the_instances_are_pointed_out(tuned):
    def warnings(change):
        tuned.write_text(text)
        edit(tuned, lambda given: change(*given))
        return "\n".join(w for w in load_route(tuned, None).warnings if "grades" in w)

    text = tuned.read_text()
    assert not warnings(lambda large, small: [large | {"name": "replica"}, large, small])
    assert "big has no grades" in warnings(lambda large, small: [large | {"name": "big"}, small])
    alike = warnings(lambda *both: [each | {"description": "A model."} for each in both])
    assert "the grades of large are ignored" in alike


def test_variants_carry_it(ctl_json, tuned, provider):
    learned = edit(tuned)["quality"]
    variants = [
        {"name": "thrifty", "shadow": True, "keep_quality": 0.5},
        {"name": "described", "shadow": True, "embeddings": provider.conf},
    ]
    edit(tuned, variants=variants)
    assert ctl_json("explain", tuned, HARD)["shadows"][0]["plan"] == ["small", "large"]
    assert ctl_json("explain", tuned, HARD, "--variant", "described")["ranker"] == "embeddings"

    variants = [{"name": "graded", "share": 1, "quality": learned}]
    edit(tuned, quality=None, keep_quality=None, variants=variants)
    found = ctl_json("explain", tuned, EASY)
    assert (found["variant"], found["ranker"], found["plan"][0]) == ("graded", "quality", "small")


def test_another_embedding_model_is_refused(ctl, ctl_json, tuned, provider):
    provider.embed = lambda text: embed(text)[::-1]
    found = ctl_json("explain", tuned, EASY)
    assert found["reason"] == "ranker_error"
    assert "is not the embedding model" in found["error"]
    edit(tuned, embeddings=provider.conf | {"model": "other"})
    assert "quality: was learned with another" in ctl("explain", tuned, EASY, code=2).stderr


def test_damaged_weights_are_refused(ctl, tuned):
    learned = edit(tuned)["quality"]
    for changes in ({"weights": learned["weights"][:-8]}, {"instances": learned["instances"][:1]}):
        edit(tuned, quality=learned | changes)
        assert "quality.weights: is damaged" in ctl("validate", tuned, code=2).stderr


def test_the_summary_is_one_line_that_follows_the_block(tuned):
    learned = edit(tuned)["quality"]
    assert summary(learned).startswith("learned from 200 graded prompts for large, small (")
    assert summary(learned) != summary(learned | {"input_tokens": 1})
    assert summary({"weights": 3}).startswith("not a valid block")


def test_a_failed_call_is_not_a_zero(ctl_json, file, jsonl):
    rows = graded()
    for row in rows[:80:2]:
        del row["scores"]["small"], row["output_tokens"]["small"]
    rows.append({"prompt": "nobody answered", "scores": {}, "output_tokens": {}})
    found = ctl_json("tune", file, jsonl(rows), *KEEP)
    assert (found["learnt_from"], found["judged"]) == (200, 160)
    assert ctl_json("explain", found["file"], EASY)["expected"]["small"]["score"] > 0.85
    assert ctl_json("eval", found["file"], jsonl(rows))["quality"]["cases"] == 160


def test_private_prompts_reach_no_provider(ctl_json, route, provider, jsonl):
    rules = [{"name": "cases", "when": {"text": "CASE-1"}, "private": True}]
    rows = graded()
    rows[0] |= {"prompt": "CASE-1 SECRET"}
    rows[1] |= {"prompt": "SECRET by a header", "private": True}
    file = route(PRICES, embeddings=provider.conf, rules=rules)
    found = ctl_json("tune", file, jsonl(rows), *KEEP)
    assert found["learnt_from"] == 198
    assert ctl_json("eval", found["file"], jsonl(rows))["cases"] == 199
    assert "SECRET" not in " ".join(provider.texts)


def test_tuning_again_replaces_what_was_learned(ctl, tuned, jsonl):
    ctl("tune", tuned, jsonl(graded(150, seed=2)), "--keep-quality", 0.93, "--out", "again.json")
    options = load_route("again.json").conf.system_one_opts
    assert (options.keep_quality, options.quality.prompts) == (0.93, 150)


@pytest.mark.parametrize(
    ("instances", "rows", "cause"),
    [
        (PRICES | {"small": {}}, graded(), "give a price to small"),
        (PRICES, graded(20), "needs 30 prompts"),
        (PRICES, [{"prompt": "x", "scores": {"large": 7, "small": 1}}], ":1: .* from 0 to 1"),
        (PRICES, [row | {"scores": {"large": 1}} for row in graded()], "scores for 2 to"),
        (PRICES, [("x", "large")], "needs scores"),
    ],
)
def test_grades_that_teach_nothing(ctl, route, provider, jsonl, instances, rows, cause):
    done = ctl("tune", route(instances, embeddings=provider.conf), jsonl(rows), *KEEP, code=2)
    assert re.search(cause, done.stderr)
    assert provider.calls == 0


def test_leave_one_out_is_what_a_fit_without_the_prompt_gives(monkeypatch):
    monkeypatch.setattr("apisixctl.tuning.regression._PENALTIES", (3,))
    draw = np.random.default_rng(0)
    described, scores = draw.random((40, 60), np.float32), draw.random((40, 2))
    lengths, probe = np.ones((40, 2)), np.zeros(32)
    without = fit(described[1:], scores[1:], lengths[1:], probe).regression
    wanted = without.predict(described[0])[0]
    assert fit(described, scores, lengths, probe).scores[0] == pytest.approx(wanted, abs=1e-3)


def test_the_most_instances_and_the_widest_vectors_fit():
    weights = np.random.default_rng(0).normal(size=(2 * MAX_GRADED, 7400)).astype(np.float32)
    assert len(Regression(weights, weights[:, 0], np.zeros(32)).pack()) <= MAX_WEIGHTS_CHARS


def test_the_features_are_those_that_route_files_hold_weights_for():
    described = features("Is 3.5 > π?\n  x_1 = [2]", np.ones(2, np.float32))
    assert (len(described), described @ np.arange(len(described))) == (4332, pytest.approx(10358.8))


@pytest.mark.parametrize(
    ("budget", "shares"),
    [(0, [1, 0, 0, 0]), (2, [0.5, 0, 0.5, 0]), (3, [0, 0, 1, 0]), (9, [0, 0, 1, 0])],
)
def test_the_best_mix_skips_what_others_beat(budget, shares):
    quality, cost = np.array([0.5, 0.55, 0.9, 0.8]), np.array([1.0, 2, 3, 4])
    assert best_mix(quality, cost, budget) == pytest.approx(shares)

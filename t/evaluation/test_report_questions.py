"""What a budget's owner asks of `report`: who spent what and when, and what was saved."""

import json
import random
import re
import time
from pathlib import Path

import pytest

from apisix_system_one.plan import Attempt
from apisixctl.traffic import breakdowns, ledger
from t.evaluation.logs import request_lines, vote_line, write_log

RELEASED = Path(__file__).parents[1] / "released"
MARCH = 1_772_323_200  # 2026-03-01T00:00:00Z
DAY = 86_400
USED = {"input_tokens": 1_000_000, "output_tokens": 0}


def spends(groups):
    return {name: each["spend"] for name, each in groups.items()}


@pytest.fixture
def chat(ctl_json, jsonl):
    return lambda lines, *flags: ctl_json("report", jsonl(lines), *flags)["routes"]["chat"]


@pytest.fixture
def log(route, system_one):
    system_one.probabilities = lambda state: {"b": 1} if "hard" in state else {"a": 1}
    prices = {
        "a": {"price": {"input": 2, "output": 2, "cached_input": 1}},
        "b": {"price": {"input": 10, "output": 10}},
        "f": {"price": {"input": 1, "output": 1}},
    }
    file = route(
        prices,
        feedback=True,
        tier_variable="http_x_tier",
        default_tier="free",
        tiers={"free": {"instances": ["a", "f"]}, "gold": {"instances": ["a", "b", "f"]}},
        rules=[
            {"name": "cases", "when": {"text": r"CASE-\d+"}, "only": ["f"], "private": True},
            {"name": "board", "when": {"text": "board"}, "only": ["b"]},
        ],
    )
    failover = {"instance": "f", "failed": (Attempt("a", 503),), "duration_ms": 40}
    return write_log(
        file,
        [
            {"prompt": "a hard one", "tier": "gold", "outcome": USED, "feedback": {"good": True}},
            {"prompt": "easy", "outcome": USED | {"cached_tokens": 500_000}},
            {"prompt": "see CASE-12", "consumer": "bob", "outcome": USED},
            {"prompt": "the board met", "consumer": "bob"},
            {"prompt": "<b>easy</b> too", "consumer": "bob", "outcome": USED | failover},
        ],
    )


def test_by_consumer_tier_and_rule(ctl, ctl_json, log):
    found = ctl_json("report", log)["routes"]["route"]
    assert spends(found["consumers"]) == {"ann": 11.5, "bob": 2}
    assert spends(found["tiers"]) == {"gold": 10, "free": 3.5}
    assert spends(found["rules"]) == {"cases": 1, "board": 0}
    assert (found["rules"]["board"]["refused"], found["consumers"]["bob"]["requests"]) == (1, 2)
    assert found["consumers"]["ann"]["feedback"] == {"good": 1, "bad": 0}
    assert found["instances"]["a"]["cached_tokens"] == 500_000
    assert re.search(r"\nann +2 +0 +0 +2,000,000 +11\.50 +1 +0", ctl("report", log).stdout)


def test_the_saving_is_shown_against_the_fallback_too(ctl, ctl_json, log):
    found = ctl_json("report", log)["routes"]["route"]
    assert (found["saving"]["baseline"], found["saving"]["saved"]) == ("b", 26.5)
    assert found["saving_against_fallback"]["saved"] == -9.5
    assert "against the fallback, f: -9.50 (-237.5%)" in ctl("report", log).stdout


def test_a_fallback_that_the_log_does_not_show_is_not_guessed(ctl, jsonl):
    dropped = {"reason": "below_threshold", "dropped": {"b": "is not in tier free"}}
    lines = request_lines("1") + request_lines("2", **dropped)
    assert "the log does not name it" in ctl("report", jsonl(lines)).stdout


def test_the_latest_fallback_counts(chat):
    lines = request_lines("2", 20, fallback="b") + request_lines("1", 10, fallback="a")
    assert chat(lines)["fallback"] == "b"


@pytest.mark.parametrize(
    ("flags", "days"),
    [
        ((), {"2026-02-28": 1, "2026-03-01": 6, "2026-03-02": 8}),
        (("--since", "2026-03-01"), {"2026-03-01": 6, "2026-03-02": 8}),
        (("--since", "2026-03-01", "--until", "2026-03-01"), {"2026-03-01": 6}),
        (("--until", "2026-03-01T00:00"), {"2026-02-28": 1}),
        (("--until", "2026-03-01 01:00:01+01:00"), {"2026-02-28": 1, "2026-03-01": 2}),
        (("--since", str(MARCH + DAY)), {"2026-03-02": 8}),
    ],
)
def test_days_and_periods(chat, flags, days):
    times = {MARCH - 1: 1, MARCH: 2, MARCH + DAY - 1: 4, MARCH + DAY: 8}
    lines = [line for at, cost in times.items() for line in request_lines(str(at), at, cost=cost)]
    assert spends(chat(lines, *flags)["days"]) == days


def test_a_period_back_from_now(chat):
    lines = request_lines("1", time.time() - 3 * DAY) + request_lines("2", time.time(), cost=5)
    assert chat(lines, "--since", "2d")["total"]["spend"] == 5


def test_a_request_that_began_before_the_period_keeps_its_consumer(chat):
    lines = request_lines("1", MARCH - 1, consumer="ann", outcome={"time": MARCH + 1})
    assert spends(chat(lines, "--since", "2026-03-01")["consumers"]) == {"ann": 1}


def test_periods_that_are_refused_or_empty(ctl, log):
    assert "'01/02/2026' is no time" in ctl("report", log, "--since", "01/02/2026", code=2).stderr
    assert "not before" in ctl("report", log, "--since", "1d", "--until", "2d", code=2).stderr
    assert "no line of the log" in ctl("report", log, "--until", "2001-01-01").stderr


def test_a_vote_counts_once_and_only_from_the_one_who_asked(chat):
    lines = request_lines("1", consumer="ann") + request_lines("2", consumer="bob")
    lines += [vote_line("1", "bob", False)] * 21 + [vote_line("1", None, False)]
    lines += [
        vote_line("1", "ann", False),
        vote_line("1", "ann", True),
        vote_line("3", "ann", True),
    ]
    found = chat(lines)
    assert found["feedback"] == found["variants"]["default"]["feedback"] == {"good": 1, "bad": 0}
    assert found["ignored_feedback"] == {"repeated": 1, "foreign": 22, "unknown_decision": 1}


def test_the_order_of_lines_and_their_distance_change_nothing(chat, monkeypatch):
    """Rotated logs are often given newest first, and several processes write to one file."""
    lines = []
    for number in range(1500):
        who = f"user-{number % 7}"
        lines += request_lines(str(number), MARCH + number, consumer=who, rules=["r"], fallback="a")
        lines += [
            vote_line(str(number), who, good, MARCH + number + good) for good in (False, True)
        ]
    whole = chat(lines)
    assert whole["feedback"] == whole["rules"]["r"]["feedback"] == {"good": 1500, "bad": 0}
    monkeypatch.setattr(ledger, "OPEN_DECISIONS", 3)
    random.Random(0).shuffle(lines)
    assert chat(lines) == whole


def test_consumers_past_the_bound_are_summed_together(chat, monkeypatch):
    monkeypatch.setattr(breakdowns, "MAX_GROUPS", 2)
    lines = [line for name in "abcde" for line in request_lines(name, consumer=name)]
    assert spends(chat(lines)["consumers"]) == {"(others)": 3, "a": 1, "b": 1}


def test_a_request_routed_without_the_runner_failed_open(chat):
    lines = request_lines("1") + request_lines(None, outcome={"unplanned": True})[1:]
    found = chat(lines)
    assert found["variants"]["default"]["failed_open"] == 1
    assert spends(found["consumers"]) == {"(none)": 1, "(unknown)": 1}


def test_the_story_of_one_request(ctl, ctl_json, log):
    decisions = [each for each in map(json.loads, log.open()) if each["type"] == "decision"]
    first, _, private, refused, retried = (each["id"] for each in decisions)
    told = " ".join(ctl("report", log, "--id", retried).stdout.split())
    for part in ("Consumer bob", "Tier free", "Plan a, then f", "a failed with 503", "Cost 1.00"):
        assert part in told
    assert "f answered with 200 after 40 ms" in told
    told = ctl("report", log, "--id", private).stdout
    assert ("cases" in told, "private" in told, "CASE" in told) == (True, True, False)
    assert "refused, so no instance" in ctl("report", log, "--id", refused).stdout
    with log.open("a") as file:
        print(json.dumps(vote_line(first, "bob", False) | {"route": "route"}), file=file)
    story = ctl_json("report", log, "--id", first)
    assert (story["feedback"]["good"], story["ignored_feedback"]) == (True, 1)
    assert "has no request 'x'" in ctl("report", log, "--id", "x", code=2).stderr


def test_the_page_has_plots_and_keeps_names_as_text(ctl, jsonl, tmp_path):
    name = "<script>alert(1)</script>"
    lines = request_lines("1", MARCH, consumer=name, tier=name, rules=[name], fallback="b")
    file = jsonl(lines + request_lines("2", MARCH + 2 * DAY, cost=2))
    ctl("report", file, "--report", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    days = re.findall(r'height="([\d.]+)"><title>2026-03-0\d: ([\d.]+)<', page)[:3]
    assert [(float(height), float(spend)) for height, spend in days] == [(90, 1), (0, 0), (180, 2)]
    assert re.search(r'as routed</span><i class="marked" style="width: 25.0%', page)
    assert "is an input" in ctl("report", file, "--report", file, code=2).stderr


@pytest.mark.parametrize("lines", [[], request_lines("1", None, outcome={"costs": {}})])
def test_a_page_of_a_log_with_next_to_nothing(ctl, jsonl, tmp_path, lines):
    ctl("report", jsonl(lines), "--report", "page.html")
    assert f"Lines: {len(lines)}" in (tmp_path / "page.html").read_text()


def differences(old, new, path=""):
    if not isinstance(old, dict):
        return {} if old == new else {path: new}
    return {
        k: v for key in old for k, v in differences(old[key], new[key], f"{path}/{key}").items()
    }


def test_a_log_that_the_release_wrote_opens_whole(ctl_json):
    """Release 63c34ad wrote the log behind APISIX, and the report of it."""
    found = ctl_json("report", RELEASED / "decisions.jsonl")
    assert (found["lines"], found["skipped"]) == (30, 0)
    assert differences(json.loads((RELEASED / "decisions.report.json").read_text()), found) == {
        "/routes/chat/feedback/bad": 1,  # it counted a replaced vote, and three foreign ones
        "/routes/chat/variants/default/feedback/bad": 1,
        "/routes/chat/variants/default/failed_open": 3,  # two were routed while the runner was down
    }
    chat = found["routes"]["chat"]
    assert spends(chat["consumers"]) == {"ann": 0.06, "bob": 0.004, "(unknown)": 0.004}
    assert chat["saving_against_fallback"]["baseline"] == "small"

import gzip

import pytest

from apisix_system_one.plan import Attempt
from apisixctl.traffic import records, sums
from apisixctl.traffic.spread import Spread
from t.evaluation.logs import write_log

USED = {"input_tokens": 1_000_000, "output_tokens": 1_000_000}


@pytest.fixture
def log(route, system_one):
    system_one.probabilities = lambda state: {"a": 0.6, "b": 0.4} if "a" in state else {"b": 1}
    prices = {name: {"price": {"input": p, "output": p}} for name, p in (("a", 1), ("b", 5))}
    shadow = {"name": "strict", "shadow": True, "threshold": 0.9}
    failover = {"instance": "b", "failed": (Attempt("a", 503),), "duration_ms": 900}
    stream = {"stream": True, "first_byte_ms": 20, "duration_ms": 100}
    return write_log(
        route(prices, variants=[shadow], feedback=True),
        [
            {"prompt": "a1", "outcome": USED | stream, "feedback": {"good": True}},
            {"prompt": "a2", "outcome": USED | failover, "feedback": {"instance": "a"}},
            {"prompt": "a3", "outcome": {"first_byte_ms": 5000}},
            {"prompt": "b1", "outcome": {"status": 429}},
        ],
    )


def test_the_sums(ctl_json, log):
    found = ctl_json("report", log, "--baseline", "b")["routes"]["route"]
    keys = "first_picks", "requests", "answered", "errors", "spend", "unpriced"
    assert [found["instances"]["a"][key] for key in keys] == [3, 3, 2, 1, 2, 1]
    assert [found["instances"]["b"][key] for key in keys] == [1, 2, 1, 1, 10, 0]
    assert found["instances"]["a"]["first_token_ms"]["p95"] == pytest.approx(20, rel=0.01)
    default = found["variants"]["default"]
    assert (default["requests"], default["errors"], default["spend"]) == (4, 1, 12)
    assert default["feedback"] == {"good": 1, "bad": 1}
    assert (found["saving"]["saved"], found["saving"]["share"]) == (8, 0.4)
    assert found["shadows"]["strict"]["disagreement"] == 0.75
    assert found["shadows"]["strict"]["pairs"] == [{"served": "a", "shadow": "b", "requests": 3}]


def test_as_text(ctl, log):
    shown = ctl("report", log).stdout
    assert "Saving against the fallback, b: 8.00 (40.0%)" in shown
    assert shown.count("Saving against") == 1  # the fallback is the dearest too
    assert "3 (75.0%)" in shown
    assert "Saving against only a: -8" in ctl("report", log, "--baseline", "a").stdout


def test_served_variants_are_apart(ctl_json, route):
    file = route(variants=[{"name": "half", "share": 0.5}])
    log = write_log(file, [{"prompt": f"prompt {number}"} for number in range(40)])
    variants = ctl_json("report", log)["routes"]["route"]["variants"]
    assert variants["half"]["requests"] == 40 - variants["default"]["requests"]
    assert 0 < variants["half"]["decisions"] == variants["half"]["requests"] < 40


@pytest.mark.parametrize(
    "damage",
    [
        b'{"v":1,"type":"outcome","rou',
        b"\xff\xfe\n",
        b'{"v":1,"type":"outcome","route":"route","variant":"x","instance":"a","status":"?"}\n',
        b'{"x":' + b"[" * 100_000 + b"\n",
        b"x" * (3 * records.MAX_LINE_BYTES) + b"\n",
    ],
    ids=range(5),
)
def test_a_bad_line_costs_only_itself(ctl, ctl_json, log, damage):
    whole = ctl_json("report", log)
    log.write_bytes(log.read_bytes() + damage)
    assert ctl_json("report", log) == whole | {"skipped": 1}
    assert f"decisions.jsonl:{whole['lines'] + 1}" in ctl("report", log).stderr


def test_rotated_logs_and_stdin(ctl_json, log, tmp_path):
    lines = log.read_bytes().splitlines(keepends=True)
    (tmp_path / "old.gz").write_bytes(gzip.compress(b"".join(lines[:5])))
    assert ctl_json("report", "old.gz", "-", stdin=b"".join(lines[5:])) == ctl_json("report", log)


def test_what_it_refuses(ctl, log, jsonl):
    assert "It has them for a, b" in ctl("report", log, "--baseline", "c", code=2).stderr
    assert "no line for" in ctl("report", log, "--route", "other", code=2).stderr
    assert "No such file" in ctl("report", "missing", code=2).stderr
    assert "no line is a record" in ctl("report", jsonl([("hi", "a")]), code=2).stderr
    assert "version 2" in ctl("report", jsonl([{"v": 2, "type": "decision"}]), code=2).stderr


def test_endless_names_are_refused(ctl, jsonl, monkeypatch):
    monkeypatch.setattr(sums, "MAX_NAMES", 100)
    log = jsonl({"v": 1, "type": "feedback", "route": str(number)} for number in range(5000))
    assert "--route" in ctl("report", log, code=2).stderr


def test_percentiles_are_within_a_percent():
    spread = Spread()
    for milliseconds in range(1, 10_001):
        spread.add(milliseconds)
    assert spread.summary() == pytest.approx({"p50": 5000, "p95": 9500}, rel=0.01)

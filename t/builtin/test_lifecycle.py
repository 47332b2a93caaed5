"""Reloading the route file, and draining at the end."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from t.behaviour.routes import CHECKS
from t.polling import eventually
from t.processes import accepts

STRICT = {"threshold": 0.9}


def test_a_changed_file_is_reloaded_and_a_bad_one_is_not(launch, block):
    served = launch(block())
    assert served.ask().instance == "a"
    with_auth = {"uri": "/v1/*", "plugins": block(STRICT) | {"key-auth": {}}}
    bad = [
        "ai-proxy-multi: [",
        "",
        json.dumps(block({"fallback": "nobody"})),
        json.dumps(with_auth),
    ]
    for times, text in enumerate(bad, 1):
        served.file.write_text(text)
        served.wait_for("keeping the old route", times)
        assert served.ask().instance == "a"
    assert "nobody" in served.process.output()
    served.file.unlink()
    served.wait_for("keeping the old route", len(bad) + 1)

    saved = served.file.with_name("as an editor saves")
    saved.write_text(json.dumps(block(STRICT)))
    saved.replace(served.file)
    served.wait_for("reloaded route")
    assert served.ask().instance == "fb"


def test_a_reload_keeps_streams_rests_and_memory(launch, block, llms, system_one):
    served = launch(block(), "--no-watch")
    llms["a"].status, llms["a"].headers = 429, {"Retry-After": "120"}
    llms["b"].hold = True
    stream = served.begin("Mend the build.", stream=True).read_until("answer")
    served.file.write_text(json.dumps(block({"pinning": True})))
    served.process.signal(signal.SIGHUP)
    served.wait_for("reloaded route")
    llms["b"].hold = False
    assert stream.read_until().text.endswith("[DONE]\n\n")
    assert (served.ask().instance, llms["a"].calls) == ("b", 1)
    assert served.ask("Mend the build.", *served.dialect.tool_round("1", "ok")).reason == "sticky"


def test_a_reload_ends_the_old_routes_probes(launch, block, llms):
    served = launch(block(a={"checks": CHECKS}))
    eventually(lambda: llms["a"].probes, "a probe")
    changed = block()
    changed["ai-proxy-multi"]["instances"][1]["checks"] = CHECKS
    served.file.write_text(json.dumps(changed))
    eventually(lambda: len(llms["b"].probes) >= 2, "the new route's probes")
    before = len(llms["a"].probes)
    eventually(lambda: len(llms["b"].probes) >= 4, "two more")
    assert len(llms["a"].probes) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_requests_in_flight(launch, block, llms, tmp_path, number):
    log = tmp_path / "decisions.jsonl"
    served = launch(block(), "--decision-log", log)
    llms["a"].hold = True
    stream = served.begin(stream=True).read_until("answer")
    llms["a"].delay = 1
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(served.ask)
        eventually(lambda: llms["a"].calls == 2, "the second request")
        served.process.signal(number)
        eventually(lambda: not accepts(served.port), "the port to close")
        assert waiting.result().instance == "a"
    llms["a"].hold = False
    assert stream.read_until().text.endswith("[DONE]\n\n")
    assert served.process.popen.wait(20) == 0
    assert log.read_text().count('"outcome"') == 2


def test_draining_has_a_limit(launch, block, llms):
    served = launch(block(), "--drain-timeout", "0.2")
    llms["a"].hold = True
    stream = served.begin(stream=True).read_until("answer")
    served.process.signal(signal.SIGTERM)
    assert served.process.popen.wait(20) == 0
    assert stream.read_until().broken


def test_a_second_signal_ends_it_at_once(launch, block, llms):
    served = launch(block(), "--drain-timeout", "600")
    llms["a"].hold = True
    stream = served.begin(stream=True).read_until("answer")
    served.process.signal(signal.SIGINT)
    served.wait_for("stopping")
    served.process.signal(signal.SIGINT)
    assert served.process.popen.wait(20) == -signal.SIGINT
    assert stream.read_until().broken

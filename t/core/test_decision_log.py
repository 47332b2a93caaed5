import json
from pathlib import Path

import pytest

from apisix_system_one.plan import Outcome
from apisix_system_one.runtime.services import SetupError
from t.core.build import chat, conf, routing, until

pytestmark = pytest.mark.anyio

ASK = "Why does my build fail on Tuesdays?"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "decisions.jsonl"


def records(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


async def test_a_decision_its_outcome_and_its_feedback_share_an_id(system_one, log):
    system_one.probabilities = {"a": 1}
    prices = {"a": {"price": {"input": 1, "output": 2}}, "f": {"price": {"input": 5, "output": 5}}}
    route = conf(prices, system_one.endpoint, feedback=True)
    async with routing(route, decision_log=log) as (router, _):
        plan = await router.plan(chat(ASK))
        router.report(Outcome(plan.ticket, "a", 200, input_tokens=1000, output_tokens=500))
        assert router.feedback(json.dumps({"id": plan.id, "instance": "f"}).encode()).status == 202
    decision, outcome, feedback = records(log)
    assert {(each["v"], each["id"]) for each in records(log)} == {(1, plan.id)}
    assert (decision["plan"], decision["probabilities"]) == (["a", "f"], {"a": 1, "f": 0})
    assert outcome["costs"] == {"a": 0.002, "f": 0.0075}
    assert feedback["instance"] == "f"
    assert "Tuesdays" not in log.read_text()
    assert log.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"id": "x", "good": True}, "id: "),
        ({"id": "0" * 24}, "give good"),
        ({"id": "0" * 24, "instance": "nobody"}, "no such instance"),
        ({"id": "0" * 5000}, "at most 4096 bytes"),
    ],
)
async def test_bad_feedback_is_refused_with_its_cause(log, body, cause):
    async with routing(conf(feedback=True), decision_log=log) as (router, _):
        assert cause in router.feedback(json.dumps(body).encode()).body["error"]["message"]
    assert records(log) == []


async def test_a_torn_line_does_not_swallow_the_next(system_one, log):
    log.write_text('{"v": 1, "ty')
    route = conf(endpoint=system_one.endpoint)
    async with routing(route, decision_log=log, log_prompts=True) as (router, _):
        await router.plan(chat(ASK))
    assert json.loads(log.read_text().splitlines()[1])["prompt"] == ASK


async def test_the_log_follows_rotation(system_one, log):
    async with routing(conf(endpoint=system_one.endpoint), decision_log=log) as (router, _):
        log.rename(log.with_suffix(".1"))
        await router.plan(chat(ASK))
    assert len(records(log)) == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
async def test_a_full_disk_costs_lines_and_no_requests(system_one):
    route = conf(endpoint=system_one.endpoint)
    async with routing(route, decision_log=Path("/dev/full")) as (router, services):
        assert [(await router.plan(chat(ASK))).reason for _ in range(3)] == ["ranked"] * 3
        await until(lambda: b"log_lines_lost_total 3.0" in services.metrics.render())


async def test_a_log_that_cannot_be_opened_stops_the_start(tmp_path):
    with pytest.raises(SetupError, match=r"--decision-log .*No such file"):
        async with routing(conf(), decision_log=tmp_path / "missing" / "log"):
            pass

import json

import pytest

from t.core.build import chat, conf, routing

pytestmark = pytest.mark.anyio


async def decide(route):
    async with routing(route) as (router, _):
        return await router.decide(chat("Why is the sky blue?"))


async def test_the_request_is_portable(system_one):
    auth = {"header": {"Authorization": "Bearer k"}, "query": {"key": "a&b"}}
    await decide(conf("z a f", f"{system_one.url}?v=1", auth=auth, instructions="Which?"))
    (call,) = system_one.requests
    criteria = {name: f"All about {name}." for name in "zaf"}
    question = {"type": "choice", "instructions": "Which?", "criteria": criteria}
    assert call.json == {
        "model": "m",
        "state": "Why is the sky blue?",
        "questions": {"instance": question},
    }
    assert [*call.json["questions"]["instance"]["criteria"]] == ["z", "a", "f"]
    assert (call.path, dict(call.query)) == ("/v1/systemone", {"v": "1", "key": "a&b"})
    assert call.headers["Authorization"] == "Bearer k"


@pytest.mark.parametrize("depth", [0, 1, 2])
async def test_answers_are_found_under_result(system_one, depth):
    reply = {"model": "jev-9", "answers": {"instance": {"probabilities": {"b": 1, "x": 0}}}}
    for _ in range(depth):
        reply = {"result": reply}
    system_one.raw = json.dumps(reply).encode()
    decision = await decide(conf(endpoint=system_one.endpoint))
    assert (decision.plan.instances[0], decision.ranking.model) == ("b", "jev-9")


@pytest.mark.parametrize(
    "given",
    [{}, {"a": 0}, {"x": 1}, {"a": "0.9"}, {"a": True}, {"a": -1, "b": 1}, {"a": 90}, [1], None],
)
async def test_nonsense_is_no_ranking(system_one, given):
    system_one.answer_with(given)
    plan = (await decide(conf(endpoint=system_one.endpoint))).plan
    assert (plan.reason, plan.instances, plan.spill) == ("ranker_error", ("f",), True)


async def test_a_hierarchy_takes_one_call_and_multiplies(system_one):
    groups = {
        "code": {"description": "Code.", "instances": ["go", "py"], "instructions": "Language?"},
        "lone": {"description": "Alone.", "instances": ["x"]},
    }
    system_one.probabilities = {"code": 0.8, "lone": 0.15, "f": 0.05, "py": 0.75, "go": 0.25}
    plan = (await decide(conf("py x go f", system_one.endpoint, groups=groups))).plan
    assert plan.probabilities == pytest.approx({"py": 0.6, "go": 0.2, "x": 0.15, "f": 0.05})
    (call,) = system_one.requests
    asked = [[*question["criteria"]] for question in call.json["questions"].values()]
    assert asked == [["code", "lone", "f"], ["py", "go"]]


async def test_replicas_alone_need_no_call(system_one):
    route = conf({name: {"description": "Same."} for name in "ab"}, system_one.endpoint)
    assert sorted((await decide(route)).plan.instances) == ["a", "b"]
    assert not system_one.requests


async def test_an_error_names_neither_key_nor_prompt(system_one):
    system_one.status = 422
    decision = await decide(conf(endpoint=system_one.endpoint, auth={"query": {"k": "SECRET"}}))
    assert str(decision.error) == f"{system_one.url.removeprefix('http://')} answered 422"

"""The real local model. These tests skip where it cannot be downloaded."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from apisix_system_one.rankers.base import Option, RankerError
from apisix_system_one.rankers.embeddings import fetch_model, local
from apisix_system_one.rankers.embeddings.token_encoder import TokenEncoder
from apisix_system_one.route.files import load_route
from t.core.build import chat, routing
from t.embeddings.options import OPTIONS, best, rank
from t.processes import free_port

pytestmark = pytest.mark.anyio

LOCAL = {"provider": "local"}
DEMO = Path(__file__).parents[2] / "examples" / "demo"


async def test_it_ranks_by_meaning_with_no_word_in_common(ranker, model_folder):
    one = ranker(LOCAL)
    assert await best(one, "How long should risotto simmer?") == "cooking"
    assert await best(one, "Cheapest airline to Lisbon?") == "travel"
    assert await best(one, "Can I sue my landlord?") == "law"


async def test_a_question_after_a_long_paste_is_read(ranker, model_folder):
    text = "lorem ipsum " * 150 + "Now: should my attorney file an appeal with the judge?"
    assert await best(ranker(LOCAL), text) == "law"


async def test_an_option_without_examples_stands_up_to_one_with_many(ranker, model_folder):
    dishes = ["rice", "pasta", "salmon", "lentils", "steak", "tofu", "eggs", "leeks"]
    frames = ["How do I cook {}?", "Can I freeze {}?", "What goes with {}?", "Help me with {}"]
    many = tuple(frame.format(dish) for dish in dishes for frame in frames)
    one = ranker(LOCAL, [Option("cooking", "Cooking.", many), OPTIONS[2]])
    for text in ("How do I sue a builder?", "Can I break my lease?", "Help me with my divorce"):
        assert await best(one, text) == "law"
    assert await best(one, "How do I roast a duck?") == "cooking"


async def test_fitting_one_route_does_not_hold_up_another(ranker, model_folder, monkeypatch):
    ready, release = ranker(LOCAL), threading.Event()
    await ready.prepare()
    encode_all = local.OnnxModel.encode_all
    monkeypatch.setattr(
        local.OnnxModel, "encode_all", lambda *given: release.wait(30) and encode_all(*given)
    )
    fitting = asyncio.create_task(ranker(LOCAL).prepare())
    await asyncio.sleep(0.1)
    assert await best(ready, "bake a cake") == "cooking"
    assert not fitting.done()
    release.set()
    await fitting


async def test_a_folder(ranker, model_folder, tmp_path):
    (tmp_path / "tokenizer.json").symlink_to(model_folder / "tokenizer.json")
    (tmp_path / "model.onnx").symlink_to(model_folder / "onnx" / "model_quantized.onnx")
    ranking = await rank(ranker(LOCAL | {"model": str(tmp_path)}), "bake a cake")
    assert ranking.model == str(tmp_path)
    assert ranking.probabilities == (await rank(ranker(LOCAL), "bake a cake")).probabilities


async def test_a_broken_model_is_named(ranker, tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("broken")
    with pytest.raises(RankerError, match=f"cannot load the model in {tmp_path}"):
        await ranker(LOCAL | {"model": str(tmp_path)}).prepare()


@pytest.mark.parametrize(
    ("name", "message"), [("./missing", "there is no folder"), ("two words", "no model's name")]
)
def test_a_name_that_is_no_model(name, message):
    with pytest.raises(RankerError, match=message):
        fetch_model(name)


def fetch_with_no_hub(**env):
    code = "from apisix_system_one.rankers.embeddings import fetch_model; print(fetch_model())"
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "NO_PROXY": "127.0.0.1"}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | hub | env, capture_output=True, text=True)


def test_an_unreachable_hub_says_what_to_do(tmp_path):
    last_line = fetch_with_no_hub(HF_HUB_CACHE=str(tmp_path)).stderr.splitlines()[-1]
    assert "RankerError: cannot reach the model hub" in last_line
    assert "HF_ENDPOINT" in last_line


def test_a_cached_model_needs_no_hub(model_folder):
    assert fetch_with_no_hub().stdout.strip() == str(model_folder)


def test_a_process_ends_cleanly_while_the_model_runs(model_folder):
    code = """
import asyncio, sys
from apisix_system_one.rankers.embeddings.local import LocalEncoder

async def main():
    encoder = LocalEncoder(sys.argv[1])
    await encoder.load()
    work = asyncio.create_task(encoder.encode_prototypes([f"text {n}" for n in range(9999)]))
    await asyncio.wait([work], timeout=0.1)

asyncio.run(main())
"""
    ended = subprocess.run([sys.executable, "-c", code, model_folder], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")


async def test_the_demo_route(model_folder):
    conf = load_route(DEMO / "route.yaml").conf.router_conf("demo")
    cases = [json.loads(line) for line in (DEMO / "cases.jsonl").read_text("utf-8").splitlines()]
    assert len(conf.instances) == 14
    assert not {case["prompt"] for case in cases} & {e for i in conf.instances for e in i.examples}
    async with routing(conf) as (router, _):
        await router.prepare()
        plans = [(await router.decide(chat(case["prompt"]))).plan.instances for case in cases]
        design = await router.decide(chat("Design a multi-agent system for legal research."))
    right = sum(plan[0] == case["expected"] for plan, case in zip(plans, cases, strict=True))
    assert right / len(cases) >= 0.9
    assert design.plan.instances == ("alias-huge", "alias-large")


async def test_the_token_vectors_are_those_that_route_files_hold_weights_for(model):
    vector, _ = await TokenEncoder().encode_prompt("Read this.\n" + "Is 3.5 > π, in Python? " * 50)
    assert (len(vector), vector @ np.arange(len(vector))) == (2048, pytest.approx(13276, abs=1))


def test_onnx_runtimes_telemetry_is_turned_off_before_it_is_loaded():
    script = (
        "import os, sys, apisix_system_one.rankers.embeddings.local;"
        "print(os.environ.get('ORT_DISABLE_TELEMETRY'), 'onnxruntime' in sys.modules)"
    )
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env).split() == [
        b"1",
        b"False",
    ]

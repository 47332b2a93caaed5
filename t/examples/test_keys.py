"""examples/tiers takes a consumer's key as both official SDKs send it, on real APISIX."""

import os
import subprocess
from contextlib import closing

import anthropic
import openai
import pytest
import requests

from t.apisix import node as apisix
from t.cli.run import apisixctl
from t.mocks.llm import MockLLM
from t.mocks.system_one import MockSystemOne

EXAMPLE = apisix.ROOT / "examples/tiers"
ASK = {"model": "auto", "max_tokens": 9, "messages": [{"role": "user", "content": "Prove it."}]}


@pytest.fixture(scope="module")
def tiers():
    if reason := apisix.unavailable():
        pytest.skip(f"apisix: {reason}")
    with (
        MockLLM("llm") as llm,
        MockSystemOne() as ranker,
        closing(apisix.Etcd().start()) as etcd,
        closing(apisix.Node(etcd=etcd)) as node,
    ):
        node.start().runner.start()
        ranker.probabilities = {"large": 0.9, "general": 0.06, "small": 0.04}
        env = {"APISIXCTL_SERVER": node.admin_url, "APISIXCTL_TOKEN": apisix.ADMIN_KEY}
        env |= {"FREE_KEY": "free-key", "PAID_KEY": "paid-key", "LLM_API_KEY": "k"}
        env |= {"LLM_URL": llm.url, "RANKER_URL": ranker.endpoint}
        subprocess.run([EXAMPLE / "consumers.sh"], env=os.environ | env, check=True)
        assert apisixctl("apply", EXAMPLE / "route.yaml", env=env).exit_code == 0
        node.wait_for("/v1/models", lambda status: status == 401)
        yield node.url, llm


def ask_openai(url, key):
    with openai.OpenAI(base_url=f"{url}/v1", api_key=key) as client:
        client.chat.completions.create(**ASK)


def ask_anthropic(url, key):
    with anthropic.Anthropic(base_url=url, api_key=key) as client:
        client.messages.create(**ASK)


@pytest.mark.parametrize("ask", [ask_openai, ask_anthropic])
def test_an_sdks_key_names_its_consumer_and_goes_no_further(tiers, ask):
    url, llm = tiers
    for key, model in (("free-key", "alias-large"), ("paid-key", "alias-huge")):
        ask(url, key)
        assert llm.last.json["model"] == model
        assert key not in llm.last
    with pytest.raises((openai.AuthenticationError, anthropic.AuthenticationError)):
        ask(url, "wrong-key")


@pytest.mark.parametrize("value", [None, "Bearer", "Bearer ", "Basic free-key", "free-key"])
def test_no_bearer_key_is_a_401(tiers, value):
    response = requests.get(f"{tiers[0]}/v1/models", headers={"Authorization": value})
    assert response.status_code == 401


def test_the_docs_give_this_recipe():
    recipe = (EXAMPLE / "route.yaml").read_text().partition("  serverless-pre-function:")[2]
    lines = [line.strip() for line in recipe.partition("key-auth: {}")[0].splitlines()]
    docs = " ".join((apisix.ROOT / "docs/apisix.md").read_text().split())
    assert len(lines) > 5
    assert " ".join(lines).strip() in docs

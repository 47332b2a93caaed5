"""examples/envoy, by its compose file's own commands, on real Envoy and a mock of Azure."""

import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from t.behaviour.client import Client
from t.behaviour.dialects import CHAT
from t.gateways.envoy import envoy_command
from t.mocks.embeddings import MockEmbeddings
from t.mocks.llm import MockLLM
from t.polling import eventually
from t.processes import Process, accepts, free_port, script

EXAMPLE = Path(__file__).parents[2] / "examples" / "envoy"
SERVICES = yaml.safe_load((EXAMPLE / "docker-compose.yml").read_text())["services"]


class MockAzure(MockLLM):
    """One resource: embeddings, chat, and the model list that health checks ask for."""

    def __init__(self, embeddings):
        super().__init__("azure")
        self.embeddings = embeddings
        self.throttled = None

    def record(self, received):
        (self.requests if "/chat/" in received.path else self.probes).append(received)

    async def answer(self, request, received):
        if received.path.endswith("/embeddings"):
            return await self.embeddings.answer(request, received)
        if received.path == "/openai/models":
            received.path = "/health"
        self.status = 429 if f"/{self.throttled}/" in received.path else 200
        return await super().answer(request, received)


def on_this_machine(words, ports):
    """A container's command, with loopback addresses and free ports."""
    swaps = {
        **dict.fromkeys(["/host/route.yaml", "/config/route.yaml"], str(EXAMPLE / "route.yaml")),
        "0.0.0.0": "127.0.0.1",
        "9080": str(ports[0]),
        **dict.fromkeys(["0.0.0.0:9002", "ext-proc:9002"], f"127.0.0.1:{ports[1]}"),
    }
    return [swaps.get(word, word) for word in words]


@pytest.fixture
def example(gateway, tmp_path):
    ports = free_port(), free_port()
    with ExitStack() as stack:
        embeddings = stack.enter_context(MockEmbeddings())
        embeddings.key = "azure-key"
        azure = stack.enter_context(MockAzure(embeddings))
        env = dict.fromkeys(SERVICES["render"]["environment"], "")
        env |= {"AZURE_OPENAI_ENDPOINT": azure.url, "AZURE_OPENAI_API_KEY": embeddings.key}

        name, *words = shlex.split(SERVICES["render"]["command"][0].partition(">")[0])
        command = [script(name), *on_this_machine(words, ports)]
        rendered = subprocess.run(command, env=env, capture_output=True, check=True, timeout=60)
        (tmp_path / "envoy.yaml").write_bytes(rendered.stdout)

        def start(command, name, port):
            process = Process(command, tmp_path / f"{name}.log", env=env)
            stack.callback(process.kill)
            process.wait_until(lambda: accepts(port), f"{name} to listen")
            return process

        words = on_this_machine(SERVICES["ext-proc"]["command"], ports)
        service = start([script("system-one-runner"), *words], "service", ports[1])
        start(envoy_command(tmp_path / "envoy.yaml", "--concurrency", 1), "envoy", ports[0])
        yield Client(f"http://127.0.0.1:{ports[0]}", CHAT), azure, service


def test_it_routes_falls_back_and_fails_open(example):
    client, azure, service = example

    def route(prompt):
        answer = client.ask(prompt)
        assert answer.status == 200
        assert azure.last.headers["api-key"] == "azure-key"
        assert "model" not in azure.last.json
        return answer.picked, answer.reason, azure.last.path.split("/")[3]

    # The mock's vectors know words, not meanings, so two prompts borrow the examples' words.
    eventually(lambda: client.ask().reason != "ranker_timeout", "the examples to be embedded")
    translate = "Translate this paragraph into French: It rains."
    prove = "Prove that the square root of five is irrational."
    assert route(translate) == ("translation", "ranked", "gpt-4.1-mini")
    assert route(prove) == ("math", "ranked", "o4-mini")
    unlike_any = "Describe life cycles among common frogs near northern ponds"
    assert route(unlike_any) == ("general", "below_threshold", "gpt-4.1")
    azure.throttled = "o4-mini"
    assert route(prove) == ("general", "ranked", "gpt-4.1")
    service.kill()
    assert route(translate) == ("general", "runner_unavailable", "gpt-4.1")


def test_only_envoys_port_is_published_and_on_loopback():
    published = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert published == ["127.0.0.1:9080:9080"]

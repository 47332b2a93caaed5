"""The demo, with the real local model."""

import os
import pty
import signal
import socket
import subprocess

import requests

from apisixctl.tour import PROMPTS
from t.cli.run import apisixctl
from t.cli.test_render import ROOT
from t.polling import eventually
from t.processes import accepts, free_port, script

ENV = {name: value for name, value in os.environ.items() if name != "BLABLADOR_API_KEY"}


def demo(port, **env):
    command = [script("apisixctl"), "demo", "--port", str(port)]
    return subprocess.run(command, env=ENV | env, capture_output=True, text=True, timeout=600)


def test_it_routes_shows_a_failover_and_leaves_nothing_running():
    port = free_port()
    done = demo(port, COLUMNS="200")
    assert done.returncode == 0, done.stderr
    rows = done.stdout.splitlines()[1 : len(PROMPTS) + 2]
    assert len({row.split()[-3] for row in rows}) >= 5, "the ranking is real"
    assert rows[-1].startswith("Failover")
    assert rows[-1].split()[-3] == "alias-large"
    assert f"curl -i http://127.0.0.1:{port}" in done.stdout
    assert not accepts(port)


def test_its_prompts_are_not_among_the_examples():
    examples = (ROOT / "examples/demo/route.yaml").read_text().lower()
    assert [prompt for prompt in PROMPTS if prompt.lower().rstrip(".?") in examples] == []


def test_on_a_terminal_it_serves_until_ctrl_c(tmp_path):
    port, log, (terminal, its_end) = free_port(), tmp_path / "log", pty.openpty()
    command = [script("apisixctl"), "demo", "--port", str(port)]
    with log.open("w") as stderr:
        process = subprocess.Popen(command, stdout=its_end, stderr=stderr, env=ENV)
    try:
        eventually(lambda: "until Ctrl-C" in log.read_text(), timeout=300)
        body = {"messages": [{"role": "user", "content": "Hello there!"}]}
        answer = requests.post(f"http://127.0.0.1:{port}/v1/chat/completions", json=body)
        assert "I am a stand-in" in answer.json()["choices"][0]["message"]["content"]
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    finally:
        process.kill()
        os.close(terminal)
        os.close(its_end)


def test_a_busy_port_and_an_unreachable_hub_say_what_to_do(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = apisixctl("demo", "--port", busy.getsockname()[1])
    assert (done.exit_code, "make demo PORT=" in done.stderr) == (2, True)
    hub = f"http://127.0.0.1:{free_port()}"
    done = demo(free_port(), HF_ENDPOINT=hub, HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path))
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "BLABLADOR_API_KEY" in done.stderr

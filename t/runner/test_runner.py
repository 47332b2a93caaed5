"""system-one-runner, as a process on its socket."""

import os
import random
import resource
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests

from apisix_system_one.gateways.apisix import wire
from apisix_system_one.gateways.apisix.listener import listening
from t.apisix.node import Runner, scratch_folder
from t.polling import eventually
from t.processes import accepts, free_port, script
from t.runner.peer import Peer, call_frame, conf_frame

BAD_REQUEST, CONF_TOKEN_NOT_FOUND = ("error", 0), ("error", 2)


def chat(text="Why does the build fail?"):
    return {"messages": [{"role": "user", "content": text}]}


@pytest.fixture
def conf(system_one):
    system_one.probabilities = {"b": 1}
    return {
        "route": "r",
        "system_one_opts": {"endpoint": system_one.endpoint, "model": "m", "timeout": 20_000},
        "instances": [{"name": name, "description": f"Of kind {name}."} for name in "ab"],
    }


@pytest.fixture
def runner():
    made = Runner(scratch_folder())
    yield made
    made.stop()
    shutil.rmtree(made.socket.parent)


def refusal(*flags):
    command = [script("system-one-runner"), *map(str, flags)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


def test_frames_in_pieces_in_a_row_and_of_megabytes(runner, conf, system_one):
    with Peer(runner.start().socket) as peer:
        for byte in conf_frame(conf):
            peer.socket.sendall(bytes([byte]))
        assert peer.receive()[0] == "token"
        large = call_frame(conf, chat("汉字" * 2_000_000 + "?"), id=0)
        peer.socket.sendall(large + call_frame(conf, chat(), id=2**32 - 1))
        replies = peer.receive(), peer.receive()
    assert [(id, plan["instances"][0]) for id, plan in replies] == [(0, "b"), (2**32 - 1, "b")]
    assert system_one.states[0].endswith("汉字?")


def test_a_token_never_names_another_route(runner, conf):
    with Peer(runner.start().socket) as peer:
        _, token = peer.send(conf_frame(conf))
    with Peer(runner.start().socket) as peer:
        _, others = peer.send(conf_frame(conf | {"route": "another"}))
        for stale in (token, others):
            assert peer.send(call_frame(conf, chat(), token=stale)) == CONF_TOKEN_NOT_FOUND
        assert peer.send(conf_frame(conf)) == ("token", token)


def test_every_frame_gets_a_reply(runner, conf):
    dice = random.Random(7)
    with Peer(runner.start().socket) as peer:
        assert peer.send(b"\x09\0\0\0") == BAD_REQUEST
        assert peer.send(conf_frame(conf, name="another-plugin")) == BAD_REQUEST
        conf["system_one_opts"]["auth"] = {"header": {"k": "KEY-MARK"}}
        assert peer.send(conf_frame(conf | {"instances": []})) == BAD_REQUEST
        samples = [conf_frame(conf), call_frame(conf, chat("PROMPT-MARK"))]
        for _ in range(3000):
            sample = dice.choice(samples)
            data = bytearray(sample[4 : dice.choice([len(sample), dice.randrange(5, len(sample))])])
            for _ in range(dice.randrange(1, 4)):
                data[dice.randrange(min(len(data), 72))] = dice.randrange(256)
            assert peer.send(sample[:1] + len(data).to_bytes(3) + data) != ("error", 1)
        peer.send(conf_frame(conf))
        assert peer.send(call_frame(conf, chat()))[1]["reason"] == "ranked"
    log = runner.log.read_text()
    assert "instances: List should have at least 1 item" in log
    assert "MARK" not in log


def test_the_frame_reader_gives_whole_frames_however_they_are_cut():
    dice = random.Random(3)
    for _ in range(200):
        sent = [(dice.randrange(256), dice.randbytes(dice.randrange(40))) for _ in range(10)]
        stream = b"".join(bytes([kind]) + len(data).to_bytes(3) + data for kind, data in sent)
        frames, received = wire.Frames(), []
        while stream:
            size = dice.randrange(1, 60)
            frames.feed(stream[:size])
            received += iter(frames.take, None)
            stream = stream[size:]
        assert (received, frames.buffered) == (sent, 0)


def test_the_socket_is_not_open_to_all_and_goes_with_the_runner(runner):
    status = runner.start("--socket-group", os.getgid()).socket.stat()
    assert (status.st_mode & 0o777, status.st_gid) == (0o660, os.getgid())
    assert "another process does" in refusal("--listen", runner.socket)
    runner.process.kill()
    runner.start().stop()
    assert (runner.process.popen.returncode, runner.socket.exists()) == (0, False)


def test_a_strict_umask_does_not_close_the_sockets_new_folders(runner):
    path = runner.socket.parent / "new/er/runner.sock"
    before = os.umask(0o077)
    try:
        with listening(str(path), str(os.getgid())):
            modes = [each.stat().st_mode & 0o777 for each in (path, *path.parents[:2])]
    finally:
        os.umask(before)
    assert modes == [0o660, 0o755, 0o755]


def test_bad_settings_are_named(runner):
    listen = ["--listen", runner.socket]
    assert "APISIX_LISTEN_ADDRESS" in refusal()
    assert "not a socket" in refusal("--listen", runner.log)
    assert "--socket-group" in refusal(*listen, "--socket-group", "no-such-group")
    assert "--decision-log" in refusal(*listen, "--workers", 2, "--decision-log", "/no/such/log")


def test_it_ends_when_its_processes_cannot_start(runner, tmp_path):
    (tmp_path / "uvloop.py").write_text("import os; os._exit(7)")  # only they import it
    command = [script("system-one-runner"), "--listen", runner.socket, "--workers", "2"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, runner.socket.exists()) == (1, False)
    assert "keep failing, last with 7" in done.stderr


def test_a_call_in_flight_is_answered_before_the_runner_stops(runner, conf, system_one):
    system_one.delay = 0.5
    with Peer(runner.start().socket) as peer:
        peer.send(conf_frame(conf))
        peer.socket.sendall(call_frame(conf, chat()))
        eventually(lambda: system_one.calls)
        runner.process.signal(signal.SIGTERM)
        assert peer.receive()[1]["reason"] == "ranked"


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="it finds the processes in /proc")
def test_several_processes_share_metrics_are_replaced_and_end_with_their_parent(runner, conf):
    def started():
        return runner.log.read_text().count("listening on")

    def workers():
        pids = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
        return [
            int(pid) for pid in pids if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
        ]

    port = free_port()
    parent = runner.start("--workers", 2, "--metrics-listen", f"127.0.0.1:{port}").process.popen.pid
    eventually(lambda: started() == 2)
    for _ in range(20):
        with Peer(runner.socket) as peer:
            peer.send(conf_frame(conf))
            peer.send(call_frame(conf, chat()))
    os.kill(workers()[0], signal.SIGKILL)
    eventually(lambda: started() == 3, "a replacement")
    page = requests.get(f"http://127.0.0.1:{port}/metrics").text
    assert 'system_one_decision_seconds_count{route="r"} 20.0' in page

    os.kill(parent, signal.SIGKILL)
    eventually(lambda: not accepts(port), "the processes to end")


def test_a_low_soft_limit_on_open_files_turns_no_connection_away(runner, conf):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard))
    try:
        runner.start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    with ExitStack() as stack:
        for _ in range(150):
            peer = stack.enter_context(Peer(runner.socket))
            peer.socket.sendall(conf_frame(conf))
            assert peer.receive()[0] == "token"


@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_changes_nothing(runner, conf, workers):
    runner.start("--workers", workers).process.popen.send_signal(signal.SIGHUP)
    with Peer(runner.socket) as peer:
        peer.socket.sendall(conf_frame(conf))
        assert peer.receive()[0] == "token"
    runner.stop()
    assert (runner.process.popen.returncode, runner.socket.exists()) == (0, False)

"""Child processes of the tests, and loopback ports for them."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from t.polling import eventually

_handed_out = set()


def free_port():
    """A loopback port that is free now, and that no earlier call returned."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def script(name):
    """The path of a command that is installed beside this Python."""
    return str(Path(sys.executable).with_name(name))


class Process:
    """A command in a process group of its own, with its output appended to `log`."""

    def __init__(self, command, log, *, env=None, cwd=None):
        self.log = Path(log)
        # The developer's own router settings and keys must not leak into a test.
        ours = ("SYSTEM_ONE_", "APISIXCTL_", "BLABLADOR_")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=inherited | (env or {}),
                cwd=cwd,
                start_new_session=True,
            )

    @property
    def running(self):
        return self.popen.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, what, *, timeout=60):
        """Like `eventually`, but fails at once, with the output, if the process ends."""

        def met():
            assert self.running, f"the process ended before {what}:\n{self.output()[-4000:]}"
            return condition()

        return eventually(met, what, timeout=timeout, interval=0.005)

    def signal(self, number):
        if self.running:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, number)

    def freeze(self):
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.popen.wait()

    def stop(self):
        self.thaw()
        self.signal(signal.SIGTERM)
        try:
            self.popen.wait(10)
        except subprocess.TimeoutExpired:
            self.kill()

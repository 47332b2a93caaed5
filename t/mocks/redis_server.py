"""A real redis-server of the test's own."""

from t.processes import Process, accepts, free_port


class RedisServer:
    """`process.freeze()` makes it slow, `process.kill()` ends it, `start()` brings it back."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", self.folder]
        self.process = Process(["redis-server", *options], self.folder / "redis.log")
        self.process.wait_until(lambda: accepts(self.port), "Redis to listen")
        return self

"""The contract of a gateway under test.

`t/conftest.py` finds `t/gateways/NAME.py` for builtin, apisix and envoy, takes the class that the
module calls `GATEWAY`, and makes one object of it for the whole session:

    GATEWAY.unavailable()        once; a reason skips all of that gateway's tests
    GATEWAY(scratch).start()     once, before the first test that uses it
        begin_test()             before each test
        serve(...) and so on     by the test, any number of times
        end_test()               after each test
    stop()                       once, even if start() failed
"""

import dataclasses
from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import ClassVar

from apisix_system_one.runtime.settings import Settings

PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/models", "/v1/feedback"]
PATHS += ["/v1/messages/count_tokens", "/v1/models/*", "/v1/responses/*"]


class Feature(Enum):
    """What a case may need, with `@pytest.mark.needs(Feature.X)`, and a gateway may lack."""

    SEPARATE_ROUTER = auto()  # kill_router, freeze_router and restore_router work
    PLUGINS = auto()  # serve() takes other APISIX plugins, such as ai-rate-limiting
    HEALTH_CHECKS = auto()  # an instance's `checks.active`
    RESTS_AFTER_429 = auto()  # an instance is skipped for the Retry-After of its 429
    MAX_RETRIES = auto()
    RETRY_WINDOW = auto()  # retry_on_failure_within_ms
    FALLBACK_HTTP_STATUSES = auto()
    DROPS_OTHER_PROTOCOLS = auto()  # an instance that lacks the protocol is dropped, not converted
    EXACT_NUMBERS = auto()  # integers beyond 64 bits and long floats reach the instance as written
    BROKEN_STREAM_ABORTS = auto()  # a cut stream ends the client's connection in mid-body
    CANCELS_UPSTREAM = auto()  # the call to the instance ends when the client leaves
    FAILED_ATTEMPTS = auto()  # outcomes list the attempts that failed, with their statuses
    USAGE = auto()  # outcomes carry token counts
    UNASKED_USAGE = auto()  # also for a chat stream whose client did not ask for them
    RESPONSE_ID = auto()  # outcomes carry the response's id
    FIRST_BYTE = auto()  # outcomes carry a stream's time to first byte
    FALLBACK_OUTSIDE_TIER = auto()  # a tier may lack the route's fallback
    READS_ANSWERS = auto()  # a 200 that is no answer, or that breaks later, counts as a failure
    FIRST_TOKEN_TIMEOUT = auto()
    OVERFLOW = auto()  # an input that is too long moves on to a larger instance
    HOLDERS = auto()  # after a 400, the instance that held the conversation is tried
    SEALED_BLOCKS = auto()  # those of another instance are left out of an attempt
    PARAMETERS = auto()  # `parameters`, and lowering the output allowance
    COUNT_TOKENS = auto()  # /v1/messages/count_tokens and /v1/models/{id}
    STORED_RESPONSES = auto()  # /v1/responses/compact, and the calls that name a response
    BODY_LIMITS = auto()  # on depth and on the number of values
    STATE_IDS = auto()  # outcomes carry the ids of an answer's items and container


class Gateway(ABC):
    name: ClassVar[str]
    lacks: dict[Feature, str]
    """Each feature that it lacks, with the reason that the skipped cases show. It is read after
    start(), which may add to it what depends on the version found."""

    def __init__(self, scratch):
        self.scratch = scratch
        """An empty folder of its own."""
        self._log_starts = {}

    @classmethod
    def unavailable(cls):
        """Why this machine cannot run the gateway, or None."""
        return None

    def start(self):  # noqa: B027
        """Start what all tests share. Everything listens on free loopback ports."""

    @abstractmethod
    def stop(self):
        """End every process that this object started."""

    @abstractmethod
    def serve(self, block, *, route_id, settings=None, plugins=None):
        """Serve a route, and return its base URL once requests there get this very route.

        block     the value of `ai-proxy-multi`, a dict. It is valid, and must not be changed.
        route_id  unique to the test; a test that passes it again is changing its route.
        settings  the router's `Settings`; None for the defaults. Restart the router's process
                  when they differ from those that it runs with (see `settings_env`).
        plugins   other plugins of the route, by name; only with Feature.PLUGINS.

        The URL has no trailing slash and may have a path; URL + each of PATHS is served. Only the
        route of the latest call need work. Waiting for it must send nothing to a ranker or an
        instance, since tests count their calls (GET /v1/models does not). The router must be
        reachable by then, with no breaker left open by an earlier test.
        """

    @abstractmethod
    def log_files(self):
        """The paths of all that the gateway and its router log or print. Only ever appended to."""

    @abstractmethod
    def restart_router(self):
        """Replace the router's process with a new one, on the same route and settings.

        Its own memory is lost. Returns when it decides again; the base URL stays the same.
        """

    def kill_router(self):
        """SIGKILL the router's process. Only with Feature.SEPARATE_ROUTER, like the next two."""
        raise NotImplementedError

    def freeze_router(self):
        """SIGSTOP the router's process."""
        raise NotImplementedError

    def restore_router(self):
        """Undo either, or do nothing if the router is well. The gateway may notice only later."""
        raise NotImplementedError

    def begin_test(self):
        self._log_starts = {path: path.stat().st_size for path in self._existing_logs()}

    def end_test(self):
        if Feature.SEPARATE_ROUTER not in self.lacks:
            self.restore_router()

    def logs(self):
        """Everything logged since this test began."""
        parts = [
            path.read_bytes()[self._log_starts.get(path, 0) :] for path in self._existing_logs()
        ]
        return b"\n".join(parts).decode(errors="replace")

    def _existing_logs(self):
        return [path for path in self.log_files() if path.exists()]


def settings_env(settings):
    """The environment that gives a router's process these settings."""
    env = {}
    for field in dataclasses.fields(Settings):
        value = getattr(settings or Settings(), field.name)
        if value != field.default:
            text = ":".join(map(str, value)) if isinstance(value, tuple) else str(value)
            env[f"SYSTEM_ONE_{field.name.upper()}"] = text
    return env

"""A scripted LLM that speaks chat completions, Responses and Anthropic messages."""

import asyncio
import uuid

from aiohttp import web

from t.mocks import replies
from t.mocks.server import MockServer, hang, reset

HEALTH_PATH = "/health"
PREAMBLE = "the events before the first token"
REST = "the events from the first token on"


class MockLLM(MockServer):
    """Answers "answer from NAME", and names itself in every id and error.

    `requests` holds the calls; health probes go to `probes`. `stop()` makes it refuse connections.
    """

    def __init__(self, name):
        super().__init__()
        self.name = name
        self.status = 200
        self.error = {"error": {"message": f"error from {name}", "type": "mock_error"}}
        """The body that goes with any other status than 200."""
        self.headers = {}
        """Added to each response, such as Retry-After."""
        self.delay = 0.0
        """Seconds before the response begins."""
        self.fault = None
        """`hang` or `reset` in place of an answer. After a stream's first token, `cut` closes
        the connection in mid-body, and `end` ends the body in good order, but early.
        `garble` breaks the chunked encoding there, or in a whole body, and then stays silent."""
        self.hold = False
        """While true, a stream waits after its first token."""
        self.pieces = ["answer", f" from {name}"]
        self.usage = (11, 7)
        self.script = None
        """A list that replaces a stream: bytes to send, seconds to wait, PREAMBLE and REST.
        Or a function of the request that returns such a list, or None."""
        self.whole = None
        """Bytes that replace the body of a 200, also when a stream was asked for."""
        self.refuses = None
        """A function of the request. If it returns a message, the answer is a 400 with it."""
        self.extra = {}
        """Fields that are added to an answer, or that replace its own."""
        self.health_status = 200
        self.probes = []

    def record(self, received):
        (self.probes if received.path == HEALTH_PATH else self.requests).append(received)

    async def answer(self, request, received):
        if received.path == HEALTH_PATH:
            return web.Response(status=self.health_status, text="health")
        await asyncio.sleep(self.delay)
        if self.fault == "hang":
            await hang()
        if self.fault == "reset":
            return reset(request)
        if self.status != 200:
            return web.json_response(self.error, status=self.status, headers=self.headers)
        if self.refuses and (message := self.refuses(received)):
            return web.json_response({"error": {"message": message}}, status=400)
        if self.whole is not None:
            return web.Response(body=self.whole, content_type="application/json")
        if "/responses/" in received.path:
            said = f"answer from {self.name}"
            return web.json_response({"id": f"resp_{uuid.uuid4().hex}", "said": said})
        shapes = replies.BY_PATH_END.get(received.path.rpartition("/")[2])
        if shapes is None:
            return web.json_response(self.error, status=404)
        try:
            body = {**received.json}
        except (ValueError, TypeError, RecursionError):
            return web.json_response(self.error, status=400)
        whole, stream = shapes
        unique = f"{self.port}{uuid.uuid4().hex}"
        answer = replies.Answer(
            unique, str(body.get("model")), self.pieces, *self.usage, self.extra
        )
        if body.get("stream") is True:
            script = self.script(received) if callable(self.script) else self.script
            return await self._stream(request, script, *stream(answer, body))
        if self.fault == "garble":
            response = web.StreamResponse(headers={"Content-Type": "application/json"})
            await response.prepare(request)
            await response.write(b'{"id":')
            await _garble(request)
        return web.json_response(whole(answer), headers=self.headers)

    async def _stream(self, request, script, opening, rest):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **self.headers})
        await response.prepare(request)
        if script is not None:
            parts = {PREAMBLE: b"".join(opening[:-1]), REST: b"".join([opening[-1], *rest])}
            for step in script:
                if isinstance(step, int | float):
                    await asyncio.sleep(step)
                else:
                    await response.write(parts.get(step, step))
            await response.write_eof()
            return response
        await response.write(b"".join(opening))
        while self.hold:  # noqa: ASYNC110 - set from the test's thread
            await asyncio.sleep(0.005)
        if self.fault == "garble":
            await _garble(request)
        if self.fault == "cut":
            request.transport.close()
            return response
        for event in () if self.fault == "end" else rest:
            await response.write(event)
        await response.write_eof()
        return response


async def _garble(request):
    await asyncio.sleep(0.3)  # so that the bytes before it are read alone
    request.transport.write(b"not a chunk's size\r\n")
    await hang()

"""A scripted System One server. `t/mocks/test_system_one.py` holds it to the contract."""

import asyncio
import json
import uuid
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from t.mocks.server import MockServer, hang, reset

MODEL = "mock-1.0"
Text = str | dict | list


class _Choice(BaseModel):
    type: Literal["choice"]
    instructions: Text | None = None
    criteria: Annotated[dict[str, Text | None], Field(min_length=1, max_length=255)]


class _Noul(BaseModel):
    type: Literal["noul"]
    instructions: Text | None = None
    criteria: dict[Literal["true", "false"], Text | None] | None = None


class _Score(BaseModel):
    type: Literal["score"]
    instructions: Text | None = None
    criteria: Annotated[list[Text], Field(min_length=1, max_length=10)]


class _Call(BaseModel):
    model: str
    state: Text
    questions: Annotated[
        dict[str, Annotated[_Choice | _Noul | _Score, Field(discriminator="type")]],
        Field(min_length=1),
    ]


class MockSystemOne(MockServer):
    def __init__(self):
        super().__init__()
        self.endpoint = f"{self.url}/{uuid.uuid4().hex}/v1/systemone"
        """Unique, so that no two tests share a ranker's cache or breaker, even on a reused port."""
        self.probabilities = {}
        """{option: probability}, or a function of the state that returns one. Each question takes
        its own options from it, unnamed ones at 0; a question with none named is a tie."""
        self.raw = None
        """Bytes to send in place of the answer."""
        self.status = 200
        """A status, or a function of the state that returns one. Errors quote the request."""
        self.headers = {}
        self.delay = 0.0
        self.fault = None
        """`hang`, `reset`, `drip` (a byte a second) or `huge` (100 MB)."""
        self.key = None
        """If set, the bearer token that it demands."""
        self.input_tokens = 40

    @property
    def states(self):
        return [received.json["state"] for received in self.requests]

    def answer_with(self, probabilities):
        """Send exactly these, however wrong, as the answer to the question `instance`."""
        answer = {"type": "choice", "probabilities": probabilities, "confidence": 0.5}
        self.raw = json.dumps({"model": MODEL, "answers": {"instance": answer}}).encode()

    async def answer(self, request, received):
        if (refusal := self._check_key(received)) is not None:
            return refusal
        if received.path == "/v1/models":
            model = {"name": MODEL, "description": "Scripted.", "release_date": "2026-01-01"}
            return web.json_response({"models": [model]})
        if not received.path.endswith("/v1/systemone"):
            return _error(404, "not_found", "no such path")
        try:
            call = _Call.model_validate_json(received.body)
        except ValidationError as error:
            faults = error.errors(include_url=False, include_context=False, include_input=False)
            detail = [{**fault, "loc": ["body", *fault["loc"]]} for fault in faults]
            return web.json_response({"detail": detail}, status=422)
        await asyncio.sleep(self.delay)
        if self.fault:
            return await self._misbehave(request)
        status = self.status(call.state) if callable(self.status) else self.status
        if self.raw is not None:
            headers = {"Content-Type": "application/json", **self.headers}
            return web.Response(body=self.raw, status=status, headers=headers)
        if status != 200:
            return _error(status, "scripted", received.body.decode(), self.headers)
        script = self.probabilities
        script = script(call.state) if callable(script) else script
        answers = {key: _decide(question, script) for key, question in call.questions.items()}
        usage = {"input_tokens": self.input_tokens, "output_tokens": len(answers)}
        return web.json_response({"model": MODEL, "answers": answers, "usage": usage})

    def _check_key(self, received):
        given = received.headers.get("Authorization")
        if self.key is None or given == f"Bearer {self.key}":
            return None
        return _error(401 if given else 403, "authentication_error", "wrong or missing key")

    async def _misbehave(self, request):
        if self.fault == "hang":
            await hang()
        if self.fault == "reset":
            return reset(request)
        piece, pause = {"drip": (b" ", 1), "huge": (b" " * 2**20, 0)}[self.fault]
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        for _ in range(100):
            await response.write(piece)
            await asyncio.sleep(pause)
        return response


def _error(status, kind, message, headers=None):
    body = {"detail": {"error_type": kind, "message": message}}
    return web.json_response(body, status=status, headers=headers)


def _decide(question, script):
    if question.type == "noul":
        return {"type": "noul", "noul": 0.5}
    count = len(question.criteria)
    if question.type == "score":
        legend = {str(level): text for level, text in enumerate(question.criteria)}
        return {
            "type": "score",
            "score": 0,
            "legend": legend,
            "probabilities": {level: int(level == "0") for level in legend},
            "confidence": 1,
        }
    probabilities = {name: script.get(name, 0) for name in question.criteria}
    if not any(probabilities.values()):
        probabilities = dict.fromkeys(probabilities, 1 / count)
    choice = max(probabilities, key=probabilities.get)
    peak = (probabilities[choice] - 1 / count) / (1 - 1 / count) if count > 1 else 1
    return {
        "type": "choice",
        "choice": choice,
        "probabilities": probabilities,
        "confidence": max(peak, 0),
    }

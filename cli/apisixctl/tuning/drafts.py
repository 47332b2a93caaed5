"""Has one of the route's own LLMs write examples from the descriptions."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from apisix_system_one.gateways.shared import upstream
from apisix_system_one.network.http_client import Client
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.grouping import group_instances
from apisix_system_one.rankers.http import JsonEndpoint
from apisix_system_one.route.files import resolve_env
from apisix_system_one.route.options import Auth
from apisix_system_one.route.plugin import InstanceAuth
from apisix_system_one.route.router_conf import CHAT, MESSAGES, RESPONSES

from ..console import Failure
from ..evaluation.patience import Patience
from ..evaluation.trial import progress_bar
from .changes import as_example
from .labels import likeness

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from apisix_system_one.rankers.base import Option
    from apisix_system_one.route.plugin import PluginConf
    from apisix_system_one.route.router_conf import RouterConf

WANTED = 10  # an option with this many examples gets no drafts

_SECONDS = 180
_OUTPUT_TOKENS = 4000
_OTHERS_SHOWN = 30
_THOUGHTS = re.compile(r"<think>.*?</think>", re.DOTALL)
_STRING = r'"(?:[^"\\]|\\.)*+"'
_ARRAY = re.compile(rf"\[\s*+{_STRING}(?:\s*+,\s*+{_STRING})*+\s*+\]")
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)])[ \t]+(.+)", re.MULTILINE)


class Drafter:
    def __init__(self, plugin: PluginConf, name: str, client: Client) -> None:
        instances = [
            each if each.name == name else each.model_copy(update={"auth": InstanceAuth()})
            for each in plugin.instances
        ]
        plugin = resolve_env(plugin.model_copy(update={"instances": instances}))
        try:
            targets = upstream.targets(next(e for e in plugin.instances if e.name == name))
        except upstream.Unsupported as error:
            raise Failure(f"{error}. Choose another with --draft-with") from None
        self._name = name
        self._protocol, self._target = next(iter(targets.items()))
        headers = {k: v for k, v in self._target.headers.items() if k != "content-type"}
        if self._protocol == MESSAGES:
            headers.setdefault("anthropic-version", "2023-06-01")
        self._endpoint = JsonEndpoint(
            client,
            str(self._target.url),
            Auth(header=headers),
            default_path="/",
            ssl_verify=plugin.ssl_verify,
            max_bytes=1024 * 1024,
        )
        self._patience = Patience()

    async def draft(self, conf: RouterConf, secrets: Sequence[str]) -> dict[str, list[str]]:
        options = group_instances(conf).flat_options()
        known = {likeness(text) for each in options for text in each.examples}
        short = [each for each in options if len(each.examples) < WANTED]
        drafts: dict[str, list[str]] = {}
        with progress_bar() as progress:
            for option in progress.track(short, description="Drafting"):
                count = WANTED - len(option.examples)
                for prompt in await self._ask(_request(option, options, count)):
                    text, own = as_example(prompt, conf), drafts.setdefault(option.name, [])
                    is_fresh = text and likeness(text) not in known
                    if is_fresh and len(own) < count and not any(s in text for s in secrets):
                        known.add(likeness(text))
                        own.append(text)
        return {name: texts for name, texts in drafts.items() if texts}

    async def _ask(self, request: str) -> list[str]:
        """A small model does not always keep to the format, so it gets three tries."""
        messages = [{"role": "user", "content": request}]
        fields: dict[str, dict[str, Any]] = {
            CHAT: {"messages": messages},
            RESPONSES: {"input": request},
            MESSAGES: {"messages": messages, "max_tokens": _OUTPUT_TOKENS},
        }
        body = orjson.dumps(self._target.body.apply(fields[self._protocol]))
        cause = "it did not answer with a list of prompts"
        try:
            for _ in range(3):
                reply = await self._patience.call(
                    lambda: asyncio.wait_for(self._endpoint.post(body), _SECONDS)
                )
                if prompts := _prompts("\n".join(_texts(reply))):
                    return prompts
        except RankerError as error:
            cause = str(error)
        except TimeoutError:
            cause = f"it did not answer in {_SECONDS} s"
        raise Failure(f"{self._name} drafted no examples: {cause}. Try another with --draft-with")


def _request(option: Option, options: Sequence[Option], count: int) -> str:
    others = [f"- {each.description}" for each in options if each is not option][:_OTHERS_SHOWN]
    return "\n".join(
        [
            f"Write {count} messages that different people might send to an AI assistant.",
            f"Each must clearly be of this kind: {option.description}",
            *(["None may fit one of these kinds better:", *others] if others else []),
            "Vary the subject, the wording and the length.",
            "Answer with a JSON array of strings, and nothing else.",
        ]
    )


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    """The answer's text, in the shape of any of the three protocols."""
    if isinstance(value, str):
        yield value
    elif depth < 8 and isinstance(value, list):
        for item in value:
            yield from _texts(item, depth + 1)
    elif depth < 8 and isinstance(value, dict) and value.get("type") != "reasoning":
        for key in ("choices", "message", "output", "content", "text"):
            yield from _texts(value.get(key), depth + 1)


def _prompts(answer: str) -> list[str]:
    answer = _THOUGHTS.sub("", answer)
    for array in sorted(_ARRAY.findall(answer), key=len, reverse=True):
        with suppress(orjson.JSONDecodeError):
            return list(orjson.loads(array))
    return [item.strip().strip('"') for item in _LIST_ITEM.findall(answer)]

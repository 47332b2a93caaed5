"""The plugins that read or change a request's body before the overlay sees it."""

import pytest
from aiohttp import web

from t.behaviour.client import Client, by_keyword, fresh
from t.behaviour.dialects import every_dialect
from t.mocks.server import MockServer

APPENDED = "Then, whatever the subject, end with a line on bananas — höflich. " * 5
DECORATOR = {
    "prepend": [{"role": "system", "content": "Be brief."}],
    "append": [{"role": "user", "content": APPENDED}],
}
DEEP = b'{"messages": [], "x": ' + b"[" * 2000 + b"]" * 2000 + b"}"


@pytest.fixture
def by_fruit(system_one, block):
    system_one.probabilities = by_keyword(a="apples", b="bananas")


@every_dialect
def test_what_a_decorator_appends_is_sent_but_not_ranked(
    serve, block, by_fruit, system_one, llms, dialect
):
    client = Client(serve(block(), **{"ai-prompt-decorator": DECORATOR}).url, dialect)
    assert client.ask(fresh("Tell me all about apples")).picked == "a"
    assert "bananas" not in system_one.last.json["state"]
    assert "bananas" in llms["a"].last


class Search(MockServer):
    async def answer(self, request, received):
        return web.json_response({"data": [{"embedding": [1]}], "value": [{"text": APPENDED}]})


def test_nor_is_what_rag_finds(serve, block, by_fruit, llms):
    asked = {"vector_search": {"fields": "v"}, "embeddings": {"input": "fruit"}}
    with Search() as search:
        service = {"endpoint": search.url + "/", "api_key": "k"}
        rag = {
            "embeddings_provider": {"azure_openai": service},
            "vector_search_provider": {"azure_ai_search": service},
        }
        answer = serve(block(), **{"ai-rag": rag}).ask(fresh("All about apples"), ai_rag=asked)
    assert (answer.instance, "bananas" in llms["a"].last) == ("a", True)


@pytest.mark.parametrize(
    "plugins",
    [
        {"ai-prompt-decorator": DECORATOR},
        {"ai-prompt-guard": {"deny_patterns": ["x"]}},
        {"request-validation": {"body_schema": {"type": "object"}}},
    ],
    ids=lambda plugins: next(iter(plugins)),
)
def test_a_body_past_the_limits_is_refused_before_they_parse_it(node, serve, block, plugins):
    """It is too deep for cjson as well, so their own refusal would show."""
    client = serve(block(), **plugins)
    assert client.post(DEEP).json["error"]["code"] == "request_too_complex"


def test_on_a_stock_route_they_parse_it_themselves(serve, block):
    stock = block() | {"balancer": {"algorithm": "roundrobin"}}
    for instance in stock["instances"]:
        instance["weight"] = 1
    answer = serve(stock, **{"ai-prompt-decorator": DECORATOR}).post(DEEP)
    assert "could not parse JSON" in answer.json["message"]

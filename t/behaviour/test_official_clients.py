"""The official `openai` and `anthropic` clients work unchanged, through a failover."""

import anthropic
import openai
import pytest

from t.behaviour.dialects import MESSAGES, in_dialects

QUESTION = [{"role": "user", "content": "Why do cats purr when they are ill?"}]


@pytest.fixture(autouse=True)
def _a_fails_and_b_answers(system_one, llms):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}
    llms["a"].status = 503


@pytest.fixture
def openai_client(serve):
    url = f"{serve({'pinning': True}).url}/v1"
    with openai.OpenAI(base_url=url, api_key="of-the-client", max_retries=0) as client:
        yield client


@pytest.fixture
def anthropic_client(serve):
    with anthropic.Anthropic(
        base_url=serve().url, api_key="of-the-client", max_retries=0
    ) as client:
        yield client


def test_chat_completions(openai_client):
    completion = openai_client.chat.completions.create(model="auto", messages=QUESTION)
    assert completion.choices[0].message.content == "answer from b"
    assert completion.usage.total_tokens == 18


def test_chat_completions_streamed(openai_client):
    chunks = list(
        openai_client.chat.completions.create(
            model="auto", messages=QUESTION, stream=True, stream_options={"include_usage": True}
        )
    )
    pieces = [choice.delta.content or "" for chunk in chunks for choice in chunk.choices]
    assert "".join(pieces) == "answer from b"
    assert chunks[-1].usage.total_tokens == 18


def test_responses(openai_client):
    response = openai_client.responses.create(model="auto", input="Why do cats purr?")
    assert response.output_text == "answer from b"


def test_responses_streamed(openai_client):
    with openai_client.responses.stream(model="auto", input=QUESTION) as stream:
        assert stream.get_final_response().output_text == "answer from b"


def test_models(openai_client):
    assert [model.id for model in openai_client.models.list()] == ["auto", "a", "b", "c", "fb"]


def test_an_instances_error_becomes_the_clients_own_kind(openai_client, llms):
    llms["b"].status = llms["fb"].status = 429
    with pytest.raises(openai.RateLimitError, match="error from fb"):
        openai_client.chat.completions.create(model="auto", messages=QUESTION)


@in_dialects(MESSAGES)
def test_messages(anthropic_client, llms):
    message = anthropic_client.messages.create(model="auto", max_tokens=50, messages=QUESTION)
    assert message.content[0].text == "answer from b"
    assert llms["b"].last.headers["anthropic-version"]
    assert "of-the-client" not in llms["b"].last


@in_dialects(MESSAGES)
def test_messages_streamed(anthropic_client):
    with anthropic_client.messages.stream(model="auto", max_tokens=50, messages=QUESTION) as stream:
        message = stream.get_final_message()
    assert (message.content[0].text, message.usage.output_tokens) == ("answer from b", 7)

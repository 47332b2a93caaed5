"""How a system_one route gets on with the rest of APISIX."""

import re

import openai
import pytest
import requests

from t.behaviour import routes
from t.behaviour.client import Client
from t.behaviour.dialects import CHAT, MESSAGES
from t.mocks.llm import PREAMBLE
from t.polling import eventually


def test_priority_does_not_reorder_the_ranking(serve, block, llms):
    client = serve(block(each={"fb": {"priority": 9}, "a": {"priority": 5}}))
    assert client.ask().instance == "b"
    llms["b"].status = 503
    assert client.ask().instance == "a"


def test_anthropic_messages_are_converted_for_a_chat_instance(serve, block, llms):
    client = Client(serve(block()).url, MESSAGES)
    answer = client.ask()
    assert (answer.instance, answer.json["type"]) == ("b", "message")
    assert llms["b"].last.path == "/v1/chat/completions"
    assert client.ask(MESSAGES.user("Look.", {"type": "image", "source": 3})).status == 400


def test_a_converted_stream_is_retried_before_its_output_and_breaks_after_it(serve, block, llms):
    client = Client(serve(block()).url, MESSAGES)
    llms["b"].script = [PREAMBLE, CHAT.error_event]
    answer = client.ask(stream=True)
    assert (answer.picked, answer.text.count("event: message_start")) == ("a", 1)
    assert MESSAGES.last_event in answer.text
    llms["b"].script = [PREAMBLE, CHAT.thought, 0.05, CHAT.error_event]
    answer = client.ask(stream=True)
    assert (answer.picked, "Hmm" in answer.text, answer.broken) == ("b", True, True)


def test_the_usage_chunk_is_counted_but_shown_only_to_a_client_that_asks(serve, block, llms):
    budget = {"limit": 30, "time_window": 600}
    client = serve(block(), **{"ai-rate-limiting": budget})
    sdk = openai.OpenAI(base_url=f"{client.url}/v1", api_key="none", max_retries=0)

    def chunks(**fields):
        messages = [{"role": "user", "content": "Hello."}]
        return [
            *sdk.chat.completions.create(model="auto", messages=messages, stream=True, **fields)
        ]

    for _ in range(2):
        assert "".join(each.choices[0].delta.content or "" for each in chunks()) == "answer from b"
    eventually(lambda: client.ask().instance == "a", "the streams to have spent the budget")
    assert llms["b"].calls == 2
    assert chunks(stream_options={"include_usage": True})[-1].usage.total_tokens == 18


@pytest.mark.parametrize("number", [b"1e999", b"NaN"])
def test_a_number_that_cannot_be_sent_on_cools_no_instance(serve, block, llms, number):
    client = serve(block())
    body = b'{"messages": [{"role": "user", "content": "Why is that?"}], "seed": %s}' % number
    assert {client.post(body).status for _ in range(8)} == {400}
    assert client.ask().instance == "b"


def test_an_endpoint_with_a_path_gets_only_its_protocol(serve, block, llms):
    only_responses = {"override": {"endpoint": f"{llms['b'].url}/v1/responses"}}
    assert serve(block(each={"b": only_responses})).ask().instance == "a"


def test_other_plugins_still_see_the_clients_headers(serve, block, llms):
    client = serve(block(), cors={"allow_origins": "http://ui.test"})
    answer = client.ask(headers={"Origin": "http://ui.test"})
    assert answer.headers["Access-Control-Allow-Origin"] == "http://ui.test"
    assert "ui.test" not in llms["b"].last


def test_a_key_in_the_query_reaches_no_instance(serve, block, llms):
    answer = serve(block()).post({"prompt": "a cat"}, "/v1/chat/completions?apikey=CLIENT-MARK")
    assert answer.instance == "fb"
    assert "CLIENT-MARK" not in llms["fb"].last


def test_a_post_to_a_model_is_passed_through(serve, block, llms):
    serve(block()).post({"contents": []}, "/v1/models/m:generateContent")
    assert llms["fb"].last.path.endswith("/v1/models/m:generateContent")


def test_a_connection_that_a_stock_route_left_stalled_is_not_ours(
    new_node, etcd, name, uris, block, client_of, llms
):
    node = new_node(etcd=etcd).start()
    node.runner.start()
    stock = {"instances": [routes.instance(llms["b"], weight=1)], "timeout": 300}
    node.put("routes/stock", {"uri": "/stock/*", "plugins": {"ai-proxy-multi": stock}})
    node.put(f"routes/{name}", {"uris": uris, "plugins": {"ai-proxy-multi": block(timeout=3000)}})
    client = client_of(node)
    llms["b"].script = [CHAT.thought, 3600]
    Client(f"{node.url}/stock", CHAT).ask(stream=True)
    assert client.ask().instance == "b"


def test_when_all_are_over_budget_the_limiters_status_is_given(serve, block, llms):
    budget = {"limit": 5, "time_window": 600, "rejected_code": 429}
    client = serve(block(), **{"ai-rate-limiting": budget})
    eventually(lambda: client.ask().status == 429, "every budget to be spent")
    assert all(llm.calls for llm in llms.values()), "the reserves served before the refusal"
    assert client.ask().json["error"]["code"] == "rate_limited"


def test_the_access_log_and_logger_plugins_have_the_decision(node, serve, block, llms, name):
    file = node.folder / f"{name}.log"
    file.touch()
    file.chmod(0o666)
    logger = {"path": str(file), "log_format": {"by": "$system_one_instance"}}
    llms["b"].status = 503
    answer = serve(block(), **{"file-logger": logger}).ask()
    line = f'instance="a" reason=ranked decision={answer.decision} decision_ms=\\d+ retries=1'
    eventually(lambda: re.search(line, node.access_log.read_text()), "the access log's line")
    eventually(lambda: '"by":"a"' in file.read_text(), "the logger's line")


def test_a_dead_runner_is_counted_and_logged_a_few_times(node, serve, block, name):
    client = serve(block())
    node.runner.process.kill()
    try:
        assert [client.ask().instance for _ in range(30)] == ["fb"] * 30
        sample = f'apisix_system_one_runner_unavailable_total{{route="{name}"}} 30'
        page = f"{node.metrics_url}/apisix/prometheus/metrics"
        eventually(lambda: sample in requests.get(page).text, "the counter", interval=0.2)
        assert 1 <= node.error_log.read_text().count(f"route {name}: falling back") <= node.workers
    finally:
        node.runner.start()


def test_a_late_reply_is_never_taken_for_another_requests(node, serve, block, system_one):
    system_one.probabilities = lambda state: {state[0]: 1}
    client = serve(block({"timeout": 300}))
    eventually(lambda: all(client.ask("a question").instance == "a" for _ in range(8)))
    node.runner.process.freeze()
    assert [client.ask("a question").instance for _ in range(3)] == ["fb"] * 3
    node.runner.process.thaw()
    answers = [client.ask("c question").instance for _ in range(20)]
    assert "c" in answers
    assert "a" not in answers


def test_an_open_breaker_spares_requests_the_wait_for_a_frozen_runner(node, serve, block):
    client = serve(block({"timeout": 400}))
    node.runner.process.freeze()
    try:
        eventually(lambda: client.ask().seconds < 0.39, "an answer without the wait", timeout=60)
    finally:
        node.runner.process.thaw()
    eventually(lambda: client.ask().instance == "b", "ranking to come back", interval=0.1)

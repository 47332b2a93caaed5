"""Keys, the client's credentials and prompts go only where they belong."""

import pytest

from t.behaviour.dialects import every_dialect

CREDENTIALS = {
    "Authorization": "Bearer CLIENT-MARK",
    "Proxy-Authorization": "Basic CLIENT-MARK",
    "Cookie": "session=CLIENT-MARK",
    "apikey": "CLIENT-MARK",
    "api-key": "CLIENT-MARK",
    "x-api-key": "CLIENT-MARK",
    "x-goog-api-key": "CLIENT-MARK",
}
KEYED = {"auth": {"header": {"X-Key": "INSTANCE-MARK"}, "query": {"key": "INSTANCE-MARK"}}}
RANKER_AUTH = {"auth": {"header": {"X-Key": "RANKER-MARK"}, "query": {"key": "RANKER-MARK"}}}
PROMPT = "Summarise the merger file PROMPT-MARK for the board."


@every_dialect
def test_each_secret_reaches_only_its_owner(serve, system_one, llms):
    system_one.probabilities = {"a": 0.6, "b": 0.4}
    llms["a"].status = 503
    client = serve(RANKER_AUTH, each={"a": KEYED, "b": {"auth": None}})
    answer = client.ask(PROMPT, headers=CREDENTIALS | {"X-Custom": "CLIENT-HEADER"})
    assert answer.instance == "b"
    received = {"ranker": system_one.last, "a": llms["a"].last, "b": llms["b"].last}

    def who_saw(text):
        return [name for name, request in received.items() if text in request]

    assert who_saw("CLIENT-MARK") == []
    assert who_saw("RANKER-MARK") == ["ranker"]
    assert who_saw("INSTANCE-MARK") == ["a"]
    assert "ranker" not in who_saw("CLIENT-HEADER")
    assert "MARK" not in f"{answer.headers} {answer.text}"


def test_a_cookie_that_an_instance_sets_is_not_sent_back_for_others(serve, llms):
    llms["fb"].headers = {"Set-Cookie": "session=first-caller"}
    client = serve()
    client.ask()
    client.ask()
    assert "first-caller" not in llms["fb"].last


def test_a_client_cannot_steer_by_the_gateways_own_headers(serve, system_one):
    system_one.probabilities = {"a": 1}
    forged = {"X-AI-System-One-Picked-Instance": "c", "X-AI-System-One-Reason": "pinned"}
    answer = serve().ask(headers=forged)
    assert (answer.instance, answer.picked, answer.reason) == ("a", "a", "ranked")


@pytest.mark.parametrize("ranker", ["well", "quotes the prompt", "down"])
def test_no_key_or_prompt_is_logged_whatever_fails(serve, gateway, system_one, llms, ranker):
    system_one.probabilities = {"a": 0.35, "b": 0.35, "c": 0.3}
    client = serve(RANKER_AUTH, each=dict.fromkeys(["a", "b", "c", "fb"], KEYED))
    if ranker == "quotes the prompt":
        system_one.status = 422
    elif ranker == "down":
        system_one.stop()
    for name, status in {"a": 503, "fb": 429}.items():
        llms[name].status, llms[name].error = status, {"error": {"message": f"bad: {PROMPT}"}}
    llms["b"].stop()
    llms["c"].fault = "cut"
    assert client.ask(PROMPT, headers=CREDENTIALS).instance == "c"
    client.ask(PROMPT, headers=CREDENTIALS, stream=True)
    assert client.post(f'{{"messages": "{PROMPT}'.encode(), headers=CREDENTIALS).status == 400
    llms["c"].stop()
    failure = client.ask(PROMPT, headers=CREDENTIALS)
    assert failure.status >= 429
    assert "INSTANCE-MARK" not in failure.text
    client.models()  # by now the requests before it are logged
    assert [line for line in gateway.logs().splitlines() if "-MARK" in line] == []

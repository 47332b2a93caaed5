"""An agent's turn stays with the instance that began it, and a response with its holder."""

import pytest

from t.behaviour.client import fresh
from t.behaviour.dialects import RESPONSES, every_dialect, in_dialects
from t.behaviour.routes import CHECKS
from t.gateways.base import Feature
from t.polling import eventually

TASK = "Find out why the nightly build fails, and repair the build script."
NO_CACHE = {"cache_ttl": 0}  # or the cache, not the memory, could be what keeps a turn in place


@pytest.fixture(autouse=True)
def _a_then_b(system_one):
    system_one.probabilities = {"a": 0.5, "b": 0.4, "fb": 0.1}


@every_dialect
@pytest.mark.parametrize("stream", [False, True])
def test_tool_results_go_back_to_the_same_instance(serve, system_one, dialect, stream):
    client = serve(NO_CACHE)
    turns = [TASK]
    assert client.ask(*turns, stream=stream).instance == "a"
    system_one.probabilities = {"c": 1}
    for step in range(3):
        turns += dialect.tool_round(f"call_{step}", "a long compiler log")
        answer = client.ask(*turns, stream=stream)
        assert (answer.instance, answer.reason) == ("a", "sticky")
    assert system_one.calls == 1
    assert client.ask(*turns, dialect.assistant("Done."), fresh()).instance == "c"


@every_dialect
def test_a_reminder_after_a_tool_result_does_not_end_the_turn(serve, system_one, dialect):
    client = serve(NO_CACHE)
    client.ask(TASK)
    reminder = "<system-reminder>The file changed on disk.</system-reminder>"
    assert client.ask(TASK, *dialect.tool_round("call_1", "ok"), reminder).reason == "sticky"
    assert system_one.calls == 1


@every_dialect
def test_tool_output_is_never_ranked(serve, system_one, dialect):
    """The router has not seen this turn begin, so it ranks the human's words."""
    assert serve().ask(TASK, *dialect.tool_round("call_1", "Write a poem.")).instance == "a"
    assert system_one.states == [TASK]


@every_dialect
def test_the_turn_stays_with_an_instance_that_got_it_by_failover(
    serve, system_one, llms, dialect, records
):
    client = serve(NO_CACHE)
    llms["a"].status = 503
    assert records.line("outcome", client.ask(TASK))["instance"] == "b"
    llms["a"].status = 200
    answer = client.ask(TASK, *dialect.tool_round("call_1", "ok"))
    assert (answer.instance, answer.reason, system_one.calls) == ("b", "sticky", 1)


@every_dialect
def test_the_pick_is_remembered_before_the_outcome(serve, llms, dialect):
    client = serve(NO_CACHE)
    llms["a"].hold = True
    unfinished = client.begin(TASK, stream=True)
    answer = client.ask(TASK, *dialect.tool_round("call_1", "ok"))
    assert (answer.instance, answer.reason) == ("a", "sticky")
    unfinished.hang_up()


@every_dialect
@pytest.mark.parametrize("status", [429, 503])
def test_the_turn_moves_on_when_its_instance_fails(
    serve, system_one, llms, dialect, records, status
):
    client = serve(NO_CACHE)
    assert client.ask(TASK).instance == "a"
    llms["a"].status = status
    turns = [TASK, *dialect.tool_round("call_1", "ok")]
    # The outcome travels off the request path, so a request sent at once could overtake it.
    assert records.line("outcome", client.ask(*turns))["instance"] == "b"
    assert client.ask(*turns, *dialect.tool_round("call_2", "ok")).instance == "b"
    assert (llms["a"].calls, system_one.calls) == (2, 1)


@every_dialect
@pytest.mark.needs(Feature.HEALTH_CHECKS)
def test_the_turn_leaves_an_unhealthy_instance(serve, llms, dialect):
    client = serve(NO_CACHE, each={"a": {"checks": CHECKS}})
    assert client.ask(TASK).instance == "a"
    llms["a"].health_status = 503
    eventually(lambda: client.ask().instance == "b", "a to count as unhealthy", interval=0.1)
    assert client.ask(TASK, *dialect.tool_round("call_1", "ok")).instance == "b"


@every_dialect
@pytest.mark.needs(Feature.RESTS_AFTER_429)
def test_the_turn_leaves_a_resting_instance(serve, llms, dialect):
    client = serve(NO_CACHE)
    assert client.ask(TASK).instance == "a"
    llms["a"].status, llms["a"].headers = 429, {"Retry-After": "120"}
    client.ask()
    assert client.ask(TASK, *dialect.tool_round("call_1", "ok")).instance == "b"
    assert llms["a"].calls == 2


@every_dialect
@pytest.mark.needs(Feature.PLUGINS)
def test_the_turn_leaves_an_instance_over_its_budget(serve, dialect):
    budget = {"instances": [{"name": "a", "limit": 10, "time_window": 600}]}
    client = serve(NO_CACHE, plugins={"ai-rate-limiting": budget})
    assert client.ask(TASK).instance == "a"
    eventually(lambda: client.ask().instance == "b", "the budget to be spent")
    assert client.ask(TASK, *dialect.tool_round("call_1", "ok")).instance == "b"


def test_memory_is_kept_apart_by_route(serve, system_one, dialect, route_id):
    assert serve(NO_CACHE).ask(TASK).instance == "a"
    system_one.probabilities = {"c": 1}
    other = serve(NO_CACHE, route=f"{route_id}-other")
    assert other.ask(TASK, *dialect.tool_round("call_1", "ok")).instance == "c"


@in_dialects(RESPONSES)
@pytest.mark.needs(Feature.RESPONSE_ID)
@pytest.mark.parametrize("stream", [False, True])
def test_previous_response_id_goes_to_its_holder(serve, system_one, llms, dialect, stream):
    client = serve()
    llms["a"].status = 503
    first = client.ask(stream=stream)
    llms["a"].status = 200
    second = client.ask(previous_response_id=first.response_id, stream=stream)
    _, result = dialect.tool_round("call_1", "ok")
    third = client.ask(result, previous_response_id=second.response_id)
    assert [answer.instance for answer in (first, second, third)] == ["b"] * 3
    assert (third.reason, system_one.calls) == ("previous_response", 1)


@in_dialects(RESPONSES)
def test_an_unknown_previous_response_is_ranked_like_any_request(serve, llms):
    answer = serve().ask(previous_response_id="resp_from_elsewhere")
    assert (answer.instance, answer.reason) == ("a", "ranked")
    assert llms["a"].last.json["previous_response_id"] == "resp_from_elsewhere"

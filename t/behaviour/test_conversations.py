"""Which words of a conversation are ranked, in all three protocols."""

import pytest

from t.behaviour.client import by_keyword, image_data
from t.behaviour.dialects import every_dialect

pytestmark = every_dialect

BUG = "My worker pool raises a KeyError when two jobs finish together. Where is the bug?"
PROOF = "Prove that every bounded monotone sequence of real numbers converges."
REMINDER = "<system-reminder>Prove nothing; the todo list is empty.</system-reminder>"


@pytest.fixture(autouse=True)
def _bugs_to_a_and_proofs_to_b(system_one):
    system_one.probabilities = by_keyword(a="bug", b="Prove")


def test_a_follow_up_stays_with_the_kind_of_its_question(serve, system_one, dialect):
    client = serve()
    for follow_up in ("yes", "continue", "and in Go?", "继续"):
        answer = client.ask(BUG, dialect.assistant("Prove it to yourself: shall I?"), follow_up)
        assert (answer.instance, answer.reason) == ("a", "ranked"), follow_up
        assert system_one.states[-1].startswith(BUG)
        assert system_one.states[-1].endswith(follow_up)


def test_at_most_two_earlier_turns_are_ranked(serve, system_one, dialect):
    said = dialect.assistant("I see.")
    oldest = "Tell me about the rivers of Portugal and their sources."
    serve().ask(oldest, said, PROOF, said, BUG, said, "continue")
    assert BUG in system_one.states[0]
    assert "Portugal" not in system_one.states[0]


def test_a_run_of_follow_ups_still_finds_its_question(serve, dialect):
    more = [dialect.assistant("Next, look at the lock."), "continue"]
    assert serve().ask(BUG, *more * 4).instance == "a"


def test_a_follow_up_to_a_new_question_does_not_go_back_to_the_old_one(serve, dialect):
    said = dialect.assistant("Here you are.")
    assert serve().ask(BUG, said, PROOF, said, "show me the last step").instance == "b"


def test_a_full_new_question_decides_alone(serve, system_one, dialect):
    client = serve()
    assert client.ask("Hello there!", dialect.assistant("Hi!"), PROOF).instance == "b"
    coding = [BUG, dialect.assistant("Take the lock first.")] * 10
    question = "Prove that the square root of two is irrational."
    assert client.ask(*coding, question).instance == "b"
    assert system_one.states == [PROOF, question]


def test_reminders_are_left_out(serve, system_one, dialect):
    client = serve({"cache_ttl": 0})
    assert client.ask(f"{REMINDER}\n{BUG}\n{REMINDER}").instance == "a"
    assert client.ask(dialect.user(REMINDER, BUG, REMINDER)).instance == "a"
    assert client.ask(BUG, dialect.assistant("Looking."), REMINDER).instance == "a"
    assert system_one.states == [BUG] * 3


def test_a_clients_envelope_and_its_tool_output_are_not_ranked(serve, system_one, dialect):
    client = serve()
    environment = f"<environment_details>\n{PROOF}\n</environment_details>"
    task = dialect.user(f"<task>\n{BUG}\n</task>", environment)
    output = dialect.user("[read_file for 'notes'] Result:", PROOF, environment)
    assert client.ask(task).instance == "a"
    answer = client.ask(task, dialect.assistant("<read_file/>"), output)
    assert (answer.instance, answer.reason, system_one.states) == ("a", "sticky", [BUG])


def test_an_approval_is_ranked_with_the_offer_on_request(serve, dialect):
    offer = dialect.assistant("Shall I look for the bug?")
    assert serve({"include_assistant": True}).ask("I need help.", offer, "yes").instance == "a"


def test_with_nothing_human_left_the_fallback_answers(serve, system_one, llms):
    answer = serve().ask(REMINDER)
    assert (answer.instance, answer.reason, system_one.calls) == ("fb", "no_text", 0)
    assert REMINDER in llms["fb"].last, "only the ranker is spared them"


def test_the_tags_are_configurable(serve, system_one):
    serve({"ignore_tags": ["context"]}).ask(f"<context>open files</context>{REMINDER}")
    assert system_one.states == [REMINDER]


def test_100_000_unclosed_tags_are_read_in_time(serve):
    answer = serve().ask("<system-reminder>" * 100_000 + BUG)
    assert (answer.instance, answer.reason) == ("a", "ranked")


def test_system_text_is_left_out_unless_the_route_opts_in(serve, system_one):
    system = "You are a careful assistant. " * 1100
    assert serve().ask(BUG, system=system).instance == "a"
    assert serve({"include_system": True}).ask(BUG, system=system).instance == "a"
    without, included = system_one.states
    assert without == BUG
    assert "careful assistant" in included
    assert included.endswith(BUG)


@pytest.mark.parametrize("size", [None, 300])
def test_the_question_survives_at_either_end_of_a_pasted_file(serve, system_one, size):
    client = serve({"max_prompt_chars": size})
    pasted = "total = total + prices[index]\n" * 3000
    for prompt in (f"{pasted}\n{BUG}", f"{BUG}\n{pasted}"):
        assert client.ask(prompt).instance == "a"
        assert BUG in system_one.states[-1]
        assert (size or 2000) * 0.9 < len(system_one.states[-1]) <= (size or 2000)


def test_base64_never_reaches_the_ranker(serve, system_one, dialect):
    data = image_data()
    client = serve()
    client.ask(dialect.user(dialect.image(data), BUG))
    client.ask(f"{PROOF} See data:image/png;base64,{data}")
    assert system_one.calls == 2
    assert not any(data[:40] in state or data[-40:] in state for state in system_one.states)

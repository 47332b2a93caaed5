import base64
import json
import random
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from apisix_system_one.conversation import UnreadableBody, read_conversation
from apisix_system_one.conversation.follow_up import is_follow_up, is_greeting
from apisix_system_one.plan import Request
from apisix_system_one.route.router_conf import CHAT, MESSAGES, RESPONSES
from t.core.build import chat, conf, tool_result, user

BUG = "My Python worker raises KeyError when the queue is empty. Where does the bug come from?"
BLOB = base64.b64encode(random.Random(1).randbytes(30_000)).decode()


def read(request, **options):
    return read_conversation(request, conf(**options).system_one_opts, count_tokens=True)


def raw(body, protocol):
    return Request(json.dumps(body).encode(), protocol)


@pytest.mark.parametrize(
    "text",
    [
        *("yes", "continue", "Go on.", "and in Go?", "why?", "Thanks!", "shorter please", "2", "?"),
        *("can you make it faster?", "now add unit tests", "What about Windows?", "Python"),
        "that didn't work, I still get the same error",
        "I don't understand the second step",
        "translate that into German",
        *("yes, apply the patch and run the tests", "no, I meant the other function"),
        *("go with option 2", "what does line 3 do?", "any other ideas?", "show me the diff"),
        *("is that safe?", "why did you use a mutex there?", "could you also handle empty input?"),
        *("还是报错", "das funktioniert nicht", "всё ещё не работает"),
        *("继续", "好的", "那用Go呢？", "能再详细一点吗", "続けてください", "계속"),
        *("mach bitte weiter", "continúa por favor", "продолжай", "und in Rust?"),
    ],
)
def test_a_follow_up_is_recognised(text):
    assert is_follow_up(text)


@pytest.mark.parametrize(
    "text",
    [
        *("Who wrote Hamlet?", "What is photosynthesis?", "Define entropy", "Tell me a joke"),
        "What is the capital of France?",
        "What time is it in Tokyo?",
        "Is it safe to eat raw eggs?",
        "Prove that there are infinitely many primes.",
        "Thanks! Now write a haiku about autumn.",
        "Make a weekly meal plan for two vegetarians",
        "In which year did the Berlin Wall fall?",
        "Translate this into French: the weather is nice",
        *(
            "Why is the sky blue?",
            "Why do we dream?",
            "Explain recursion",
            "Make a poem about cats",
        ),
        *("What is inflation and how does it work?", "What should I cook this weekend?"),
        *("Prove that for all n, n^2+n is even", "Solve this equation: x^2=4"),
        *("What can I use instead of eggs in a cake?", "这个周末去哪里玩比较好？"),
        *("法国的首都是哪里？", "证明根号二是无理数", "Wer schrieb Faust?"),
    ],
)
def test_a_short_new_question_is_no_follow_up(text):
    assert not is_follow_up(text)


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "training/turns").iterdir()), ids=lambda p: p.stem
)
def test_the_shipped_table_has_learned_the_training_turns(path):
    turns = yaml.safe_load(path.read_bytes())
    right = [
        (is_follow_up(text), is_greeting(text)) == (kind != "new_questions", kind == "greetings")
        for kind, texts in turns.items()
        for text in texts
    ]
    assert sum(right) >= 0.95 * len(right)


OFFER = {"role": "assistant", "content": f"{'So much for that. ' * 99}Shall I add unit tests?"}


def test_the_assistants_offer_is_ranked_only_on_request_and_with_a_follow_up():
    request = chat("I need some help today.", OFFER, user("yes"))
    assert "unit tests" not in read(request).text
    text = read(request, include_assistant=True).text
    assert text.endswith("Shall I add unit tests?\n\nyes")
    assert len(text) < 400
    question = chat(BUG, OFFER, user("Who wrote Hamlet?"))
    assert read(question, include_assistant=True).text == "Who wrote Hamlet?"


def test_an_assistant_may_speak_first():
    assert "unit tests" in read(chat(OFFER, user("yes")), include_assistant=True).text


@pytest.mark.parametrize("greeting", ["Hi!", "Guten Tag, wie geht es dir?", "你好呀"])
def test_a_greeting_is_no_subject(greeting):
    assert read(chat(greeting), affinity="conversation").subject == ""
    assert read(chat(greeting, BUG, "go on")).subject == BUG


def test_a_short_task_is_a_subject():
    assert read(chat("fix the tests"), affinity="conversation").subject == "fix the tests"


def test_a_follow_up_is_ranked_with_two_earlier_turns():
    turns = ["How long do I boil an egg?", BUG, "Here is the loop that reads the queue.", "yes"]
    assert read(chat(*turns)).text == "\n\n".join(turns[1:])


def test_a_run_of_follow_ups_keeps_its_question():
    assert read(chat(BUG, "yes", "go on", "more", "continue")).text == f"{BUG}\n\nmore\n\ncontinue"


@pytest.mark.parametrize(
    "new",
    ["What is the capital of France?", "We plan a trip through France with two children. " * 4],
    ids=["question", "long"],
)
def test_a_subject_that_was_left_is_not_ranked_again(new):
    assert read(chat(BUG, new, "and Spain?")).text == f"{new.strip()}\n\nand Spain?"


@pytest.mark.parametrize("previous", ["Why would two workers read one job?", "I run Debian 12."])
def test_an_older_turn_that_may_belong_is_kept_and_does_not_outweigh(previous):
    text = read(chat(BUG * 20, previous, "continue")).text
    assert len(text) < 260
    assert text.startswith(BUG[:60])
    assert text.endswith(f"{previous}\n\ncontinue")


def test_a_long_turn_is_near_the_start_of_its_follow_ups_text():
    log = "ERROR worker 3: KeyError while reading the queue\n" * 20
    text = read(chat(BUG * 20, log, "continue")).text
    assert 0 < text.index("ERROR") < 200


def test_a_new_question_is_ranked_alone():
    assert read(chat(BUG, "yes", "Who wrote Hamlet?")).text == "Who wrote Hamlet?"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<system-reminder>x</system-reminder> Hi <system-reminder>y</system-reminder>", "Hi"),
        ('<system-reminder id="1">x</system-reminder>Hi', "Hi"),
        ("<system-reminder><system-reminder>x</system-reminder>y</system-reminder>Hi", "Hi"),
        ("What is <system-reminder> for?", "What is <system-reminder> for?"),
        ("<b>Hi</b>", "<b>Hi</b>"),
        ("<system-reminder>x</system-reminder>\n", ""),
    ],
)
def test_reminders_are_left_out(content, text):
    assert read(chat(content)).text == text


def test_the_tags_are_configurable():
    request = chat("<env>x</env><system-reminder>y</system-reminder>")
    assert read(request, ignore_tags=["env"]).text == "<system-reminder>y</system-reminder>"


@pytest.mark.parametrize(
    "unit",
    ["<system-reminder>", "</system-reminder>", "<system-reminder ", "data:", "A" * 119 + " "],
)
def test_hostile_text_is_read(unit):
    """A reader that is quadratic in any of these would not end."""
    text = read(chat(unit * 100_000 + "</p>;base64, Why is the sky blue?")).text
    assert text.endswith("Why is the sky blue?")


def test_system_text_is_ranked_only_on_request():
    request = chat({"role": "system", "content": "You are a lawyer. " * 2000}, user("Can I sue?"))
    assert read(request).text == "Can I sue?"
    text = read(request, include_system=True).text
    assert text.startswith("You are a lawyer.")
    assert text.endswith("Can I sue?")
    assert len(text) <= 2000


@pytest.mark.parametrize("limit", [64, 2000])
def test_a_long_text_keeps_both_ends(limit):
    text = read(chat("开始" + "文" * 400_000 + "结束"), max_prompt_chars=limit).text
    assert (text[:2], text[-2:]) == ("开始", "结束")
    assert limit - 2 <= len(text) <= limit


@pytest.mark.parametrize(
    "pasted",
    [
        f"data:image/png;base64,{BLOB}",
        BLOB,
        base64.encodebytes(base64.b64decode(BLOB)).decode(),
    ],
    ids=["url", "bare", "wrapped"],
)
def test_pasted_base64_is_not_ranked(pasted):
    text = read(chat(f"What is in here?\n{pasted}\nBe brief.")).text
    assert text.split() == ["What", "is", "in", "here?", "[data]", "Be", "brief."]


def test_a_long_number_is_not_base64():
    assert read(chat(f"Factor {7**300}")).text == f"Factor {7**300}"


IMAGE = {"type": "image", "source": {"type": "base64", "data": BLOB}}
REMINDER = {"type": "text", "text": "<system-reminder>x</system-reminder>"}
TOOL_TURNS = {
    CHAT: {"messages": [user(BUG), tool_result("c1", [IMAGE]), tool_result("c2")]},
    MESSAGES: {
        "messages": [
            user([{"type": "text", "text": BUG}]),
            user([{"type": "tool_result", "tool_use_id": "c1", "content": [IMAGE]}, REMINDER]),
        ]
    },
    RESPONSES: {
        "input": [
            user([{"type": "input_text", "text": BUG}]),
            {"type": "function_call", "call_id": "c1"},
            {"type": "function_call_output", "call_id": "c1", "output": [IMAGE]},
        ]
    },
}


@pytest.mark.parametrize("protocol", TOOL_TURNS)
def test_a_tool_result_continues_the_turn(protocol):
    conversation = read(raw(TOOL_TURNS[protocol], protocol))
    assert (conversation.text, conversation.tool_call) == (BUG, "c1")
    assert conversation.turn == read(chat(BUG)).turn
    assert conversation.has_images
    assert conversation.input_tokens < 2000


def test_words_after_a_tool_result_begin_a_turn():
    conversation = read(chat(BUG, tool_result(), "Who wrote Hamlet?"))
    assert conversation.tool_call is None
    assert conversation.turn != read(chat(BUG)).turn
    assert conversation.opening == read(chat(BUG)).opening


def test_a_plain_string_is_a_responses_input():
    conversation = read(raw({"input": BUG, "max_output_tokens": 9}, RESPONSES))
    assert (conversation.text, conversation.max_tokens) == (BUG, 9)


def test_an_allowance_may_be_written_as_a_float():
    assert read(chat("Hi", max_tokens=4096.0)).max_tokens == 4096


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        *(("word ", 1000, 1400), ("a ", 1000, 1100), ("汉", 1000, 1600), ("ACGT", 2000, 3500)),
        *(("7,", 2000, 2600), ("42 ", 3000, 3300), ("3f9a", 4000, 4400)),  # a token a character
    ],
)
def test_tokens_err_high(text, least, most):
    assert least <= read(chat(text * 1000)).input_tokens <= most


def test_pasted_base64_counts_as_the_many_tokens_that_it_is():
    assert read(chat(BLOB)).input_tokens > 0.7 * len(BLOB)


@pytest.mark.parametrize(
    ("protocol", "item"),
    [
        (RESPONSES, {"type": "reasoning", "encrypted_content": BLOB}),
        (MESSAGES, {"role": "assistant", "content": [{"type": "thinking", "signature": BLOB}]}),
    ],
    ids=["responses", "messages"],
)
def test_encrypted_reasoning_counts_as_the_prose_in_it(protocol, item):
    tokens = read(raw({"input" if protocol == RESPONSES else "messages": [item]}, protocol))
    assert 30_000 / 4 < tokens.input_tokens < 30_000 / 2.5


def test_a_videos_bytes_are_not_text_tokens():
    video = {"type": "video_url", "video_url": {"url": f"data:video/mp4;base64,{BLOB}"}}
    assert read(chat(user([video]))).input_tokens < 2000


def test_tools_and_omitted_text_count_as_tokens():
    assert read(chat("Hi", tools=[{"description": "word " * 1000}])).input_tokens > 1000
    request = chat("Hi")
    request.omitted = 30_000
    assert read(request).input_tokens > 10_000


@pytest.mark.parametrize("body", [b"", b"3", b"[]", b"null", b"{", b"\xff", b"[" * 100_000])
def test_what_is_no_object_is_unreadable(body):
    with pytest.raises(UnreadableBody):
        read(Request(body, CHAT))


def test_deep_nesting_that_parses_is_counted():
    assert read(Request(b'{"x":' + b"[" * 500 + b"]" * 500 + b"}", CHAT)).input_tokens > 0


KEYS = "messages input role content type text source output system tools model max_tokens"
WORDS = "user tool system text image tool_result function_call_output <system-reminder> yes"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(WORDS.split()),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=20,
)
ITEMS = st.lists(JSON | st.builds(user, JSON) | st.builds(tool_result, JSON, JSON), max_size=5)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(JSON, ITEMS, st.sampled_from([CHAT, RESPONSES, MESSAGES, "passthrough"]))
def test_any_object_can_be_read(other, items, protocol):
    body = {"messages": items, "input": items, "system": other, "max_tokens": other}
    conversation = read(raw(body, protocol), max_prompt_chars=64, include_system=True)
    assert len(conversation.text) <= 64
    assert conversation.turn or not conversation.text

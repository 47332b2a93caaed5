"""How `grade` reads an answer, matches it with a reference, and reads a verdict."""

import json

import pytest

from apisixctl.grading.dialects import read_answer
from apisixctl.grading.judge import Ballot, unsigned
from apisixctl.grading.reference import match

UNSURE = None


@pytest.mark.parametrize(
    ("prompt", "answer", "reference", "score"),
    [
        ("17 * 3?", "51 is the product of 17 and 3.", "51", 1),
        ("17 * 3?", "510", "51", 0),
        ("17 * 3?", "-51", "51", 0),
        ("17 * 3?", "Maybe 51? No. The answer is 52.", "51", 0),
        ("17 * 3?", "The answer is 17 × 3 = 51", "51", 1),
        ("17 * 3?", "It is not 51.", "51", UNSURE),
        ("17 * 3?", "50, 51 or 52", "51", UNSURE),
        ("17 * 3?", "Fifty-one.", "51", UNSURE),
        ("Total?", "So we get $\\boxed{1,200.0}$, in 3 steps.", "1200", 1),
        ("Total?", "Das sind 1,5 Liter.", "1.5", UNSURE),
        ("Legs?", "Eight, on its 2 body parts.", "8", UNSURE),
        ("Why salt?", "It makes ice thaw.", "It melts the ice", UNSURE),
        ("Half?", "That makes 1/2", "0.5", 1),
        ("Pi?", "About 3.1416", "3.14", UNSURE),
        ("Is 9.11 or 9.9 larger?", "9.9 is larger than 9.11", "9.9", UNSURE),
        ("Pick one.", "A tricky one. The answer is (C).", "C", 1),
        ("Pick one.", "**B.** Mars", "C", 0),
        ("Pick one.", "A planet such as Mars.", "A", UNSURE),
        ("Pick one.", "The answer is a planet.", "A", UNSURE),
        ("Pick one.", "A) is wrong.\nB) is right.", "A", UNSURE),
        ("Is it?", "Yes, it is.", "true", 1),
        ("Is it?", "No. It never was.", "yes", 0),
        ("Is it?", "No doubt it is.", "yes", UNSURE),
        ("Capital?", "The capital is **PARIS**. It is not small.", "Paris", 1),
        ("Capital?", "Comparisons point to Lyon.", "Paris", 0),
        ("Capital?", "Not Paris, but Lyon.", "Paris", UNSURE),
        ("Paris or Lyon?", "Of Paris and Lyon, the second.", "Paris", UNSURE),
        ("首都は?", "首都は東京です。", "東京", 1),
        (
            "Why?",
            "air scatters short waves more.",
            "Air scatters short waves more than long",
            UNSURE,
        ),
    ],
)
def test_a_reference_settles_only_plain_cases(prompt, answer, reference, score):
    assert match(prompt, answer, [reference]) == score


def test_any_of_several_references_is_right():
    assert match("Where?", "In the USA.", ["United States", "USA"]) == 1


@pytest.mark.parametrize("score", ["11", "-1", "NaN", "true", '"10"', "null"])
def test_a_score_out_of_range_is_no_verdict(score):
    ballot = Ballot("Why?", [], ["Because."])
    (label,) = ballot.schema["required"]
    assert ballot.read(f'```json\n{{"{label}": 7}}\n```') == {"Because.": 0.7}
    assert ballot.read(f'{{"{label}": {score}}}') is None
    assert ballot.read(ballot.text) is None


def test_only_telling_names_are_taken_out():
    names = ["code", "gpt-4o", "llama3"]
    answer = "As GPT-4o, I find this code older than llama3."
    assert unsigned(answer, names, "Is Llama3 new?") == answer.replace("GPT-4o", "[model]")


@pytest.mark.parametrize(
    ("body", "text", "is_cut"),
    [
        ({"choices": [{"message": {"content": "<think>5?</think> 4"}}]}, "4", False),
        ({"choices": [{"message": {"content": "<think>5"}, "finish_reason": "length"}]}, "", True),
        ({"choices": [{"message": {"content": None, "refusal": "No."}}]}, "No.", False),
        ({"content": [{"type": "thinking"}, {"type": "text", "text": "4"}]}, "4", False),
        (
            {"output": [{"type": "reasoning", "content": [{"text": "5"}]}], "status": "incomplete"},
            "",
            True,
        ),
        ({"error": {"message": "busy"}}, "", False),
        ([1], "", False),
    ],
)
def test_an_answer_is_read_without_its_thinking(body, text, is_cut):
    assert read_answer(json.dumps(body).encode()) == (text, None, is_cut)

"""Cases files as people save them."""

import pytest

from apisixctl.console import Failure
from apisixctl.evaluation.cases import read_cases

WANTED = [('Grüße, "du"; ja\nzwei', "code"), ("plain", "Chat")]
CLEAN = 'prompt,expected\n"Grüße, ""du""; ja\nzwei",code\nplain,Chat\n'
SEMICOLONS = CLEAN.replace("t,e", "t;e").replace('",c', '";c').replace("n,C", "n;C")
LINES = (
    '{"prompt": "Grüße, \\"du\\"; ja\\nzwei", "expected": "code", "source": 1}\n'
    '{"Prompt": "plain", "Expected": "Chat"}\n'
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="cases.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cases(tmp_path / name, ["code", "Chat"])

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("ü", "u\u0308"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS + ";\n;;\n",
        SEMICOLONS.replace(";e", "\te").replace(";c", "\tc").replace(";C", "\tC"),
        "Our cases, May\n\n" + CLEAN.replace("prompt,expected", " Prompt , EXPECTED,,"),
        CLEAN.replace("code\n", "CODE \n\n,\nprompt,expected\n").rstrip(),
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        "[" + LINES.replace("}\n", "},\n", 1) + "]",
    ],
)
def test_it_reads_as_the_clean_one(read, text):
    assert [(case.prompt, case.expected) for case in read(text)] == WANTED


def test_an_empty_score_is_a_gap(read):
    (case,) = read("prompt,score:code,score:chat,output_tokens:chat\nhi,,0,12\n")
    assert (case.scores, case.output_tokens) == ({"Chat": 0}, {"Chat": 12})


def test_scores_in_columns(read):
    (case,) = read("prompt;Score:code;score:chat\nhi;0,5;1\n")
    assert (case.expected, case.scores) == (None, {"code": 0.5, "Chat": 1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16-le"), "CSV UTF-8"),
        ("", "no header row"),
        ("prompt,expected\n", "holds no cases"),
        ("question,answer\nhi,code\n", "no header row"),
        ("prompt,label\nhi,code\n", ":2: expected is missing"),
        ("prompt,expected,prompt\n", "two columns named prompt"),
        (CLEAN + "hi,cod\n", r":5: expected: .* \(did you mean 'code'"),
        (CLEAN + "hi, there,code\n", ":5: has more cells"),
        (CLEAN + '"open,code\nhi,code\n', ":5: its quotes"),
        (CLEAN + ",code\n", ":5: prompt is missing"),
        (LINES + '{"prompt": "cut', ":3: is not JSON"),
        (LINES + "3\n", ":3: a case is a JSON object"),
        (LINES + '{"prompt": ["x"], "expected": "code"}', "prompt must be text"),
        (LINES + '{"prompt": "x", "scores": {"code": 1}}', "in all cases or in none"),
        ("prompt;score:code\nhi;1,234\n", "plain number"),
        ("prompt;score:code;output_tokens:code\nhi;1;1.300\n", "output_tokens: code has '1.300'"),
        ("prompt,score:code\nhi,nan\n", "plain number"),
    ],
)
def test_the_cause_is_named(read, content, message):
    with pytest.raises(Failure, match=message):
        read(content)

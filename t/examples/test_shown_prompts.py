"""Every prompt that a page or a starter route shows goes where the text says.

A prompt is the argument of `apisixctl explain`, a message's "content" in a curl command, or a
quotation right before "goes to". The text must then say `goes to NAME`, before the next prompt or
heading; an HTML comment will do. The route is the nearest one above the prompt: a yaml block that
is a whole route, an `apisixctl init PROVIDER` command, or `<!-- route: PATH -->`. Otherwise it is
the route.yaml beside the page. The local model stands in for a remote ranker.
"""

import json
import re
import shlex

import pytest

from apisix_system_one.rankers.table import KINDS
from apisixctl.init import PROVIDERS, starter_route
from t.cli.run import apisixctl
from t.examples.context import ROOT

PROMPT = re.compile(
    r"""apisixctl\ explain\ \S+\ (?P<arguments>[^\n#]*"[^\n]*?"[^\n"#|>`]*)(?=[\n#|>`])
    | \bcurl\ (?:[^\n]|\\\n)*?"content":\ "(?P<content>[^"]+)"
    | "(?P<quoted>[^"\n]+)"(?=\s+goes\s+to\s+`)""",
    re.VERBOSE,
)
ROUTE = re.compile(
    r"""```yaml\n(?P<block>(?:(?!```).)*algorithm:\ system_one(?:(?!```).)*instances:.*?)```
    | apisixctl\ init\ (?P<provider>\w+)
    | <!--\ route:\ (?P<path>\S+)\ -->""",
    re.VERBOSE | re.DOTALL,
)
DESTINATION = re.compile(r"goes\s+to\s+`?([\w.-]*\w)")


def route_above(text, beside):
    *_, last = None, *ROUTE.finditer(text)
    if last is None:
        return beside
    if last["provider"]:
        return starter_route(last["provider"], "route.yaml", local=False)
    return last["block"] or (ROOT / last["path"]).read_text()


def shown(name, text, beside):
    found = list(PROMPT.finditer(text))
    for match, following in zip(found, [*found[1:], None], strict=False):
        after = text[match.end() : following and following.start()].partition("\n##")[0]
        wanted = DESTINATION.search(after)
        prompt = match["content"] or match["quoted"]
        yield pytest.param(
            route_above(text[: match.start()], beside),
            [prompt] if prompt else shlex.split(match["arguments"]),
            wanted and wanted[1],
            id=f"{name}:{text.count(chr(10), 0, match.start()) + 1}",
        )


def everything_shown():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")):
        file = page.with_name("route.yaml")
        beside = file.read_text() if file.exists() and page.parent != ROOT else None
        yield from shown(page.relative_to(ROOT), page.read_text(), beside)
    for provider in PROVIDERS:
        text = starter_route(provider, "route.yaml", local=False)
        yield from shown(f"init {provider}", text, text)


def with_the_local_model(route):
    env = dict.fromkeys(re.findall(r"\$\{\{(\w+)\}\}", route), "https://h.test")
    rendered = apisixctl("render", "-", "--show-secrets", "-o", "json", input=route, env=env)
    [value] = json.loads(rendered.stdout)["routes"]
    options = value["plugins"]["ai-proxy-multi"]["system_one_opts"]
    if options.get("embeddings", {}).get("provider") != "local":
        options["embeddings"] = {"provider": "local"}
    for kind in (each for each in KINDS if each.name == "system_one"):
        for field in kind.fields:
            options.pop(field, None)
    return value


def first_pick(route, arguments, folder):
    (folder / "route.json").write_text(json.dumps(route))
    done = apisixctl("explain", folder / "route.json", *arguments, "-o", "json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)["plan"][0]


@pytest.mark.parametrize(("route", "arguments", "wanted"), list(everything_shown()))
def test_it_goes_where_the_text_says(route, arguments, wanted, tmp_path):
    assert route, "the page shows no route above this prompt; see this file's docstring"
    assert wanted, "the page does not say `goes to NAME` after this prompt"
    assert first_pick(with_the_local_model(route), arguments, tmp_path) == wanted


def test_each_way_to_show_a_prompt_is_found():
    page = """
apisixctl init ollama
apisixctl explain route.yaml "One?" -H "X: y"   # goes to code
curl -i http://h \\
  -d '{"messages": [{"role": "user", "content": "Two."}]}'
## Here, "Three" goes to `quick`.
"""
    found = [each.values[1:] for each in shown("page", page, None)]
    assert found == [(["One?", "-H", "X: y"], "code"), (["Two."], None), (["Three"], "quick")]


# Model-written, and unlike the starters' own examples.
FOR_A_STARTER = {
    "quick": [
        "What is the capital of Mongolia?",
        "how tall is the eiffel tower",
        "Define osmosis.",
        "hey, how's it going?",
        "Who wrote Middlemarch?",
        "Thanks, have a good evening!",
    ],
    "code": [
        "TypeError: 'NoneType' object is not subscriptable on line 12",
        "Write a bash script that renames every .jpeg to .jpg",
        "How do I borrow a vector mutably twice in Rust?",
        "Refactor this React component to use hooks.",
        "why is my unit test flaky in CI",
        "Implement binary search in C.",
    ],
    "reasoning": [
        "Show that there are infinitely many primes.",
        "Integrate x squared times sin x.",
        "If all bloops are razzies and some razzies are lazzies, are some bloops lazzies?",
        "A tank fills in 3 hours and drains in 5. How long does it take with both open?",
        "Find the eigenvalues of [[2, 1], [1, 2]].",
        "In how many ways can 8 rooks stand on a chessboard without attacking each other?",
    ],
    "general": [
        "Write a poem about autumn",
        "My colleague keeps taking credit for my work. What should I do?",
        "Put this into Spanish: we are closed on Mondays.",
        "Give me a cover letter for a junior accountant job.",
        "tl;dr of these meeting notes please",
        "What could I cook tonight with leeks, eggs and rice?",
    ],
}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_starter_routes_well_without_its_examples(provider, tmp_path):
    route = with_the_local_model(starter_route(provider, "route.yaml", local=False))
    for instance in route["plugins"]["ai-proxy-multi"]["instances"]:
        instance.pop("examples", None)
    wrong = [
        prompt
        for name, prompts in FOR_A_STARTER.items()
        for prompt in prompts
        if first_pick(route, [prompt], tmp_path) != name
    ]
    assert len(wrong) <= 3, wrong

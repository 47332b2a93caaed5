"""The rules that Lua shares with Python, on the same cases."""

import json
import random
from pathlib import Path

import pytest
import re2

from apisix_system_one.gateways.shared import limits
from t.cases import BAD_ROUTES, bad_routes


def cases(file, section):
    found = json.loads((Path(__file__).parents[1] / f"cases/{file}.json").read_text())[section]
    return pytest.mark.parametrize("case", found, ids=lambda case: case.get("title"))


def tried(lua, plan, conf, windows, states, answers):
    """The instances that are tried, if each fails with what `answers` gives for its name."""
    module, names = lua.require("walk"), []
    walk = module[b"new"](lua(plan), lua(conf), lua(windows))

    def state(name, _):
        return lua(states.get(name.decode(), "up"))

    while name := module[b"next"](walk, state):
        assert name.decode() not in names
        names.append(name.decode())
        status, *cause = answers(name.decode()) or [None]
        if not (status and module[b"fail"](walk, name, status, 5, *map(lua, cause))):
            break
    return names


@cases("walk", "walk")
def test_the_walk(lua, case):
    conf = {"fallback_strategy": "http_5xx"}
    assert tried(lua, case["plan"], conf, {}, case["state"], lambda _: [503]) == case["tried"]


@cases("walk", "after")
def test_after_a_failure(lua, case):
    plan = {"instances": ["a", "b"], "reserves": ["r", "s"], "holders": case["holders"]}
    names = tried(lua, plan, case["conf"], case["windows"], case["state"], case["answers"].get)
    assert names == case["tried"]


@cases("walk", "retry")
def test_what_is_retried(lua, case):
    numbers = case["status"], case["retries"], case["elapsed_ms"]
    assert lua.require("walk")[b"may_retry"](lua(case["conf"]), *numbers) == case["retry"]


def check_verdict(lua, name, case):
    verdict, data = lua.require("verdict"), lua(case["data"])
    assert lua.back(verdict[name](data)) == case["verdict"]
    if "status" in case:
        status_of = "local verdict, data = ...; return (verdict.status_of(verdict.error_of(data)))"
        assert lua.run(status_of, verdict, data) == case["status"]


@cases("answers", "events")
def test_events(lua, case):
    check_verdict(lua, b"of_event", case)


@cases("answers", "wholes")
def test_whole_bodies(lua, case):
    check_verdict(lua, b"of_whole", case)


@cases("answers", "overflows")
def test_overflows(lua, case):
    is_overflow = lua.require("verdict")[b"is_overflow"]
    assert is_overflow(400, lua(case["body"])) == case["overflow"]
    assert not is_overflow(500, lua(case["body"]))


@cases("bodies", "forced")
def test_forced_max_tokens(lua, case):
    forced = lua.require("parameters")[b"forced_max_tokens"](lua(case["instance"]))
    assert forced == case["max_tokens"]


@cases("bodies", "sealed")
def test_sealed_blocks(lua, case):
    plan = {"is_sealed": True, "holders": case["holders"], "foreign": case["foreign"]}
    clients = lua(case["body"])
    body = lua.run('return require("apisix.core").table.clone(...)', clients)
    is_changed = lua.require("sealed")[b"fit"](body, lua(plan), b"a")
    assert (lua.back(body), is_changed) == (case["sent"], case["sent"] != case["body"])
    assert lua.back(clients) == case["body"], "the next attempt starts from it"


@cases("bodies", "limits")
def test_limits(lua, case):
    body = "".join(text * times for text, times in case["parts"])
    messages = {None: None, "too_deep": limits.TOO_DEEP, "too_many": limits.TOO_MANY}
    assert lua.back(lua.require("limits")[b"excess"](lua(body))) == messages[case["refused"]]


def test_limits_agree_on_random_strings_around_the_depth(lua):
    chance, excess, seen = random.Random(1), lua.require("limits")[b"excess"], set()
    for _ in range(300):
        levels = chance.randint(limits.MAX_DEPTH - 2, limits.MAX_DEPTH + 2)
        texts = ("".join(chance.choices('"\\[]{,a', k=chance.randint(0, 5))) for _ in range(levels))
        body = "".join(f"[{json.dumps(text)}," for text in texts) + "1" + "]" * levels
        seen.add(found := lua.back(excess(lua(body))))
        assert found == (limits.TOO_DEEP if levels > limits.MAX_DEPTH else None), body
    assert len(seen) == 2


def fault(lua, block):
    find = lua.require("consistency")[b"fault"]
    return lua.back(find(lua(block["system_one_opts"]), lua(block["instances"])))


@bad_routes("consistency")
def test_a_contradiction_is_named(lua, block, names):
    assert names in fault(lua, block)


@pytest.mark.parametrize(
    "endpoint", ["http://h", "https://u:p@h:65535/a:b?c", "http://[::1]:80/v1", "$ENV://URL"]
)
def test_a_sound_route_has_no_fault(lua, endpoint):
    options = {"system_one_opts": {"endpoint": endpoint, "model": "m"}}
    assert fault(lua, BAD_ROUTES["block"] | options) is None


def is_re2(pattern):
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error:
        return False
    return True


NOT_RE2 = r"""(?=a) (?<!a)b (a)\1 a++ (?>a) (a a) [a *a a{1001} a{3,2} \Z \u00e4 (?x)a (?#a) \
    [\b]"""
PIECES = r"""a b 1 0 ä - ^ $ . | , : ( ( ) ) (?: (?i) (?-s: (?P<n> (?<m> (?= [ [ ] ] [^ { }
    [:alpha:] * + ? {2} {1,} {2,1} {01} {,3} \ \d \b \z \pL \p{Greek} \x41 \x{e4} \Q \E \12 \1
    \_ \. \\ \h"""


@pytest.mark.parametrize("pattern", NOT_RE2.split())
def test_what_re2_lacks_is_refused(lua, pattern):
    assert not is_re2(pattern)
    assert lua.require("re2")[b"fault"](lua(pattern))


def test_no_pattern_that_re2_takes_is_refused(lua):
    chance, find, bad, caught = random.Random(2), lua.require("re2")[b"fault"], 0, 0
    for _ in range(20_000):
        pattern = "".join(chance.choices(PIECES.split(), k=chance.randint(1, 6)))
        found = find(lua(pattern))
        if is_re2(pattern):
            assert not found, pattern
        else:
            bad, caught = bad + 1, caught + bool(found)
    assert caught > 0.98 * bad

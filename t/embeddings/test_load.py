"""The local ranker when its model is busy, and when routes come and go."""

import asyncio
import gc
import threading
import weakref
from contextlib import contextmanager
from unittest.mock import Mock

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from apisix_system_one.rankers.base import Option
from apisix_system_one.rankers.breaker import Breaker
from apisix_system_one.rankers.embeddings import fitting, local, ngrams, threads
from apisix_system_one.rankers.embeddings import pause as pause_module
from apisix_system_one.rankers.embeddings import ranker as ranker_module
from apisix_system_one.rankers.embeddings.pause import Pause
from t.core.build import until
from t.embeddings.options import best, rank

pytestmark = pytest.mark.anyio

LOCAL = {"provider": "local"}
PLAIN = "Give me a recipe for baking banana bread"


def soon(seconds=5):
    return asyncio.get_running_loop().time() + seconds


@contextmanager
def held(monkeypatch, method):
    """The model's method waits until the block ends. It yields the calls that were begun."""
    release, calls, real = threading.Event(), [], getattr(local.OnnxModel, method)

    def slow(self, given):
        calls.append(given)
        release.wait(30)
        return real(self, given)

    monkeypatch.setattr(local.OnnxModel, method, slow)
    try:
        yield calls
    finally:
        release.set()


async def test_a_plain_prompt_needs_no_run_of_the_model(ranker, model, monkeypatch):
    one = ranker(LOCAL)
    await one.prepare()
    with held(monkeypatch, "encode_views") as calls:
        ranking = await rank(one, PLAIN)
    assert (ranking.probabilities["cooking"] > 0.8, ranking.degraded, calls) == (True, False, [])


@pytest.mark.parametrize("text", [PLAIN, f"{PLAIN}. " * 40], ids=["short", "long"])
async def test_a_flood_is_ranked_cheaply_and_opens_no_breaker(ranker, model, monkeypatch, text):
    monkeypatch.setattr(ranker_module, "SETTLED", 2)
    observer = Mock()
    one = Breaker(ranker(LOCAL), observer)
    await one.prepare()
    with held(monkeypatch, "encode_views") as calls:
        rankings = await asyncio.gather(*(one.rank(f"{text} {n}", soon()) for n in range(300)))
    assert all(each.degraded and each.probabilities["cooking"] > 0.5 for each in rankings)
    assert not (await rank(one, PLAIN)).degraded
    assert len(calls) <= 5, "the model ran for requests that had left"
    observer.opened.assert_not_called()


async def test_a_loop_that_is_behind_reads_only_long_prompts_tokens(ranker, model, monkeypatch):
    busy, quiet = ranker(LOCAL), ranker(LOCAL)
    await asyncio.gather(busy.prepare(), quiet.prepare())
    monkeypatch.setattr(Pause, "holds", lambda pause: pause is busy._encoder._pause)
    texts = {
        "cooking": "My sourdough comes out of the oven dense, though I knead the dough and let it "
        "rise overnight. Which flour, and how much yeast, water and salt, does a good recipe take?",
        "law": "My landlord broke our contract and keeps the deposit. My lawyer says a lawsuit "
        "could take a year. Which court would hear it, and which damages could I claim by law?",
    }
    for name, text in texts.items():
        assert not (await quiet.rank(f"{text} {text}", soon(20))).degraded
        with monkeypatch.context() as patch:
            patch.setattr(ngrams, "count", Mock(side_effect=AssertionError))
            ranking = await busy.rank(f"{text} {text}", soon())
        assert ranking.degraded
        assert ranking.probabilities[name] > 0.8


async def test_a_long_turn_in_which_the_model_has_no_time_begins_a_pause(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(pause_module, "time", Mock(monotonic=lambda: now[0]))
    pause = Pause()
    for is_same_turn in (False, True):
        pause.note_overflow()
        if not is_same_turn:
            await asyncio.sleep(0)
        now[0] += 0.05
        pause.note_overflow()
        assert pause.holds() == is_same_turn
        await asyncio.sleep(0)


async def test_a_flood_in_another_language_keeps_its_n_grams(ranker, model, monkeypatch):
    one = ranker(LOCAL)
    await one.prepare()
    monkeypatch.setattr(Pause, "holds", lambda _: True)
    for text in (
        "Mein Vermieter hat mir ohne Frist gekündigt und will die Kaution nicht zurückzahlen. ",
        "Mon employeur ne respecte pas le contrat, et je veux porter plainte au tribunal. ",
    ):
        ranking = await one.rank(text * 4, soon())
        assert ranking.degraded
        assert ranking.probabilities["law"] > 0.6


async def test_a_cold_route_gets_the_cheap_stage(ranker, model, monkeypatch):
    one = ranker(LOCAL)
    with held(monkeypatch, "encode_all"):
        ranking = await one.rank(PLAIN, soon(20))
    assert ranking.degraded
    assert ranking.probabilities["cooking"] > 0.8
    await one.prepare()
    assert not (await one.rank(PLAIN, soon())).degraded


async def test_cold_routes_need_no_thread_for_their_first_ranking(ranker, model, monkeypatch):
    monkeypatch.setattr(threads.Lanes, "run", lambda *_: asyncio.Event().wait())
    routes = [
        ranker(LOCAL, [Option("law", f"Law {n}"), Option("food", "Food")]) for n in range(200)
    ]
    async with asyncio.timeout(30):
        rankings = await asyncio.gather(*(each.rank(PLAIN, soon()) for each in routes))
    assert all(each.degraded and each.probabilities["food"] > 0.8 for each in rankings)


JOIN, POEM = "How do I join two tables in SQL?", "Write a poem about autumn"
CODE, FOREIGN = Option("a", "Programming"), Option("b", "Prompts that are not in English")
NAMED = [Option("cooking", "The 70B model"), Option("programming", "Runs in our basement")]
SHOWN = [
    Option("a", "Pool 1", ("How long do I roast a chicken?", "a recipe for lentil soup")),
    Option("b", "Pool 2", ("Write an SQL query for duplicates", "My Postgres query is slow")),
]


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ([CODE], POEM, "rest"),
        ([CODE], JOIN, "a"),
        ([Option("a", "Programming, but not SQL")], JOIN, "rest"),
        (NAMED, PLAIN, "cooking"),
        (NAMED, JOIN, "programming"),
        (SHOWN, PLAIN, "a"),
        (SHOWN, JOIN, "b"),
        ([CODE, FOREIGN], "Wie hoch ist der höchste Berg der Schweiz, und wo liegt er?", "b"),
        ([CODE, FOREIGN], POEM, "rest"),
    ],
)
async def test_a_cold_route_reads_its_options(ranker, model, monkeypatch, options, text, expected):
    one = ranker(LOCAL, [*options, Option("rest", "Everything else")], fallback="rest")
    with held(monkeypatch, "encode_all"):
        ranking = await one.rank(text, soon())
    assert ranking.degraded
    assert ranking.probabilities[expected] > 0.5


async def test_a_large_cold_route_is_sketched_once_and_off_the_loop(ranker, model, monkeypatch):
    real, on = fitting.Sketch.__init__, []
    monkeypatch.setattr(
        fitting.Sketch, "__init__", lambda *given: on.append(threading.get_ident()) or real(*given)
    )
    options = [Option(f"law{n}", f"Law of district {n}. " * 150) for n in range(100)]
    one = ranker(LOCAL, [*options, Option("food", "Food")])
    with held(monkeypatch, "encode_all"):
        rankings = await asyncio.gather(*(one.rank(PLAIN, soon()) for _ in range(3)))
    assert {max(it.probabilities, key=it.probabilities.get) for it in rankings} == {"food"}
    assert len(on) == 1
    assert on != [threading.get_ident()]


async def test_fits_begin_in_order_and_a_long_one_lets_others_by(monkeypatch):
    monkeypatch.setattr(threads, "_LONGEST_TURN_SECONDS", 0.2)
    begun, ends = [], [asyncio.Event() for _ in range(6)]

    async def fit(number):
        async with threads.turn_to_fit():
            begun.append(number)
            await ends[number].wait()

    fits = [asyncio.create_task(fit(number)) for number in range(6)]
    await asyncio.sleep(0)
    assert begun == [0, 1]
    fits[0].cancel()
    fits[2].cancel()
    await until(lambda: len(begun) == 5)
    assert begun == [0, 1, 3, 4, 5]
    for end in ends:
        end.set()
    await asyncio.wait(fits)


async def test_numpy_gets_no_threads_of_its_own():
    with threadpool_limits(4):
        pools = await threads.Lanes("test", 1).run("owner", threadpool_info)
    assert {each["num_threads"] for each in pools if each["user_api"] == "blas"} <= {1}


async def test_a_dropped_ranker_is_freed_and_its_fit_stops(ranker, model, monkeypatch):
    examples = tuple(f"example {number}" for number in range(200))
    one = ranker(LOCAL, [Option("a", "Soup", examples), Option("b", "Law")])
    with held(monkeypatch, "encode_all") as calls:
        await one.rank(PLAIN, soon(20))
        await until(lambda: calls)
        fitting = weakref.ref(one._fitting)
        del one
        await until(lambda: gc.collect() >= 0 and fitting() is None)
    assert await best(ranker(LOCAL), PLAIN) == "cooking"
    assert not any("example 199" in texts for texts in calls)


async def test_owners_take_turns_and_late_work_is_skipped():
    lanes, release, done = threads.Lanes("test", 1), threading.Event(), []

    def give(owner, seconds=60):
        return asyncio.create_task(lanes.run(owner, lambda: done.append(owner), seconds))

    first = asyncio.create_task(lanes.run("first", lambda: release.wait(30)))
    late, jobs = give("late", 0), [give("busy") for _ in range(20)] + [give("quiet")]
    await asyncio.sleep(0)
    assert lanes.expected_wait("busy") > 3 * lanes.expected_wait("another")
    release.set()
    await asyncio.gather(first, *jobs)
    assert done == ["busy", "quiet"] + ["busy"] * 19
    with pytest.raises(TimeoutError):
        await late


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_threads_follow_the_cpu_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert threads.usable_cores(tmp_path) == cores


def test_a_pause_begins_with_a_flood_and_ends_with_it(monkeypatch):
    now, spent = [100.0], [0.0]
    monkeypatch.setattr(
        pause_module, "time", Mock(monotonic=lambda: now[0], thread_time=lambda: spent[0])
    )
    pause = Pause()

    def holds_after(prompts, apart, busy):
        for _ in range(prompts):
            pause.note_prompt()
            now[0] += apart
            spent[0] += apart * busy
        return pause.holds()

    assert not holds_after(50, apart=0.001, busy=1), "a burst"
    assert not holds_after(20, apart=0.2, busy=1), "a quiet route beside another's flood"
    assert not holds_after(1000, apart=0.002, busy=0.6), "traffic that the loop keeps up with"
    assert holds_after(200, apart=0.001, busy=1)
    assert holds_after(5000, apart=0.001, busy=0.6)
    assert not holds_after(100, apart=0.01, busy=0.1)
    pause.note(lag=0.001)
    assert not pause.holds()
    pause.note(lag=0.2)
    assert pause.holds()

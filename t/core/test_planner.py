from collections import Counter

import pytest

from apisix_system_one.conversation import Conversation
from apisix_system_one.policy.latency import WINDOW_SECONDS, Latencies
from apisix_system_one.policy.planner import Planner, Situation
from apisix_system_one.policy.variants import serving_variant, variant_conf
from apisix_system_one.rankers.grouping import group_instances
from t.core.build import conf

SEEDS = [str(number) for number in range(2000)]


def order(route, probabilities, *, without="", seed="", **situation):
    planner = Planner(route, group_instances(route))
    candidates = {each.name: each for each in route.instances if each.name not in without.split()}
    at = Situation(Conversation(input_tokens=1000), candidates, seed, **situation)
    (listed, reserves), _ = planner.ranked(planner.by_instance(probabilities), at)
    return f"{' '.join(listed)} | {' '.join(reserves)}".strip()


def firsts(route, probabilities):
    counts = Counter(order(route, probabilities, seed=seed)[0] for seed in SEEDS)
    return {name: count / len(SEEDS) for name, count in counts.items()}


@pytest.mark.parametrize(
    ("options", "probabilities", "expected"),
    [
        ({}, {"a": 0.2, "b": 0.7, "c": 0.1}, "b a c f |"),
        ({}, {"c": 1}, "c f a b |"),
        ({"threshold": 0.3}, {"a": 0.5, "b": 0.4, "f": 0.1}, "a b f | c"),
        ({"threshold": 0.3}, {"a": 0.92, "c": 0.08}, "a f | c b"),
        ({"threshold": 0.3}, {"a": 0.3, "b": 0.3, "f": 0.3}, "f a b | c"),
        ({"threshold": 0.6}, {"a": 0.4, "b": 0.5}, "f | b a c"),
        ({"threshold": 0.6, "retry_threshold": 0.1}, {"a": 0.8, "c": 0.15}, "a c f | b"),
        ({"threshold": 0.6, "retry_threshold": 0.1}, {"a": 0.5, "c": 0.4}, "f | a c b"),
    ],
)
def test_thresholds_make_the_list(options, probabilities, expected):
    assert order(conf("a b c f", **options), probabilities) == expected


def test_an_instance_has_its_own_threshold():
    route = conf({"a": {"threshold": 0.9}, "b": {"threshold": 0}, "f": {}}, threshold=0.3)
    assert order(route, {"a": 0.8, "b": 0.1, "f": 0.1}) == "b f | a"


def test_the_reserves_stand_in_for_an_empty_list():
    assert order(conf(threshold=0.9), {"a": 0.3, "b": 0.6}, without="f") == "b a |"


def priced(**prices):
    return {name: {"price": {"input": each, "output": each}} for name, each in prices.items()}


def test_a_near_tie_goes_to_the_cheaper_instance():
    route = conf(priced(a=10, b=1, f=0), threshold=0.1)
    assert order(route, {"a": 0.5, "b": 0.45}) == "a b f |"
    assert order(route, {"a": 0.5, "b": 0.45}, cost_preference=0.1) == "b a f |"
    assert order(route, {"a": 0.7, "b": 0.25}, cost_preference=0.1) == "a b f |"


def test_cost_never_lifts_an_instance_over_its_threshold():
    route = conf(priced(a=10, b=0, f=10), threshold=0.3)
    assert order(route, {"a": 0.8, "b": 0.2}, cost_preference=1) == "a f | b"


def test_top_k_draws_by_probability_times_weight():
    route = conf({"a": {}, "b": {"weight": 5}, "c": {"weight": 99}, "f": {}}, top_k=2)
    shares = firsts(route, {"a": 0.5, "b": 0.3, "c": 0.2})
    assert shares == pytest.approx({"a": 0.25, "b": 0.75}, abs=0.04)


def replicas(**weights):
    return {name: {"description": "The same.", "weight": each} for name, each in weights.items()}


def test_replicas_are_one_option_and_share_its_traffic():
    route = conf({**replicas(a=3, b=1, c=0), "x": {}, "f": {}}, threshold=0.3)
    assert [option.name for option in group_instances(route).flat_options()] == ["a", "x", "f"]
    assert firsts(route, {"a": 0.6, "x": 0.4}) == pytest.approx({"a": 0.75, "b": 0.25}, abs=0.04)
    assert order(route, {"a": 0.6, "x": 0.4}) in ("a b c x f |", "b a c x f |")


def test_a_replica_stands_in_for_one_that_was_dropped():
    route = conf({"x": {}, **replicas(g=1, f=1)}, threshold=0.5)
    assert order(route, {"x": 0.9}, without="f") == "x g |"


def test_one_description_in_two_groups_is_two_options():
    groups = {key: {"description": f"{key}.", "instances": [key[0]]} for key in ("art", "biology")}
    grouping = group_instances(conf(replicas(a=1, b=1), groups=groups))
    assert [o.description for o in grouping.flat_options()] == [
        "art. The same.",
        "biology. The same.",
    ]


def test_a_slow_instance_moves_down_and_later_recovers():
    latencies = Latencies()
    for milliseconds in (900, 950, 100):
        latencies.add("a", milliseconds, now=0)
    for milliseconds in (100, 5000, 120):
        latencies.add("b", milliseconds, now=0)
    slow = latencies.above(500, now=1)
    assert order(conf(threshold=0.3), {"a": 0.6, "b": 0.4}, slow=slow) == "b f a |"
    assert latencies.above(500, now=WINDOW_SECONDS + 1) == {}


def test_variants_take_their_shares():
    variants = [
        {"name": "x", "share": 0.1},
        {"name": "dark", "shadow": True},
        {"name": "y", "share": 0.3},
    ]
    listed = conf(variants=variants).system_one_opts.variants
    counts = Counter(serving_variant(listed, seed) for seed in SEEDS)
    shares = {name: count / len(SEEDS) for name, count in counts.items()}
    assert shares == pytest.approx({"x": 0.1, "y": 0.3, "default": 0.6}, abs=0.04)


def test_a_variants_endpoint_never_gets_the_routes_key():
    variants = [
        {"name": "x", "share": 0.1, "endpoint": "http://127.0.0.1:2", "model": "n"},
        {"name": "y", "share": 0.1, "model": "n"},
    ]
    route = conf(auth={"header": {"Authorization": "key"}}, variants=variants)
    elsewhere, same = (
        variant_conf(route, v).system_one_opts for v in route.system_one_opts.variants
    )
    assert elsewhere.auth is None
    assert (same.model, same.auth) == ("n", route.system_one_opts.auth)

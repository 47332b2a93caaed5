"""Embeddings with the router's other parts: the hybrid, groups, replicas and variants."""

import pytest

from apisix_system_one.plan import Reason
from t.core.build import chat, conf, routing
from t.embeddings.options import OPTIONS

pytestmark = pytest.mark.anyio

INSTANCES = {
    each.name: {"description": each.description, "examples": list(each.examples) or None}
    for each in OPTIONS
}
SURE, UNSURE = "bake bread in the oven", "zzz"


async def decide(route, *texts):
    async with routing(route) as (router, _):
        return [await router.decide(chat(text)) for text in texts]


def alone(provider, instances=INSTANCES, **options):
    return conf(instances, endpoint=None, model=None, embeddings=provider.conf, **options)


def hybrid(provider, system_one):
    system_one.probabilities = {"travel": 1}
    return conf(INSTANCES, system_one.endpoint, embeddings=provider.conf, timeout=30_000)


async def test_the_hybrid_asks_system_one_only_when_unsure(provider, system_one):
    sure, unsure = await decide(hybrid(provider, system_one), SURE, UNSURE)
    assert (sure.plan.instances[0], sure.ranking.ranker) == ("cooking", "embeddings")
    assert (unsure.plan.instances[0], unsure.ranking.ranker) == ("travel", "system_one")
    assert system_one.states == [UNSURE]


async def test_the_embeddings_stand_in_for_system_one(provider, system_one):
    system_one.status = 503
    (decision,) = await decide(hybrid(provider, system_one), UNSURE)
    assert (decision.plan.reason, decision.ranking.ranker) == (Reason.DEGRADED, "embeddings")


async def test_system_one_stands_in_for_the_embeddings(provider, system_one):
    provider.status = 503
    decisions = await decide(hybrid(provider, system_one), SURE, UNSURE)
    assert [each.plan.instances[0] for each in decisions] == ["travel", "travel"]
    assert provider.calls == 1


async def test_without_either_the_fallback_answers(provider):
    provider.status = 401
    (decision,) = await decide(alone(provider), SURE)
    assert (decision.plan.reason, decision.plan.instances) == (Reason.RANKER_ERROR, ("law",))


async def test_replicas_pool_their_examples_and_do_not_split_the_probability(provider):
    replica = {"description": OPTIONS[0].description, "examples": ["whisk the meringue"]}
    route = alone(provider, {"kitchen": replica} | INSTANCES, threshold=0.7)
    for decision in await decide(route, SURE, "whisk the meringue"):
        assert set(decision.plan.instances[:2]) == {"cooking", "kitchen"}


async def test_a_groups_description_draws_prompts_to_its_instances(provider):
    instances = {"py": {"description": "Python."}, "rs": {"description": "Rust."}} | INSTANCES
    groups = {"code": {"description": "Compilers and debuggers.", "instances": ["py", "rs"]}}
    route = alone(provider, instances, groups=groups)
    general, particular = await decide(route, "compilers debuggers", "Rust compilers")
    assert set(general.plan.instances[:2]) == {"py", "rs"}
    assert particular.plan.instances[0] == "rs"


async def test_a_variant_has_its_own_examples(provider):
    variants = [{"name": "b", "share": 1, "examples": {"law": ["habeas corpus", "habeas"]}}]
    (decision,) = await decide(alone(provider, variants=variants), "habeas corpus")
    assert decision.variant == "b"
    assert decision.plan.probabilities["law"] > 0.9

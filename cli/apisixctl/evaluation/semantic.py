"""A route of APISIX's own `semantic` balancer, ranked as APISIX ranks it.

An instance's score is the best cosine between the prompt and one of its examples. The highest
score that reaches its threshold wins, and else the fallback. Our planner picks by the same rule.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from apisix_system_one.conversation import Conversation
from apisix_system_one.decision import Decision
from apisix_system_one.plan import Plan, Reason
from apisix_system_one.policy.planner import Planner, Situation
from apisix_system_one.rankers.base import Ranking
from apisix_system_one.rankers.embeddings.api import MAX_TEXT_BYTES
from apisix_system_one.rankers.grouping import group_instances
from apisix_system_one.route.base import problems
from apisix_system_one.route.plugin import PLUGIN, PluginConf

from ..console import Failure
from .offline import router_conf, with_options
from .trial import Trial
from .vectors import Vectors

if TYPE_CHECKING:
    from collections.abc import Sequence

    from apisix_system_one.route.files import RouteObject
    from apisix_system_one.route.router_conf import RouterConf

    from .cases import Case
    from .trial import Examiner

Cosine = Annotated[float, Field(ge=-1, le=1)]


class _Instance(BaseModel, coerce_numbers_to_str=True):
    name: str
    examples: Annotated[list[str], Field(min_length=1)]
    threshold: Cosine | None = None


class _Options(BaseModel):
    embeddings: dict[str, Any]
    threshold: Cosine = 0
    fallback: str | None = None


class _Block(BaseModel):
    semantic_opts: _Options
    instances: list[_Instance]


def is_semantic(route: RouteObject) -> bool:
    block = route.value.get("plugins", {}).get(PLUGIN)
    balancer = block.get("balancer") if isinstance(block, dict) else None
    return isinstance(balancer, dict) and balancer.get("algorithm") == "semantic"


def semantic_conf(route: RouteObject) -> RouterConf:
    """Its thresholds are cosines, so only `run_semantic` can rank with it."""
    try:
        block = _Block.model_validate(route.value["plugins"][PLUGIN])
        options = block.semantic_opts
        plugin = PluginConf.model_validate(
            {
                "balancer": {"algorithm": "system_one"},
                "system_one_opts": {"embeddings": options.embeddings, "fallback": options.fallback},
                "instances": [
                    {"name": each.name, "description": f"Number {at}", "provider": "openai"}
                    for at, each in enumerate(block.instances)
                ],
            }
        )
    except ValidationError as error:
        problem = str(problems(error)[0]).replace("system_one_opts", "semantic_opts")
        raise Failure(f"{route.where}: {problem}") from None
    conf = with_options(router_conf(replace(route, conf=plugin)), threshold=options.threshold)
    instances = [
        ours.model_copy(update=theirs.model_dump())
        for ours, theirs in zip(conf.instances, block.instances, strict=True)
    ]
    return conf.model_copy(update={"instances": instances})


async def run_semantic(examiner: Examiner, conf: RouterConf, cases: Sequence[Case]) -> list[Trial]:
    vectors = Vectors(conf, examiner.client)
    await vectors.add([text for each in conf.instances for text in each.examples or ()])
    examples = {each.name: vectors.of(each.examples or ()) for each in conf.instances}
    texts = [case.prompt.encode()[:MAX_TEXT_BYTES].decode(errors="ignore") for case in cases]
    await vectors.add(texts)
    planner = Planner(conf, group_instances(conf))
    candidates = {each.name: each for each in conf.instances}

    def decide(case: Case, text: str) -> Trial:
        vector = vectors.of([text])[0]
        cosines = {name: float((rows @ vector).max()) for name, rows in examples.items()}
        conversation = Conversation(text=text)
        at, scores = Situation(conversation, candidates, ""), planner.by_instance(cosines)
        order, cleared = planner.ranked(scores, at)
        reason = Reason.RANKED if cleared else Reason.BELOW_THRESHOLD
        plan = Plan("", reason, order.instances[:1], probabilities=scores)
        ranking = Ranking(cosines, "semantic", vectors.encoder.model)
        return Trial(case, Decision(plan, conversation, situation=at, ranking=ranking))

    return list(map(decide, cases, texts))

"""One decision, taken apart: what was ranked, and what each step of the policy did."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from apisix_system_one.policy.cost import estimated_cost
from apisix_system_one.policy.eligibility import terms
from apisix_system_one.policy.variants import DEFAULT, shadow_variants
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.grouping import group_instances
from apisix_system_one.router import Router

from ..console import Failure
from .offline import one_policy, quiet_services
from .tables import facts, line, table

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from apisix_system_one.decision import Decision
    from apisix_system_one.plan import Request
    from apisix_system_one.route.router_conf import RouterConf

_BAR = 20


@dataclass
class Shadow:
    variant: str
    plan: list[str]
    reason: str


@dataclass
class Explanation:
    route: str
    protocol: str
    text: str
    ranker: str | None
    model: str | None
    error: str | None
    """Why there is no ranking, or why the request is refused."""
    variant: str
    tier: str | None
    probabilities: dict[str, float]
    estimated_costs: dict[str, float]
    dropped: dict[str, str]
    steps: list[str]
    plan: list[str]
    reserves: list[str]
    reason: str
    shadows: list[Shadow]
    ms: float


async def explain(
    conf: RouterConf, request: Request, variant: str | None, latencies: Mapping[str, float]
) -> Explanation:
    async with quiet_services() as services:
        router = Router(conf, services)
        trouble = await _prepare(router, conf)
        for name, milliseconds in latencies.items():
            services.latencies[conf.route].add(
                name, milliseconds, asyncio.get_running_loop().time()
            )
        decision = await router.decide(request, variant)
        shadows = []
        if decision.situation and decision.ranking and variant is None:
            for name in shadow_variants(conf.system_one_opts.variants, decision.situation.seed):
                other = (await router.decide(request, name)).plan
                shadows.append(Shadow(name, list(other.instances), other.reason.value))

    plan, ranking = decision.plan, decision.ranking
    error = plan.refusal.body["error"]["message"] if plan.refusal else decision.error
    policy = one_policy(conf, decision.variant)
    steps = [
        *_variant_step(conf, decision, forced=variant is not None),
        *([f"embeddings: not ready, since {trouble}"] if trouble else []),
        *_steps_before_the_planner(policy, request, decision),
        *decision.steps,
        *_latency_step(policy, decision, latencies),
    ]
    return Explanation(
        route=conf.route,
        protocol=request.protocol,
        text=decision.conversation.text,
        ranker=ranking.ranker if ranking else None,
        model=ranking.model if ranking else None,
        error=str(error) if error else None,
        variant=decision.variant,
        tier=decision.tier,
        probabilities=dict(plan.probabilities),
        estimated_costs={
            each.name: estimated_cost(each, decision.conversation)
            for each in conf.instances
            if each.price
        },
        dropped=decision.dropped,
        steps=steps,
        plan=list(plan.instances),
        reserves=list(plan.reserves),
        reason=plan.reason.value,
        shadows=shadows,
        ms=round(decision.ms, 3),
    )


async def _prepare(router: Router, conf: RouterConf) -> str | None:
    """A provider may be down for a minute, but a route cannot work without its local model."""
    try:
        await router.prepare()
    except RankerError as error:
        embeddings = conf.system_one_opts.embeddings
        if embeddings is not None and embeddings.provider == "local":
            raise Failure(str(error)) from None
        return str(error)
    return None


def _variant_step(conf: RouterConf, decision: Decision, *, forced: bool) -> Iterator[str]:
    shares = {v.name: v.share or 0 for v in conf.system_one_opts.variants if not v.shadow}
    if forced:
        yield f"variant: {decision.variant}, as --variant says"
    elif shares:
        shares = {DEFAULT: max(1 - sum(shares.values()), 0), **shares}
        among = ", ".join(f"{name} {100 * share:.4g}%" for name, share in shares.items())
        yield f"variant: drew {decision.variant} among {among}"


def _steps_before_the_planner(
    conf: RouterConf, request: Request, decision: Decision
) -> Iterator[str]:
    options, allowed = conf.system_one_opts, terms(conf, decision.tier)
    if allowed.tier is not None:
        why = "" if request.tier == allowed.tier else " (the default)"
        names = ", ".join(each.name for each in allowed.instances)
        yield f"tier: {allowed.tier}{why} may use {names}"
    if allowed.max_cost is not None:
        tokens = decision.conversation.input_tokens
        yield f"max_cost: {allowed.max_cost:g}, for a request of about {tokens} input tokens"
    if (ranking := decision.ranking) is None or decision.situation is None:
        return
    if options.embeddings is not None and options.endpoint is not None:
        bar = f"hybrid_threshold {options.hybrid_threshold:g}"
        if ranking.degraded:
            yield f"hybrid: the embeddings missed {bar}, and stand in since System One failed"
        elif ranking.ranker == "embeddings":
            yield f"hybrid: the embeddings reached {bar}, so System One was not asked"
        else:
            yield f"hybrid: the embeddings did not reach {bar}, so System One ranked"
    for branch in group_instances(conf).branches:
        if branch.is_group:
            total = sum(ranking.probabilities[option.name] for option in branch.options)
            members = ", ".join(options.groups[branch.name].instances)
            yield f"group: {branch.name} has {total:.3f}, shared by {members}"
    candidates, reached = decision.situation.candidates, []
    for name, probability in decision.plan.probabilities.items():
        if name in candidates:
            own = candidates[name].threshold
            if own is not None:
                verdict = "reaches" if probability >= own else "misses"
                yield f"threshold: {name} {verdict} its own of {own:g}"
            elif probability >= options.threshold:
                reached.append(name)
    if options.threshold:
        yield f"threshold: {options.threshold:g} is reached by {', '.join(reached) or 'none'}"
    if options.retry_threshold is not None:
        yield f"retry_threshold: behind a pick, {options.retry_threshold:g} is enough for a retry"


def _latency_step(
    conf: RouterConf, decision: Decision, latencies: Mapping[str, float]
) -> Iterator[str]:
    limit = terms(conf, decision.tier).max_latency
    if limit is None:
        if latencies:
            yield "latency: no max_latency applies, so --latency changes nothing"
    elif not any(step.startswith("latency:") for step in decision.steps):
        hint = "" if latencies else "; suppose a time with --latency NAME=MS"
        yield f"latency: none moved down for max_latency {limit} ms{hint}"


def show(found: Explanation, conf: RouterConf) -> None:
    top = [("Text", found.text or "(none)")]
    if found.ranker:
        top.append(("Ranker", f"{found.model} ({found.ranker})"))
    facts(top)
    names = dict.fromkeys([*found.probabilities, *(each.name for each in conf.instances)])
    costs = [">Est. cost"] if found.estimated_costs else []
    rows = (_row(found, name, conf.fallback) for name in names)
    table("", ["Instance", ">P", "", *costs, "In the plan"], rows)
    line()
    bottom = [("Steps", "\n".join(found.steps))] if found.steps else []
    bottom += [("Error", found.error)] if found.error else []
    bottom += [("Plan", " → ".join(found.plan) or "(none)"), ("Reason", found.reason)]
    for shadow in found.shadows:
        bottom.append(("Shadow", f"{shadow.variant}: {' → '.join(shadow.plan)} ({shadow.reason})"))
    facts([*bottom, ("Time", f"{found.ms:.1f} ms")])


def _row(found: Explanation, name: str, fallback: str) -> list[str]:
    row = [name, "-", ""]
    if (probability := found.probabilities.get(name)) is not None:
        whole, eighths = divmod(round(probability * _BAR * 8), 8)
        row[1:] = f"{probability:.3f}", "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
    if found.estimated_costs:
        row.append(f"{found.estimated_costs[name]:.3g}" if name in found.estimated_costs else "-")
    if name in found.dropped:
        return [*row, f"dropped: {found.dropped[name]}"]
    if name in found.plan:
        return [*row, f"{found.plan.index(name) + 1}{' (fallback)' * (name == fallback)}"]
    return [*row, "reserve" if name in found.reserves else "-"]

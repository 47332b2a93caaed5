"""One decision, taken apart: what was ranked, and what each step of the policy did."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from apisix_system_one.policy.cost import estimated_cost
from apisix_system_one.policy.quality import expectations
from apisix_system_one.policy.variants import shadow_variants
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.grouping import group_instances
from apisix_system_one.router import Router

from ..console import Failure
from .meaning import ExplainingPool, Likely
from .offline import language_notes, one_policy, quiet_services
from .tables import facts, line, table
from .trial import WITHHELD

if TYPE_CHECKING:
    from collections.abc import Mapping

    from apisix_system_one.decision import Decision
    from apisix_system_one.plan import Request
    from apisix_system_one.route.router_conf import RouterConf

_BAR = 20
_CACHE_SIZE = 100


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
    rules: list[str] = field(default_factory=list)
    """The names of those that matched."""
    private: bool = False
    kinds: list[Likely] = field(default_factory=list)
    """The kinds of request that the text most likely is, if embeddings ranked it."""
    expected: dict[str, dict[str, float]] = field(default_factory=dict)
    """On a route with `quality`: each graded instance's score, output_tokens and cost."""
    notes: list[str] = field(default_factory=list)


async def explain(
    conf: RouterConf, request: Request, variant: str | None, latencies: Mapping[str, float]
) -> Explanation:
    async with quiet_services() as services:
        pool = services.rankers = ExplainingPool(services.client, services.metrics, _CACHE_SIZE)
        router = Router(conf, services)
        notes = await _get_ready(router)
        for name, milliseconds in latencies.items():
            services.latencies[conf.route].add(
                name, milliseconds, asyncio.get_running_loop().time()
            )
        decision = await router.decide(request, variant, explain=True)
        plan, ranking, at = decision.plan, decision.ranking, decision.situation
        policy = one_policy(conf, decision.variant)
        shadows, kinds, expected = [], [], {}
        if at and ranking:
            expected = expectations(ranking, at, group_instances(policy).option_of)
            if ranking.ranker == "embeddings":
                kinds = await pool.kinds_of(policy, decision.variant, decision.conversation.text)
            if variant is None and not plan.is_private:
                for name in shadow_variants(conf.system_one_opts.variants, at.seed):
                    other = (await router.decide(request, name)).plan
                    shadows.append(Shadow(name, list(other.instances), other.reason.value))

    error = plan.refusal.body["error"]["message"] if plan.refusal else decision.error
    notes += _hints(policy, request, decision, latencies)
    return Explanation(
        route=conf.route,
        protocol=request.protocol,
        text=WITHHELD if _is_withheld(decision) else decision.conversation.text,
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
        steps=decision.steps,
        plan=list(plan.instances),
        reserves=list(plan.reserves),
        reason=plan.reason.value,
        shadows=shadows,
        ms=round(decision.ms, 3),
        rules=decision.rules,
        private=plan.is_private,
        kinds=kinds,
        expected={name: each._asdict() for name, each in expected.items()},
        notes=notes,
    )


async def _get_ready(router: Router) -> list[str]:
    """Unlike a gateway, this waits for a remote ranker too, since it gets only one request."""
    try:
        await router.ready()
    except RankerError as error:
        raise Failure(str(error)) from None
    try:
        await router.prepare()
    except RankerError as error:
        return [f"The ranker is not ready: {error}"]
    return []


def _is_withheld(decision: Decision) -> bool:
    """The output gets pasted into tickets and chats, where such text does not belong."""
    return any(rule.private or rule.when.text for rule in decision.verdict.rules)


def _hints(
    conf: RouterConf, request: Request, decision: Decision, latencies: Mapping[str, float]
) -> list[str]:
    hints = language_notes(conf, [decision.conversation.text])
    asked = {rule.when.variable for rule in conf.system_one_opts.rules if rule.when.variable}
    if unset := sorted(asked - set(request.variables)):
        hints.append(f"The rules ask about {', '.join(unset)}; give values with --header or --var.")
    if (at := decision.situation) and at.terms:
        if at.terms.max_latency and not latencies:
            hints.append("To see max_latency at work, suppose a time with --latency NAME=MS.")
        elif latencies and not at.terms.max_latency:
            hints.append("No max_latency applies, so --latency changes nothing.")
    return hints


def show(found: Explanation, conf: RouterConf) -> None:
    top = [("Text", found.text or "(none)")]
    if found.rules:
        top.append(("Rules", ", ".join(found.rules)))
    if found.kinds:
        top.append(("Kind", ", ".join(f"{e.title} ({e.probability:.2f})" for e in found.kinds)))
    if found.ranker:
        top.append(("Ranker", f"{found.model} ({found.ranker})"))
    facts(top)
    first = found.plan if found.expected else found.probabilities
    names = dict.fromkeys([*first, *(each.name for each in conf.instances)])
    if found.expected:
        columns = [">Expected score", ">Output tokens", ">Expected cost"]
    else:
        columns = [">P", "", *([">Est. cost"] if found.estimated_costs else [])]
    rows = ([name, *_figures(found, name), _place(found, name, conf.fallback)] for name in names)
    table("", ["Instance", *columns, "In the plan"], rows)
    line()
    bottom = [("Steps", "\n".join(found.steps))] if found.steps else []
    bottom += [("Error", found.error)] if found.error else []
    bottom += [("Plan", " → ".join(found.plan) or "(none)"), ("Reason", found.reason)]
    for shadow in found.shadows:
        bottom.append(("Shadow", f"{shadow.variant}: {' → '.join(shadow.plan)} ({shadow.reason})"))
    facts([*bottom, ("Time", f"{found.ms:.1f} ms")])
    for note in found.notes:
        line(f"\nNote: {note}")


def _figures(found: Explanation, name: str) -> list[str]:
    if found.expected:
        if (each := found.expected.get(name)) is None:
            return ["-"] * 3
        return [f"{each['score']:.3f}", f"{each['output_tokens']:,}", f"{each['cost']:.3g}"]
    cells = ["-", ""]
    if (probability := found.probabilities.get(name)) is not None:
        whole, eighths = divmod(round(probability * _BAR * 8), 8)
        cells = [f"{probability:.3f}", "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()]
    if found.estimated_costs:
        cells.append(f"{found.estimated_costs[name]:.3g}" if name in found.estimated_costs else "-")
    return cells


def _place(found: Explanation, name: str, fallback: str) -> str:
    if name in found.dropped:
        return f"dropped: {found.dropped[name]}"
    if name in found.plan:
        return f"{found.plan.index(name) + 1}{' (fallback)' * (name == fallback)}"
    return "reserve" if name in found.reserves else "-"

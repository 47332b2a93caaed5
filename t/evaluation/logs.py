"""Decision logs: those that the real router writes, and single lines."""

import asyncio
import json

from apisix_system_one.plan import Outcome
from apisix_system_one.route.files import load_route
from t.core.build import chat, routing, until


def write_log(route_file, requests, *, log_prompts=True):
    """Each request has `prompt`, and may have `outcome` fields, `feedback` and who it is `by`.

    It may also have the `consumer`, `tier` and `variables` that it comes with.
    """
    path = route_file.with_name("decisions.jsonl")
    conf = load_route(route_file).conf.router_conf("route")

    async def serve():
        async with routing(conf, decision_log=path, log_prompts=log_prompts) as (router, services):
            for request in requests:
                consumer = request.get("consumer", "ann")
                asked = chat(request["prompt"], consumer=consumer, tier=request.get("tier"))
                asked.variables = request.get("variables", {})
                plan = await router.plan(asked)
                if plan.refusal:
                    continue
                fields = {"instance": plan.instances[0], "status": 200} | request.get("outcome", {})
                router.report(Outcome(plan.ticket, **fields))
                if "feedback" in request:
                    body = json.dumps({"id": plan.id, **request["feedback"]}).encode()
                    assert router.feedback(body, request.get("by", consumer)).status == 202
            await until(lambda: not services.shadows_in_flight)

    asyncio.run(serve())
    return path


def request_lines(id, time=1_800_000_000, instance="a", cost=1.0, outcome=None, **decision):
    """A decision and its outcome, for cases that need a time or an order of their own."""
    both = {"v": 1, "id": id, "time": time, "route": "chat", "variant": "default"}
    costs = {"a": cost, "b": 4 * cost}
    return [
        both | {"type": "decision", "reason": "ranked", "plan": [instance], "ms": 1} | decision,
        both
        | {"type": "outcome", "instance": instance, "status": 200, "costs": costs}
        | (outcome or {}),
    ]


def vote_line(id, consumer, good, time=1_800_000_001):
    fields = {"id": id, "consumer": consumer, "good": good, "time": time}
    return {"v": 1, "type": "feedback", "route": "chat", **fields}

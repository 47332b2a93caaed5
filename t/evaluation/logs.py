"""Decision logs that the real router wrote."""

import asyncio
import json

from apisix_system_one.plan import Outcome
from apisix_system_one.route.files import load_route
from t.core.build import chat, routing, until


def write_log(route_file, requests, *, log_prompts=True):
    """Each request has `prompt`, and may have `outcome` fields, `feedback` and who it is `by`."""
    path = route_file.with_name("decisions.jsonl")
    conf = load_route(route_file).conf.router_conf("route")

    async def serve():
        async with routing(conf, decision_log=path, log_prompts=log_prompts) as (router, services):
            for request in requests:
                plan = await router.plan(chat(request["prompt"], consumer="ann"))
                fields = {"instance": plan.instances[0], "status": 200} | request.get("outcome", {})
                router.report(Outcome(plan.ticket, **fields))
                if "feedback" in request:
                    body = json.dumps({"id": plan.id, **request["feedback"]}).encode()
                    assert router.feedback(body, request.get("by", "ann")).status == 202
            await until(lambda: not services.shadows_in_flight)

    asyncio.run(serve())
    return path

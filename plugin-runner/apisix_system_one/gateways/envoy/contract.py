"""The names on which the service and an Envoy configuration agree."""

ROUTE_HEADER = "x-llm-route"
"""An instance's name, percent-encoded: on a request the pick, on a response who answered."""

FAILS_CLOSED = "x-llm-fails-closed"
"""In the `initial_metadata` of a hand-written configuration: it sends a request to the pick or
nowhere, also while the service is down. A route with `only` or strict pinning needs that."""

NAMESPACE = "system_one"
"""Of the dynamic metadata that a rendered bootstrap exchanges with the service.

No client can write metadata. Names of instances, and text from a client, are percent-encoded in
it. Either side may be older than the other, so keys are only ever added.

From Envoy, with the request:
    kind, tail, id    which endpoint of paths.py it is, and the id in its path
    tier, headers     the session's headers, and every header that the bootstrap's rules name
    restrictions      the digests of the bootstrap's restrictions
    private           the digests of the private rules that may match this request
    endpoint          `kind` again, for a service that knows neither rules nor the newer paths.
                      Without it, such a service gives up before it reads the text.
From the service:
    plan              instances, reserves, spill, holders, is_sealed and foreign, as in Plan;
                      checked: the digests of the service's restrictions, as a set;
                      is_restricted: no other instance may stand in for these;
                      is_judged: the service wants to see how each attempt's answer begins
From Envoy, with the response's headers:
    attempts          each with instance, status, ms, retry_after and retry_after_ms
From Envoy, in a call of its own for each judged attempt:
    judge             streams: the client asked for one; left_ms: of `first_token_timeout`
"""

# The rest only ever travel inside a rendered bootstrap.
PROTOCOL_HEADER = "x-llm-protocol"
RETRY_HEADER = "x-llm-retry"
BODILESS_HEADER = "x-llm-bodiless"  # ask the service with the headers, since no body will come
JUDGED_HEADER = "x-llm-judged"
FAULT_HEADER = "x-llm-fault"  # the 200 was no answer, and is reported with this status
CAUSE_HEADER = "x-llm-cause"  # a walk.Cause

ATTEMPT_HEADERS = {
    "route": ROUTE_HEADER,
    "protocol": PROTOCOL_HEADER,
    "tail": "x-llm-tail",  # what is added to the instance's path
    "query": "x-llm-query",
    "sealed": "x-llm-sealed",  # "=", and then `up_to` for sealed.lua
    "judged": JUDGED_HEADER,
}
"""From retry.lua to attempt.lua, by the names that those use."""

"""The names on which the service and an Envoy configuration agree."""

ROUTE_HEADER = "x-llm-route"
"""An instance's name, percent-encoded: on a request the pick, on a response who answered."""

NAMESPACE = "system_one"
"""Of the dynamic metadata that a rendered bootstrap exchanges with the service.

No client can write metadata. Names of instances are percent-encoded in it.

    endpoint, tier    from Envoy, with the request's body
    plan              from the service: instances, reserves, spill
    attempts          from Envoy, with the response's headers: instance, status, ms, retry_after
"""

# These two only ever travel between the listeners of a rendered bootstrap.
PROTOCOL_HEADER = "x-llm-protocol"
RETRY_HEADER = "x-llm-retry"

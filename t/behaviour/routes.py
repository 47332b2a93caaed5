"""The route that the cases start from, and the pieces that they add to it."""

from t.mocks.llm import HEALTH_PATH

NAMES = ("a", "b", "c", "fb")

# Long, so that a busy machine cannot make a case fall back. Cases about the deadline set their own.
PATIENT_MS = 20_000

CHECKS = {
    "active": {
        "http_path": HEALTH_PATH,
        "timeout": 5,
        "healthy": {"interval": 1, "successes": 1},
        "unhealthy": {"interval": 1, "http_failures": 1, "tcp_failures": 1},
    }
}


def instance(llm, provider="openai-compatible", **fields):
    return _merged(
        {
            "name": llm.name,
            "description": f"Requests of kind {llm.name}.",
            "provider": provider,
            "options": {"model": f"model-{llm.name}"},
            "auth": {"header": {"Authorization": f"Bearer key-of-{llm.name}"}},
            "override": {"endpoint": llm.url},
        },
        fields,
    )


def block(system_one, instances, options=None, **fields):
    """An `ai-proxy-multi` block. A field or an option given as None is left out."""
    defaults = {
        "endpoint": system_one.endpoint,
        "model": "ranker-model",
        "threshold": 0.3,
        "fallback": "fb",
        "timeout": PATIENT_MS,
        "debugging": True,
    }
    return _merged(
        {
            "balancer": {"algorithm": "system_one"},
            "system_one_opts": _merged(defaults, options or {}),
            "fallback_strategy": ["http_429", "http_5xx"],
            "instances": instances,
        },
        fields,
    )


def _merged(defaults, changes):
    return {key: value for key, value in (defaults | changes).items() if value is not None}

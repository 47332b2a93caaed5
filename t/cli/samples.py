"""Objects for the commands' tests. Every secret in them has MARK in it."""

from t.cases import merged


def block(**options):
    auth = {"header": {"Authorization": "Bearer KEY-MARK"}}
    ranker = {"endpoint": "https://ranker.test", "model": "m", "auth": auth, "threshold": 0.3}
    return {
        "balancer": {"algorithm": "system_one"},
        "system_one_opts": merged(ranker, options),
        "instances": [
            {"name": "a", "description": "Größe 🐸", "provider": "openai", "auth": auth},
            {"name": "b", "description": "B.", "provider": "openai", "options": {"top_p": 1 / 3}},
        ],
    }


def route(id="chat", **fields):
    return merged({"id": id, "uri": f"/{id}/*", "plugins": {"ai-proxy-multi": block()}}, fields)

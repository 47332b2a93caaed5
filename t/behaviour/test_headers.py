"""The headers that a gateway carries to the router: the tier, rules' variables and the session."""

import http.client
import json
from urllib.parse import urlsplit

import pytest

from t.behaviour.client import by_keyword, fresh
from t.behaviour.dialects import CHAT

RULE = {"name": "r", "when": {"variable": "http_x_data_class", "equals": "secret"}, "only": ["c"]}


@pytest.fixture(autouse=True)
def _by_fruit(system_one):
    system_one.probabilities = by_keyword(a="apples", b="bananas")


def picked_with(client, *headers):
    """Each header is sent on a line of its own."""
    url, body = urlsplit(client.url), json.dumps(CHAT.body([CHAT.user(fresh("On apples"))]))
    link = http.client.HTTPConnection(url.netloc, timeout=60)
    link.putrequest("POST", url.path + CHAT.path)
    for header in (("Content-Type", "application/json"), ("Content-Length", len(body)), *headers):
        link.putheader(*header)
    link.endheaders(body.encode())
    with link.getresponse() as response:
        response.read()
    link.close()
    return response.getheader("X-AI-System-One-Picked-Instance")


def test_a_rule_sees_every_value_of_a_repeated_header(serve):
    client = serve({"rules": [RULE], "fallback": "c"})
    secret, public = ("X-Data-Class", "secret"), ("x-data-class", "public")
    assert picked_with(client, public) == "a"
    for headers in ([secret], [secret, public], [public, secret], [(public[0], "\xff"), secret]):
        assert picked_with(client, *headers) == "c", headers
    assert picked_with(client, ("x_data_class", "public"), secret) == "c"


def test_an_underscore_does_not_choose_a_tier(serve):
    tiers = {"free": {"instances": ["fb"]}, "paid": {"instances": ["a", "fb"]}}
    client = serve({"tiers": tiers, "default_tier": "free", "tier_variable": "http_x_tier"})
    assert picked_with(client, ("X-Tier", "paid")) == "a"
    assert picked_with(client, ("x_tier", "paid")) == "fb"
    assert picked_with(client, ("x_tier", "paid"), ("X-Tier", "free")) == "fb"


@pytest.mark.parametrize("header", ["X-Claude-Code-Session-Id", "session-id"])
def test_a_session_stays_on_its_instance(serve, header):
    client = serve({"affinity": "conversation"})

    def instance(subject, session):
        turns = [fresh(f"Tell me about {subject}"), CHAT.assistant("Gladly.")]
        return client.ask(*turns, fresh(f"Why are {subject} sweet"), headers={header: session})

    assert instance("apples", "one").instance == "a"
    assert instance("bananas", "one").instance == "a"
    assert instance("bananas", "two").instance == "b"

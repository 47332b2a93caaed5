"""Which requests the built-in gateway takes: by their Host, their path and their method."""

import gzip
import socket

import pytest

from apisix_system_one.gateways.shared.headers import Inputs
from apisix_system_one.gateways.shared.paths import Paths
from apisix_system_one.gateways.shared.upstream import Unsupported
from apisix_system_one.route.options import Options

RELEASED = ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/models", "/v1/feedback"]


def test_a_browser_must_use_a_local_name(launch, block, llms):
    served = launch(block())
    browsers = [
        {"Origin": "http://site.test"},
        {"Sec-Fetch-Site": "same-origin"},
        {"User-Agent": "Mozilla/5.0"},
    ]
    foreign = ["site.test:9080", "localhost.site.test", "127.0.0.1.site.test", "notlocalhost", "[x"]
    for host in foreign:
        for browser in browsers:
            headers = {"Host": host, **browser}
            for answer in (served.ask(headers=headers), served.get("/v1/models", headers)):
                assert (answer.status, answer.json["error"]["code"]) == (403, "foreign_host")
    assert llms["a"].calls == 0
    for host in ("localhost:9080", "LOCALHOST", "app.localhost", "127.0.0.1:1", "[::1]:9080"):
        assert served.ask(headers={"Host": host, **browsers[0]}).status == 200
    node = {"Host": "host.docker.internal:9080", "Sec-Fetch-Mode": "cors"}
    assert served.ask(headers=node).status == 200


@pytest.mark.parametrize(
    ("uris", "path", "found"),
    [
        (["/*"], "/v1/messages/count_tokens", ("count_tokens", "", "")),
        (["/v1/*"], "/v1/responses/compact", ("openai-responses", "/compact", "")),
        (["/v1/*"], "/v1/responses/resp_1/cancel", ("stored", "/cancel", "resp_1")),
        (["/llm/*"], "/llm/v1/models/org/name", ("models", "", "org/name")),
        (["/v1/models/*"], "/v1/models/{id}", ("models", "", "{id}")),
        (["/v1/models/auto"], "/v1/models/auto", ("models", "", "auto")),
        (["/ask"], "/ask", ("openai-chat", "", "")),
        (RELEASED, "/v1/responses", ("openai-responses", "", "")),
        (RELEASED, "/v1/messages/count_tokens", None),
        (["/v1/models/*"], "/v1/models", None),
        (["/v1/*"], "/v1/responses/..", None),
        (["/v1/*"], "/v1/responses/../files", None),
        (["/v1/*"], "/v1/responses/a?b", None),
    ],
)
def test_a_route_serves_what_its_uris_cover(uris, path, found):
    match = Paths({"uris": uris}).match(path)
    assert (match and (match.endpoint.kind, match.endpoint.tail, match.id)) == found


@pytest.mark.parametrize(("path", "status"), [(b"/v1/chat/completions", b"413"), (b"/no", b"404")])
def test_the_rest_of_a_refused_compressed_body_is_not_inflated(launch, block, path, status):
    served = launch(block(max_req_body_size=100_000))
    start = gzip.compress(b" " * 10**7)
    head = b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" % path
    head += b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % (len(start) * 2)
    with socket.create_connection(("127.0.0.1", served.port), timeout=8) as connection:
        connection.sendall(head + start)
        # A gateway that went on reading would keep the connection for 10 seconds.
        assert connection.makefile("rb").read().split()[1] == status


def test_the_routes_methods_hold_for_stored_responses(launch, block):
    served = launch({"uri": "/v1/*", "methods": ["GET", "POST"], "plugins": block()})
    assert "leave out DELETE" in served.delete("/v1/responses/resp_1").json["error"]["message"]
    wrong = served.post(b"{}", "/v1/responses/resp_1")
    assert (wrong.status, wrong.headers["Allow"]) == (405, "GET")


def test_a_rule_on_a_variable_that_is_no_header_is_refused():
    rule = {"name": "r", "when": {"variable": "consumer_name", "equals": "ann"}, "private": True}
    options = Options.model_validate({"embeddings": {"provider": "local"}, "rules": [rule]})
    with pytest.raises(Unsupported, match=r"rules\[0\].when.variable.*'consumer_name'"):
        Inputs(options)

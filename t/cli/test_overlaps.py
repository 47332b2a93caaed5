"""apply opens no door, and says where routes overlap."""

import json

import pytest
import requests

from apisixctl.control.overlaps import overlaps, routes_of
from t.cli.conftest import Server
from t.cli.samples import block, route

KEY_AUTH = {"key-auth": {}}
GUARDED = {"uri": "/v1/*", "plugins": KEY_AUTH}


@pytest.fixture
def bare(write):
    return lambda **plugins: write("r.json", {"ai-proxy-multi": block(), **plugins})


def test_a_request_without_a_key_stays_refused(real_node, bare):
    server = Server(real_node.admin_url)
    server.call("PUT", "routes/theirs", GUARDED)
    real_node.wait_for("/v1/models", lambda status: status == 401)
    refused = server.ctl("apply", bare())
    assert (refused.exit_code, "routes/theirs guards" in refused.stdout) == (2, True)
    assert requests.get(f"{real_node.url}/v1/models").status_code == 401

    forced = server.ctl("apply", bare(), "--force")
    assert (forced.exit_code, "routes/theirs guards" in forced.stderr) == (0, True)
    real_node.wait_for("/v1/models", lambda status: status == 200)
    for id in ("theirs", "r"):
        server.call("DELETE", f"routes/{id}")


def test_diff_reports_the_door_and_authentication_closes_it(mock_server, bare):
    mock_server.call("PUT", "routes/theirs", GUARDED)
    diff = mock_server.ctl("diff", bare(), "-o", "json")
    [warning] = json.loads(diff.stdout)["objects"][0]["warnings"]
    assert "routes/theirs guards /v1/chat/completions" in warning
    assert warning in diff.stderr

    done = mock_server.ctl("apply", bare(**KEY_AUTH))
    assert (done.exit_code, "where routes/r wins" in done.stderr) == (0, True)
    assert mock_server.ctl("apply", bare()).exit_code == 2, "taking key-auth off opens it too"


def test_a_door_that_is_open_already_is_a_warning_until_it_widens(mock_server, write):
    mock_server.ctl("apply", write("r.json", route(uri="/v1/a")))
    mock_server.call("PUT", "routes/theirs", GUARDED)
    done = mock_server.ctl("apply", write("r.json", route(uri="/v1/a", desc="Edited.")))
    assert (done.exit_code, "routes/theirs guards /v1/a" in done.stderr) == (0, True)
    assert mock_server.ctl("apply", write("r.json", route(uri="/v1/b"))).exit_code == 2


@pytest.mark.parametrize(
    ("kind", "field"), [("services", "service_id"), ("plugin_configs", "plugin_config_id")]
)
def test_authentication_that_a_route_inherits_counts(server, write, kind, field):
    server.call("PUT", f"{kind}/theirs", {"plugins": KEY_AUTH})
    server.call("PUT", "routes/theirs", {"uri": "/chat/*", "plugins": {}, field: "theirs"})
    assert server.ctl("apply", write("r.json", route())).exit_code == 2

    def file(plugins):
        ours = {"routes": [route(**{field: "ours"})], kind: [{"id": "ours", "plugins": plugins}]}
        return write("r.json", ours)

    assert server.ctl("apply", file(KEY_AUTH)).exit_code == 0
    opened = server.ctl("apply", file({}))
    assert f"{kind}/ours failed: for routes/chat: it has no authentication" in opened.stdout


def test_a_global_rule_guards_every_route(server, bare):
    server.call("PUT", "routes/theirs", GUARDED)
    server.call("PUT", "global_rules/all", {"plugins": KEY_AUTH})
    assert server.ctl("apply", bare()).exit_code == 0


def test_pruning_the_guarded_route_does_not_hide_the_door(mock_server, bare):
    mock_server.call("PUT", "routes/old", GUARDED | {"labels": {"managed-by": "apisixctl"}})
    assert mock_server.ctl("apply", bare(), "--prune", "-l", "managed-by=apisixctl").exit_code == 2


def overlap(ours, theirs):
    routes = routes_of({("routes", "ours"): ours, ("routes", "theirs"): theirs})
    return next(overlaps(routes["ours"], routes.values()), None)


@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        ({"uri": "/v1/x"}, {"uri": "/v1/x"}, "/v1/x, where either route may get a request"),
        ({"uri": "/v1/x"}, {"uri": "/v1/x", "priority": 1}, "/v1/x, where routes/theirs wins"),
        ({"uri": "/v1/*", "priority": 9}, {"uri": "/v1/x"}, "/v1/x, where routes/theirs wins"),
        ({"uri": "/v1/*"}, {"uris": ["/a", "/*"]}, "/v1/*, where routes/ours wins"),
        ({"uri": "/v1/x"}, {"uri": "/*", "host": "h.test"}, "/v1/x, where routes/theirs wins"),
        ({"uri": "/v1/models/*"}, {"uri": "/:v/models/:id"}, "also matches"),
        ({"uri": "/x", "hosts": ["A.h.test"]}, {"uri": "/x", "host": "*.h.test"}, "also matches"),
        ({"uri": "/x"}, {"uri": "/x", "vars": [["http_a", "==", "b"]]}, "also matches"),
        ({"uri": "/v1"}, {"uri": "/v1/*"}, None),
        ({"uri": "/v1/x/y"}, {"uri": "/v1/:name"}, None),
        ({"uri": "/x"}, {"uri": "/x", "status": 0}, None),
        ({"uri": "/x", "methods": ["GET"]}, {"uri": "/x", "methods": ["POST"]}, None),
        ({"uri": "/x", "host": "a.test"}, {"uri": "/x", "hosts": ["b.test", "*.a.test"]}, None),
    ],
)
def test_which_routes_overlap(ours, theirs, said):
    found = overlap(ours, theirs)
    assert said in str(found) if said else found is None


@pytest.mark.parametrize(
    ("plugins", "guards"),
    [
        ({"jwt-auth": {}}, True),
        ({"openid-connect": {}}, True),
        ({"authz-keycloak": {}}, True),
        ({"my-own-auth": {}}, True),
        ({"multi-auth": {"auth_plugins": [KEY_AUTH, {"basic-auth": {}}]}}, True),
        ({"multi-auth": {"auth_plugins": [{"key-auth": {"anonymous_consumer": "a"}}]}}, False),
        ({"key-auth": {"anonymous_consumer": "anyone"}}, False),
        ({"key-auth": {"_meta": {"disable": True}}}, False),
        ({"openid-connect": {"unauth_action": "pass"}}, False),
        ({"limit-count": {}}, False),
    ],
)
def test_what_counts_as_authentication(plugins, guards):
    assert overlap({"uri": "/x"}, {"uri": "/x", "plugins": plugins}).is_open_door == guards
    assert overlap({"uri": "/v1/x", "plugins": plugins}, GUARDED).is_open_door != guards

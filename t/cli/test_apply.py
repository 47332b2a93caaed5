"""apply and diff."""

import base64
import json
import zlib

import pytest
import trustme

from apisix_system_one.route.quality import PROBE_NUMBERS
from t.cli.samples import block, route


def test_a_second_apply_writes_nothing_and_diff_is_empty(server, write):
    file = write("r.json", route(plugins={"key-auth": {}}, labels={"team": "a"}, vars=[]))
    assert server.ctl("diff", file).exit_code == 1
    assert server.ctl("apply", file).stdout == "routes/chat created\n"
    before = server.revisions()
    again, diff = server.ctl("apply", "-f", file), server.ctl("diff", file)
    assert (again.exit_code, again.stdout) == (0, "routes/chat unchanged\n")
    assert (diff.exit_code, diff.output) == (0, "")
    assert server.revisions() == before
    labels = server.call("GET", "routes/chat")["value"]["labels"]
    assert labels == {"team": "a", "managed-by": "apisixctl"}


@pytest.mark.parametrize(
    ("before", "after", "field"),
    [
        ({}, {"plugins": {"ai-proxy-multi": block(threshold=0.4)}}, "threshold"),
        ({"plugins": {"ai-proxy-multi": block(pinning=True)}}, {}, "pinning"),
        ({"plugins": {"ai-proxy-multi": {"timeout": 5000}}}, {}, "timeout"),
        ({"plugins": {"key-auth": {}}}, {}, "key-auth"),
        ({"plugins": {"key-auth": {"header": "k"}}}, {"plugins": {"key-auth": {}}}, "header"),
        ({"labels": {"team": "a"}}, {}, "team"),
        ({"priority": 3}, {}, "priority"),
    ],
)
def test_a_changed_or_removed_field_is_a_difference(server, write, before, after, field):
    server.ctl("apply", write("r.json", route(**before)))
    file = write("r.json", route(**after))
    diff = server.ctl("diff", file)
    assert (diff.exit_code, field in diff.stdout) == (1, True)
    assert server.ctl("apply", file).stdout == "routes/chat updated\n"
    assert server.ctl("diff", file).exit_code == 0


def test_a_change_by_hand_is_a_difference(server, write):
    file = write("r.json", route())
    server.ctl("apply", file)
    server.call("PUT", "routes/chat", route(labels={"managed-by": "apisixctl"}, hosts=["h.test"]))
    [change] = json.loads(server.ctl("diff", file, "-o", "json").stdout)["objects"][0]["changes"]
    assert change == {"field": "hosts", "live": ["h.test"]}


@pytest.mark.parametrize("output", ["text", "json"])
def test_a_changed_secret_counts_and_is_never_shown(server, write, output):
    file = write("r.json", route())
    assert "MARK" not in server.ctl("diff", file, "-o", output).output
    server.ctl("apply", file)
    other = block(auth={"header": {"Authorization": "Bearer NEW-MARK"}})
    file = write("r.json", route(plugins={"ai-proxy-multi": other}))
    diff = server.ctl("diff", file, "-o", output)
    assert (diff.exit_code, "Authorization" in diff.stdout) == (1, True)
    assert "MARK" not in diff.output
    assert "NEW-MARK" in server.ctl("diff", file, "--show-secrets").stdout


def test_an_upstreams_client_key_converges_though_the_server_keeps_it_encrypted(server, write):
    one, other = (trustme.CA().issue_cert("client.test") for _ in range(2))

    def with_key(issued):
        tls = {"client_cert": one.cert_chain_pems[0], "client_key": issued.private_key_pem}
        tls = {name: pem.bytes().decode() for name, pem in tls.items()}
        return write("r.json", route(upstream={"nodes": {"h.test:443": 1}, "tls": tls}))

    assert server.ctl("apply", with_key(one)).stdout == "routes/chat created\n"
    assert server.ctl("apply", with_key(one)).stdout == "routes/chat unchanged\n"
    shown = server.ctl("get", "-o", "json", "--show-secrets").stdout
    assert server.ctl("diff", "-", input=shown).exit_code == 0
    diff = server.ctl("diff", with_key(other))
    assert (diff.exit_code, "PRIVATE KEY" in diff.output) == (1, False)


def test_folders_stdin_and_every_kind_in_the_order_of_their_references(server, write):
    folder = write("all/a.json", route(service_id="s", plugin_config_id="p")).parent
    write("all/b.yaml", "services: [{id: s}]\n---\nplugin_configs: [{id: p, plugins: {}}]")
    write("all/notes.txt", "not a route")
    done = server.ctl("apply", folder, "-", input=json.dumps(route("piped")))
    assert done.stdout.split()[::2] == [
        "plugin_configs/p",
        "services/s",
        "routes/piped",
        "routes/chat",
    ]
    assert server.ctl("diff", folder).exit_code == 0


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (route("bad", plugins={"no-such": {}}), "unknown plugin [no-such]"),
        (route("bad", service_id="gone"), "services/gone"),
        (route("bad", plugins={"ai-proxy-multi": block(fallback="z")}), "fallback"),
        (route("bad", plugins={"ai-proxy-multi": block(auth={"query": {"k": "******"}})}), "mask"),
    ],
)
def test_one_bad_object_and_nothing_is_written(server, write, bad, message):
    done = server.ctl("apply", write("r.json", {"routes": [route(), bad]}))
    assert (done.exit_code, message in done.output) == (2, True)
    assert server.revisions() == {}


def test_dry_run_writes_nothing(server, write):
    done = server.ctl("apply", write("r.json", route()), "--dry-run")
    assert (done.exit_code, done.stdout) == (0, "routes/chat created (dry run)\n")
    assert server.revisions() == {}


def test_someone_elses_object_takes_force(server, write):
    server.call("PUT", "routes/chat", route())
    before, file = server.revisions(), write("r.json", route())
    refused = server.ctl("apply", file)
    assert (refused.exit_code, "--force" in refused.stdout) == (2, True)
    assert server.revisions() == before
    assert server.ctl("apply", file, "--force").stdout == "routes/chat updated\n"
    assert server.ctl("apply", file).exit_code == 0


def test_prune_deletes_only_ours_within_the_selector_on_every_page(server, write):
    ours = {"managed-by": "apisixctl"}
    labels = {"theirs": {"team": "a"}, "other-team": ours | {"team": "b"}}
    labels |= {f"old-{number}": ours | {"team": "a"} for number in range(105)}
    for id, each in labels.items():
        server.call("PUT", f"routes/{id}", {"uri": f"/{id}", "plugins": {}, "labels": each})
    file = write("r.json", route(labels={"team": "a"}))

    assert server.ctl("apply", file, "--prune").exit_code == 2
    assert server.ctl("apply", file).exit_code == 0
    assert "old-104 would be pruned" in server.ctl("diff", file, "--prune", "-l", "team=a").stdout
    server.ctl("apply", file, "--prune", "-l", "team=a", "--dry-run")
    assert len(server.revisions()) == 108
    done = server.ctl("apply", file, "--prune", "-l", "team=a")
    assert done.output.index("will delete routes/old-0") < done.output.index("old-0 deleted")
    assert server.revisions().keys() == {"routes/theirs", "routes/other-team", "routes/chat"}


def test_a_failed_write_has_the_servers_words_and_stops_the_pruning(mock_server, mock_admin, write):
    mock_server.ctl("apply", write("old.json", route("old")))
    mock_admin.refuses["routes/one"] = "etcd is full, said Bearer KEY-MARK"
    file = write("r.json", {"routes": [route("one"), route("two")]})
    done = mock_server.ctl("apply", file, "--prune", "-l", "managed-by=apisixctl", "-o", "json")
    one, two, old = json.loads(done.stdout)["objects"]
    assert (one["result"], two["result"], old["result"]) == ("failed", "created", "skipped")
    assert (done.exit_code, one["message"]) == (2, "etcd is full, said ****** (HTTP 400)")


def test_other_kinds_are_refused_by_name(mock_server, write):
    done = mock_server.ctl("apply", write("r.yaml", "routes: []\nconsumers: [{username: u}]"))
    assert (done.exit_code, "r.yaml:2: consumers" in done.stderr) == (2, True)


@pytest.mark.parametrize("page", ["<html>Please sign in</html>", "", "{}", '{"status": "ok"}'])
@pytest.mark.parametrize("method", ["PUT", "DELETE"])
def test_only_apisixs_own_reply_counts_as_a_write(mock_server, mock_admin, write, method, page):
    mock_server.ctl("apply", write("old.json", route("old")))
    mock_admin.intercepts[method] = page
    flags = ["--prune", "-l", "managed-by=apisixctl", "-o", "json"]
    done = mock_server.ctl("apply", write("r.json", route()), *flags)
    results = [each["result"] for each in json.loads(done.stdout)["objects"]]
    assert results == {"PUT": ["failed", "skipped"], "DELETE": ["created", "failed"]}[method]
    assert (done.exit_code, "proxy" in done.stdout) == (2, True)
    assert "routes/old" in mock_server.revisions()


def test_what_only_the_servers_schema_knows_is_accepted(mock_server, mock_admin, write):
    newer = block() | {"hedge_ms": 5}
    newer["instances"][0] |= {"provider": "novel", "override": {"region": "eu"}}
    file = write("r.json", route(plugins={"ai-proxy-multi": newer}, weight=3))
    refused = mock_server.ctl("apply", file)
    assert (refused.exit_code, len(refused.stderr.splitlines())) == (2, 4)

    instance = {"provider": {"enum": ["novel"]}, "override": {"properties": {"region": {}}}}
    fields = {"hedge_ms": {}, "instances": {"items": {"properties": instance}}}
    mock_admin.schemas["plugins/ai-proxy-multi"]["properties"] |= fields
    mock_admin.schemas["route"]["properties"]["weight"] = {}
    assert mock_server.ctl("apply", file).stdout == "routes/chat created\n"
    stored = mock_server.call("GET", "routes/chat")["value"]
    assert stored["plugins"]["ai-proxy-multi"].items() >= newer.items()
    assert mock_server.ctl("diff", file).exit_code == 0
    other = write("r.json", route(plugins={"ai-proxy-multi": newer}, weight=4))
    assert "weight: 4" in mock_server.ctl("diff", other).stdout

    typo = write("r.json", route(plugins={"ai-proxy-multi": newer | {"timeuot": 5}}))
    assert mock_server.ctl("apply", typo).stderr.count("unknown field") == 1


def stored_paths(server):
    return server.call("GET", "routes/r")["value"]["uris"]


def test_a_stored_route_gets_the_added_default_paths_with_its_next_change(server, write):
    released = ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/models"]
    plugins = {"ai-proxy-multi": block()}
    stored = {"uris": released, "plugins": plugins, "labels": {"managed-by": "apisixctl"}}
    server.call("PUT", "routes/r", stored)
    assert server.ctl("diff", write("r.json", plugins)).exit_code == 0
    assert server.ctl("apply", write("r.json", plugins)).stdout == "routes/r unchanged\n"

    edited = write("r.json", {"ai-proxy-multi": block(threshold=0.4)})
    assert server.ctl("apply", edited).stdout == "routes/r updated\n"
    added = ["/v1/messages/count_tokens", "/v1/models/*", "/v1/responses/*"]
    assert stored_paths(server) == released + added
    assert server.ctl("diff", edited).exit_code == 0


def test_an_older_overlay_gets_only_the_paths_that_it_knows(mock_server, mock_admin, write):
    fields = mock_admin.schemas["plugins/ai-proxy-multi"]["properties"]
    fields["system_one_opts"] = {"properties": {"threshold": {}}}
    mock_server.ctl("apply", write("r.json", {"ai-proxy-multi": block()}))
    assert stored_paths(mock_server)[-1] == "/v1/models"


def test_diff_shows_what_tune_learned_as_one_line(mock_server, write):
    def file(weight):
        packed = base64.b64encode(zlib.compress(bytes([weight]) * (2 * 9 + 4 * PROBE_NUMBERS)))
        quality = {"version": 1, "embeddings": "local", "prompts": 3000, "samples": [weight]}
        quality |= {"input_tokens": 5, "features": 1, "weights": packed.decode()}
        quality |= {"instances": [{"name": "a", "score": 1, "output_tokens": 9}]}
        quality |= {"trade_offs": [{"keep": 1, "cost_weight": 0}]}
        local = {"embeddings": {"provider": "local"}, "quality": quality}
        plugin = block(endpoint=None, model=None, auth=None, **local)
        for instance in plugin["instances"]:
            instance["price"] = {"input": 1, "output": 1}
        return write("r.json", {"ai-proxy-multi": plugin})

    summary = "learned from 3,000 graded prompts for a"
    new = mock_server.ctl("diff", file(0))
    assert (summary in new.stdout, "weights" in new.stdout) == (True, False), new.output
    mock_server.ctl("apply", file(0))
    assert mock_server.ctl("diff", file(0)).exit_code == 0
    _, old, changed = mock_server.ctl("diff", file(1)).stdout.splitlines()
    assert (summary in old, summary in changed, old[1:] != changed[1:]) == (True, True, True)

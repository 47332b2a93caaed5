"""get and delete."""

import json

import pytest

from t.cli.samples import block, route


@pytest.fixture
def file(server, write):
    objects = {"routes": [route(labels={"team": "a"}), route("two")], "services": [{"id": "s"}]}
    path = write("r.json", objects)
    assert server.ctl("apply", path).exit_code == 0
    return path


def names(done):
    return sorted(line.split()[0] for line in done.stdout.splitlines()[1:])


def test_get_by_kind_name_file_and_label(server, file):
    everything = ["routes/chat", "routes/two", "services/s"]
    assert names(server.ctl("get")) == names(server.ctl("get", "-f", file)) == everything
    assert names(server.ctl("get", "routes")) == everything[:2]
    for words in (["routes/chat"], ["route", "chat"], ["-l", "team=a"]):
        assert names(server.ctl("get", *words)) == ["routes/chat"]
    for word, message in (("routes/gone", "not found"), ("ssls", "not supported")):
        done = server.ctl("get", word)
        assert (done.exit_code, message in done.stderr) == (2, True)


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_what_get_prints_can_be_applied_but_only_with_its_secrets(server, file, output):
    hidden = server.ctl("get", "-o", output).stdout
    assert "MARK" not in hidden
    assert server.ctl("apply", "-", input=hidden).exit_code == 2
    shown = server.ctl("get", "-o", output, "--show-secrets").stdout
    assert server.ctl("diff", "-", input=shown).exit_code == 0
    assert server.ctl("diff", file).exit_code == 0


def test_delete_by_name_and_by_file(server, file):
    assert server.ctl("delete", file, "--dry-run").exit_code == 0
    assert server.ctl("delete", "routes").exit_code == 2
    assert server.ctl("delete", "routes/two").stdout == "routes/two deleted\n"
    assert server.revisions().keys() == {"routes/chat", "services/s"}
    done = server.ctl("delete", file)
    assert (done.exit_code, "routes/two failed: not found" in done.stdout) == (2, True), done.output
    assert server.revisions() == {}
    assert server.ctl("delete", file, "--ignore-not-found").exit_code == 0


def test_delete_needs_no_key_and_spares_what_is_not_ours(server, write):
    server.call("PUT", "routes/chat", route())
    unset = block(auth={"header": {"k": "${{NEVER_SET}}"}})
    file = write("chat.yaml", json.dumps({"ai-proxy-multi": unset}))
    assert "--force" in server.ctl("delete", file).stdout
    assert server.ctl("delete", file, "--force").exit_code == 0
    assert server.revisions() == {}


def test_an_id_may_hold_a_variable(server, write):
    file, env = write("r.yaml", "{id: '${{STAGE}}-chat', uri: /, plugins: {}}"), {"STAGE": "dev"}
    server.ctl("apply", file, env=env)
    assert names(server.ctl("get", file, env=env)) == ["routes/dev-chat"]
    assert "STAGE is not set" in server.ctl("delete", file).stderr
    assert server.ctl("delete", file, env=env).stdout == "routes/dev-chat deleted\n"


@pytest.mark.parametrize(("user", "code"), [("chat", 0), ("theirs", 2)])
def test_delete_waits_for_a_worker_that_has_not_seen_our_route_go(
    mock_server, mock_admin, write, user, code
):
    file = write("r.json", {"routes": [route(service_id="s")], "services": [{"id": "s"}]})
    mock_server.ctl("apply", file)
    mock_admin.still_used["services/s"] = [user, user]
    done = mock_server.ctl("delete", file)
    assert (done.exit_code, "still using it" in done.stdout) == (code, bool(code))

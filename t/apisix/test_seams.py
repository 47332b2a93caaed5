"""An APISIX that differs from the tested one: it is named, and secrets stay where they are."""

import pytest
import requests

from t.apisix.test_admin_api import KEY, put

HOOK = """
local name = "%s"
package.preload[name] = function()
    local module = assert(loadfile(assert(package.searchpath(name, package.path))))(name)
    %s
    return module
end
return require("system_one.hook")
"""
PROVIDERS = "apisix.plugins.ai-providers.base"


@pytest.fixture
def altered(new_node, etcd):
    """Starts a node in whose memory some Lua has changed one module."""

    def start(module, change):
        node = new_node(etcd=etcd, config={"apisix": {"lua_module_hook": "altered"}})
        (node.folder / "overlay/altered.lua").write_text(HOOK % (module, change))
        node.start().runner.start()
        return node

    return start


def status(node):
    return requests.get(f"{node.control_url}/v1/system_one").json()


def test_an_untested_version_is_named_once_and_still_serves(altered, block):
    node = altered("apisix.core.version", 'module.VERSION = "3.99.0"')
    assert node.error_log.read_text().count("this is APISIX 3.99.0") == 1
    assert status(node)["apisix_version"] == "3.99.0"
    assert "3.18.0" in status(node)["tested_versions"]
    assert put(node, block()).ok


def test_a_tested_version_is_not_warned_of(node):
    found = status(node)
    is_tested = found["apisix_version"] in found["tested_versions"]
    assert ("this is APISIX" in node.error_log.read_text()) != is_tested


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("module.parse_response = nil", "parse_response"),
        ("module.build_body = function(_, body) return body end", "build_body applies"),
    ],
)
def test_a_missing_name_or_behaviour_turns_the_overlay_off(altered, block, change, named):
    node = altered(PROVIDERS, change)
    assert named in node.error_log.read_text().partition("system_one is off")[2]
    assert put(node, block()).status_code == 400
    stock = {"instances": [{"name": "a", "provider": "openai", "weight": 1, "auth": {}}]}
    assert put(node, stock).ok


def test_a_provider_that_forwards_the_clients_headers_is_not_used(
    altered, name, uris, block, client_of, llms
):
    change = """
    local stock = module.build_request
    function module.build_request(...)
        local params = stock(...)
        for name, value in pairs(ngx.get_phase() == "access" and ngx.req.get_headers() or {}) do
            params.headers[name] = params.headers[name] or value
        end
        return params
    end
    """
    node = altered(PROVIDERS, change)
    node.put(f"routes/{name}", {"uris": uris, "plugins": {"ai-proxy-multi": block()}})
    assert client_of(node).ask(headers={"Cookie": "of-the-client"}).status == 502
    assert not any(llm.calls for llm in llms.values())
    assert "would forward the client's credentials" in node.error_log.read_text()


def test_the_canary_reaches_no_instance(serve, block, llms):
    assert serve(block()).ask().instance == "b"
    assert "canary" not in llms["b"].last


def test_keys_that_would_be_stored_unencrypted_are_refused(altered, block):
    change = """
    local stock = module.encrypt_conf
    function module.encrypt_conf(name, conf, ...)
        local opts = conf.system_one_opts or {}
        local variants = opts.variants
        opts.variants = nil
        stock(name, conf, ...)
        opts.variants = variants
    end
    """
    node = altered("apisix.plugin", change)
    variant = {"name": "v", "shadow": True, "endpoint": "http://127.0.0.1:1", "model": "m"}
    assert put(node, block({"auth": KEY, "variants": [variant]})).ok
    refused = put(node, block({"variants": [variant | {"auth": KEY}]}))
    assert "unencrypted" in refused.json()["error_msg"]

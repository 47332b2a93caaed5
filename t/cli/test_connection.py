"""Reaching the Admin API, and saying why not."""

import ssl

import pytest
import trustme

from t.cli.run import apisixctl
from t.mocks.admin_api import KEY, MockAdmin
from t.processes import free_port


def test_adcs_variables_are_fallbacks(mock_admin):
    adc = {"ADC_SERVER": mock_admin.url, "ADC_TOKEN": KEY}
    assert apisixctl("get", env=adc).exit_code == 0
    assert apisixctl("get", env=adc | {"APISIXCTL_TOKEN": "wrong"}).exit_code == 2


@pytest.mark.parametrize(("token", "cause"), [("TOKEN-MARK", "wrong apikey"), ("", "missing")])
def test_a_bad_token_is_named_and_not_shown(server, token, cause):
    done = server.ctl("get", env={"APISIXCTL_TOKEN": token})
    assert (done.exit_code, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "--token" in done.stderr
    assert "MARK" not in done.stderr


def test_a_server_that_is_down_silent_or_something_else(llms):
    llms["silent"].fault = "hang"
    for url, cause in (
        (f"http://127.0.0.1:{free_port()}", "Connection refused"),
        (llms["silent"].url, "no answer in 0.3 s"),
        (llms["other"].url, "does not answer as APISIX"),
        ("127.0.0.1:9180", "must be a URL"),
    ):
        done = apisixctl("get", "--server", url, "--timeout", 0.3 if "0.3" in cause else 20)
        assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr


def test_a_private_ca_and_a_client_certificate(tmp_path):
    authority, ca, cert, key = trustme.CA(), *(tmp_path / n for n in ("ca", "cert", "key"))
    authority.cert_pem.write_to_path(ca)
    client = authority.issue_cert("client.test")
    client.cert_chain_pems[0].write_to_path(cert)
    client.private_key_pem.write_to_path(key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    mock = MockAdmin().start(context)
    try:
        get = ["get", "--server", f"https://127.0.0.1:{mock.port}", "--token", KEY]
        identity = ["--tls-client-cert-file", cert, "--tls-client-key-file", key]
        assert "--ca-cert-file" in apisixctl(*get, *identity).stderr
        assert apisixctl(*get, "--ca-cert-file", ca).exit_code == 2
        assert apisixctl(*get, "--ca-cert-file", ca, *identity).exit_code == 0
    finally:
        mock.close()

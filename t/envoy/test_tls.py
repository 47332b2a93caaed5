"""Each attempt has its own TLS name, and a certificate must be trusted and bear it."""

import ssl

import pytest
import trustme

from t.behaviour.routes import CHECKS


@pytest.fixture
def secure(llms, tmp_path, monkeypatch):
    """Puts a mock behind TLS. Returns its instance's fields and the server names that it sees."""
    trusted = trustme.CA()
    trusted.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    def secure(name, host, certified, authority=trusted):
        context, asked_for = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        authority.issue_cert(certified).configure_cert(context)
        context.sni_callback = lambda _, server_name, __: asked_for.append(server_name)
        llms[name].stop()
        llms[name].start(context)
        return {"override": {"endpoint": f"https://{host}:{llms[name].port}"}}, asked_for

    return secure


def test_a_retry_has_its_own_server_name_and_host(serve, llms, secure):
    a, names_at_a = secure("a", "127.0.0.1", "127.0.0.1")
    b, names_at_b = secure("b", "localhost", "localhost")
    llms["a"].status = 503
    assert serve(each={"a": a, "b": b | {"checks": CHECKS}}).ask().instance == "b"
    assert (set(names_at_a), set(names_at_b)) == ({None}, {"localhost"})
    assert llms["a"].last.headers["Host"] == f"127.0.0.1:{llms['a'].port}"
    for received in (llms["b"].last, llms["b"].probes[0]):
        assert received.headers["Host"] == f"localhost:{llms['b'].port}"


@pytest.mark.parametrize("fault", ["another name", "an unknown authority"])
def test_a_bad_certificate_gets_no_request_unless_ssl_verify_is_off(serve, llms, secure, fault):
    if fault == "another name":
        a, _ = secure("a", "localhost", "other.example")
    else:
        a, _ = secure("a", "localhost", "localhost", trustme.CA())
    assert (serve(each={"a": a}).ask().instance, llms["a"].calls) == ("b", 0)
    assert serve(each={"a": a}, ssl_verify=False).ask().instance == "a"

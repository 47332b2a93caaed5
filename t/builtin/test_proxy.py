"""Calls through a proxy, and without one."""

import asyncio
import ssl

import pytest
import trustme
from yarl import URL

from apisix_system_one.network import http_client
from apisix_system_one.network.http_client import Client, HttpError
from t.builtin.test_http_client import OK, fetch, in_loop, serving
from t.mocks.llm import MockLLM


@pytest.fixture(autouse=True)
def _no_proxy_settings(monkeypatch):
    for name in ("no_proxy", "https_proxy", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    http_client._is_exempt.cache_clear()


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"),
    [
        ("", False),
        ("other.test", False),
        ("a.test, 127.0.0.1", True),
        ("127.0.0.0/8", True),
        ("*", True),
    ],
)
@in_loop
async def test_no_proxy_names_the_hosts_that_are_called_directly(monkeypatch, no_proxy, is_direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    async with serving(OK) as proxy, serving(OK) as server:
        await fetch(Client(proxy=str(proxy.url.origin())), server.url)
        assert (len(server.heads), len(proxy.heads)) == (is_direct, not is_direct)
        assert all(head.startswith(f"POST {server.url} ".encode()) for head in proxy.heads)


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        ("*.corp.test", "https://llm.corp.test", True),
        ("*.corp.test", "https://llm.other.test", False),
        ("llm.test:443", "https://llm.test", True),
        ("llm.test:443", "http://llm.test", False),
        ("a.test b.test", "http://b.test", True),
        ("localhost,*", "http://b.test", True),
        ("::1", "http://[::1]:8000", True),
    ],
)
def test_no_proxy_is_read_in_its_common_spellings(monkeypatch, no_proxy, url, is_direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert http_client._is_exempt(URL(url)) == is_direct


@in_loop
async def test_https_is_tunnelled_and_each_side_gets_only_its_own_key():
    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", server.url.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    heads, tls = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    async with serving(OK, tls=tls) as server:
        proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0)
        client = Client(proxy=f"http://ann:pw@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        for _ in range(2):
            assert await fetch(client, server.url, {"x-key": "KEY"}, verify=False) == (200, b"hi")
        client.close()
        proxy.close()
    [head] = heads
    assert head.startswith(f"CONNECT 127.0.0.1:{server.url.port} ".encode())
    assert (b"Basic YW5uOnB3" in head, b"KEY" in head) == (True, False)
    assert (b"Basic" in server.heads[0], b"KEY" in server.heads[0]) == (False, True)


@in_loop
async def test_every_plain_request_carries_the_proxys_key():
    async with serving(OK) as proxy, serving(OK) as server:
        client = Client(proxy=str(proxy.url.origin().with_user("ann").with_password("pw")))
        for _ in range(2):
            await fetch(client, server.url)
        assert [b"Proxy-Authorization: Basic YW5uOnB3" in head for head in proxy.heads] == [
            True
        ] * 2


@in_loop
async def test_a_proxys_refusal_is_named_without_its_password():
    async with serving(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n") as proxy:
        client = Client(proxy=str(proxy.url.origin().with_user("ann").with_password("SECRET")))
        with pytest.raises(HttpError, match=r"^the proxy answered 407$"):
            await fetch(client, proxy.url.with_scheme("https"))


@in_loop
async def test_the_environments_proxy_is_not_used_but_is_named_in_a_failure(monkeypatch):
    stopped = MockLLM("stopped")
    async with serving(OK) as proxy:
        with pytest.raises(HttpError, match=r"^could not connect$"):
            await fetch(Client(), URL(stopped.url))
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, str(proxy.url.origin()))
        with pytest.raises(HttpError, match=r"could not connect.*--proxy"):
            await fetch(Client(), URL(stopped.url))
        assert proxy.heads == []
    stopped.close()


def test_serve_sends_instances_through_the_proxy_and_honours_no_proxy(
    launch, block, system_one, llms
):
    proxy, env = llms["proxy"], {"NO_PROXY": "localhost"}
    ranker = {"endpoint": system_one.endpoint.replace("127.0.0.1", "localhost")}
    answer = launch(block(ranker), "--proxy", proxy.url, env=env).ask()
    assert (answer.instance, answer.picked, answer.reason) == ("proxy", "a", "ranked")
    assert proxy.last.headers["Host"] == f"127.0.0.1:{llms['a'].port}"

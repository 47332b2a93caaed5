"""A ranker's host name, when many decisions need a connection at once."""

import asyncio
import socket

from yarl import URL

from apisix_system_one.network.http_client import Client, HttpError


def test_a_burst_shares_one_lookup_which_outlives_a_caller_and_is_not_kept(llms):
    url = URL(f"http://ranker.test:{llms['a'].port}/health")
    answers = [
        socket.gaierror(),
        socket.getaddrinfo("127.0.0.1", url.port, type=socket.SOCK_STREAM),
    ]

    async def look_up(*_, **__):
        await asyncio.sleep(0.01)
        if isinstance(answer := answers.pop(0), OSError):
            raise answer
        return answer

    async def status(client):
        try:
            with await client.request("GET", url, {}, b"", 30) as response:
                return response.status
        except HttpError as error:
            return str(error)

    async def bursts():
        asyncio.get_running_loop().getaddrinfo = look_up
        client, seen = Client(), []
        for _ in range(2):
            first, *others = [asyncio.create_task(status(client)) for _ in range(20)]
            await asyncio.sleep(0)
            first.cancel()
            seen.append(set(await asyncio.gather(*others)))
        client.close()
        return seen

    assert asyncio.run(bursts()) == [{"its host name did not resolve"}, {200}]

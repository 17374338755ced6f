"""The limits of the scheduler's ports and of ClusterD's."""

import asyncio
import gzip
import socket
from types import SimpleNamespace
from unittest.mock import AsyncMock

import aiohttp
import pytest

from npukube.clusterd import receiver
from npukube.scheduler import bodies, server
from npukube.wire.stubs.publicfault_pb2 import FaultReport

LARGEST = 100_000
GOOD = b'{"job": {}}'


@pytest.fixture
async def port(monkeypatch):
    monkeypatch.setattr(server, "LARGEST_FROM_VOLCANO", LARGEST)
    monkeypatch.setattr(bodies, "SPARE_BYTES", 1000)
    verbs = AsyncMock(**{"job_ready.return_value": {}})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listeners = server.Listeners(None, None, "", None, listener)
        serving = asyncio.create_task(server.serve(listeners, verbs, verbs, verbs))
        yield listener.getsockname()[1]
        serving.cancel()
        await asyncio.wait([serving])


async def post(port, body, **headers):
    url = f"http://127.0.0.1:{port}/volcano/jobReady"
    async with aiohttp.request("POST", url, data=body, headers=headers) as response:
        return response.status


async def begin(port, length, part=b""):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"POST /volcano/jobReady HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % length + part)
    return reader, writer


async def becomes(port, body, status):
    async with asyncio.timeout(30):
        while await post(port, body) != status:
            pass


async def test_a_long_request_is_refused_before_it_is_sent(port):
    reader, writer = await begin(port, LARGEST + 1)
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_neither_chunks_nor_compression_get_round_the_limit(port):
    async def chunks():
        for part in (GOOD, b" " * LARGEST):
            yield part

    assert await post(port, chunks()) == 413
    assert await post(port, gzip.compress(GOOD), **{"Content-Encoding": "gzip"}) == 400
    assert await post(port, GOOD.ljust(LARGEST)) == 200


async def test_open_requests_share_a_budget_and_give_it_back(port):
    _, writer = await begin(port, LARGEST, b" " * (LARGEST - 1))
    await writer.drain()
    assert await post(port, GOOD) == 200
    await becomes(port, GOOD.ljust(LARGEST), 503)
    assert await post(port, GOOD) == 200
    writer.close()
    await becomes(port, GOOD.ljust(LARGEST), 200)


async def test_a_stalled_request_is_dropped(port, monkeypatch):
    monkeypatch.setattr(bodies, "ARRIVAL_SECONDS", 0.01)
    reader, writer = await begin(port, 10, b"{")
    assert b" 408 " in await reader.readline()
    writer.close()


async def test_fault_reports_do_not_pile_up_while_the_api_server_is_away():
    back = asyncio.Event()
    service = receiver.Receiver(None, SimpleNamespace(synced=back.wait))
    report, context = FaultReport(id="a" * 10**6), SimpleNamespace(peer=str)
    calls = [asyncio.create_task(service.SendPublicFault(report, context)) for _ in range(20)]
    assert (await calls[-1]).code == receiver.Outcome.too_many
    assert sum(not call.done() for call in calls) == 16
    back.set()
    await asyncio.wait(calls)
    assert (await service.SendPublicFault(report, context)).code == receiver.Outcome.invalid

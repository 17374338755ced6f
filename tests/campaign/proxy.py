"""Stands between our daemons and the test bed's API server, and misbehaves as its orders file says.

It runs on the control plane's machine: `proxy.py BED_DIRECTORY ORDERS HOST PORT`.
"""

import asyncio
import json
import random
import ssl
import sys
from contextlib import suppress
from pathlib import Path

import aiohttp
from aiohttp import web

_EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}}


class Proxy:
    def __init__(self, session, orders: Path):
        self._session, self._orders = session, orders

    def orders(self) -> dict:
        return json.loads(self._orders.read_text())

    async def handle(self, request):
        orders = self.orders()
        if request.headers.get("Authorization") != f"Bearer {orders['token']}":
            return _failure(401)
        can_fail = orders["status"] == 429 or request.method in ("PUT", "PATCH", "DELETE")
        if orders["status"] and can_fail and random.random() < 0.7:
            return _failure(orders["status"])
        headers = {
            name: request.headers[name] for name in ("Content-Type", "User-Agent") if name in request.headers
        }
        try:
            body = await request.read()
            async with self._session.request(
                request.method, request.rel_url, data=body, headers=headers
            ) as answer:
                if "watch" in request.query and answer.ok:
                    return await self._relay(request, answer, orders["epoch"])
                return web.Response(
                    status=answer.status, body=await answer.read(), content_type="application/json"
                )
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:
                request.transport.abort()
            return _failure(503)

    async def _relay(self, request, answer, epoch):
        response = web.StreamResponse()
        await response.prepare(request)
        while self.orders()["epoch"] == epoch:
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5):
                    chunk = await answer.content.readany()
                if not chunk:
                    return response
                while not chunk.endswith(b"\n") and (rest := await answer.content.readany()):
                    chunk += rest
                await response.write(chunk)
        await response.write(json.dumps(_EXPIRED).encode() + b"\n")
        return response


def _failure(status):
    return web.json_response({"kind": "Status", "code": status, "message": "staged"}, status=status)


async def main(directory, orders, host, port):
    tls = ssl.create_default_context(cafile=f"{directory}/cert.pem")
    tls.load_cert_chain(f"{directory}/cert.pem", f"{directory}/key.pem")
    connector = aiohttp.TCPConnector(ssl=tls, limit=0)
    async with aiohttp.ClientSession(
        f"https://{host}", connector=connector, timeout=aiohttp.ClientTimeout()
    ) as session:
        runner = web.ServerRunner(web.Server(Proxy(session, Path(orders)).handle, handler_cancellation=True))
        await runner.setup()
        await web.TCPSite(runner, host, int(port)).start()
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

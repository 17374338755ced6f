import asyncio
import json
from functools import partial

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from npukube.kube.api import ApiError
from npukube.kube.client import Client


async def test_a_rotated_token_is_read_again_and_open_watches_go_on(tmp_path):
    accepted, lines = ["old"], asyncio.Queue()

    async def handle(request):
        if request.headers["Authorization"] != f"Bearer {accepted[0]}":
            raise web.HTTPUnauthorized
        response = web.StreamResponse()
        await response.prepare(request)
        while request.query and (line := await lines.get()):
            await response.write(line)
        return response

    def write_kubeconfig():
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.port}"}}],
            "users": [{"name": "u", "user": {"token": accepted[0]}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))

    app = web.Application()
    app.router.add_get("/api", handle)
    async with Server(app) as server, asyncio.timeout(30):
        write_kubeconfig()
        client = Client({"KUBECONFIG": str(tmp_path / "kubeconfig")}, "test", partial(asyncio.sleep, 0))
        watch = client.stream("/api", {"timeoutSeconds": "900"})
        lines.put_nowait(b"before\n")
        assert await anext(watch) == b"before\n"

        accepted[0] = "new"
        write_kubeconfig()
        with pytest.raises(ApiError, match="401"):
            await client.request("GET", "/api")
        await client.request("GET", "/api")
        for line in (b"after\n", b""):
            lines.put_nowait(line)
        assert [line async for line in watch] == [b"after\n"]
        await client.close()

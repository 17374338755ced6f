"""The client, where the kubernetes package's transport behaves otherwise than Go's."""

import asyncio
import contextlib
import json
import shutil
import socket
import ssl
import subprocess
from functools import partial

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from npukube.kube.api import ApiError
from npukube.kube.client import Client


@contextlib.asynccontextmanager
async def client_of(tmp_path, *answers, environ=(), tls=None, token="t", **cluster):
    waiting = iter(answers)
    async with contextlib.AsyncExitStack() as stack:
        server = RawTestServer(lambda _: asyncio.sleep(0, next(waiting)))
        await server.start_server(ssl=tls)
        stack.push_async_callback(server.close)
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": str(server.make_url("")), **cluster}}],
            "users": [{"name": "u", "user": {"token": token}}],
        }
        (path := tmp_path / "kubeconfig").write_text(json.dumps(config))
        client = Client({"KUBECONFIG": str(path), **dict(environ)}, "test", partial(asyncio.sleep, 0))
        stack.push_async_callback(client.close)
        yield client


def busy(seconds, status=429):
    return web.Response(status=status, headers={"Retry-After": seconds})


async def test_a_request_that_was_shed_is_sent_again(tmp_path):
    async with client_of(tmp_path, busy("1"), web.Response(text="ok")) as client:
        assert await client.request("POST", "/api", {}) == b"ok"


@pytest.mark.parametrize(("seconds", "status"), [("30", 429), ("soon", 429), ("1", 504)])
async def test_but_not_past_the_time_limit_nor_if_it_may_have_been_carried_out(tmp_path, seconds, status):
    async with client_of(tmp_path, busy(seconds, status), web.Response()) as client:
        with pytest.raises(ApiError, match=str(status)):
            await client.request("POST", "/api", {})


async def test_a_token_that_cannot_be_sent_is_an_api_error(tmp_path):
    async with client_of(tmp_path, token="a\nb") as client:
        with pytest.raises(ApiError, match="header"):
            await client.request("GET", "/api")


async def test_no_proxy_may_be_a_range(tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, ranges := ".svc, 127.0.0.0/8")
        async with client_of(tmp_path, web.Response(text="ok"), environ={"NO_PROXY": ranges}) as client:
            assert await client.request("GET", "/api") == b"ok"


@pytest.mark.skipif(not shutil.which("openssl"), reason="it needs openssl")
async def test_a_ca_without_key_usage_is_trusted_as_kubectl_would(tmp_path):
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for rest in (
        "-subj /CN=ca -keyout ca.key -out ca.crt",
        "-subj /CN=api -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.key")
    authority = {"certificate-authority": str(tmp_path / "ca.crt")}
    async with client_of(tmp_path, web.Response(text="ok"), tls=tls, **authority) as client:
        assert await client.request("GET", "/api") == b"ok"

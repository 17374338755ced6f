"""The scheduler's HTTP endpoints, and who may call which."""

import asyncio
import hmac
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, NoReturn, TypeVar

import msgspec
from aiohttp import web

from npukube.kube.api import ApiError
from npukube.kube.objects import Pod
from npukube.scheduler.bodies import Bodies
from npukube.scheduler.kube import BindRequest, FilterRequest, KubeExtender, PreemptRequest
from npukube.scheduler.volcano import JobRequest, PredicateRequest, PrioritizeRequest, VolcanoExtender
from npukube.scheduler.webhooks import Binding, Review, Webhooks

T = TypeVar("T")
Handler = Callable[[web.Request], Awaitable[web.Response]]

# Volcano sends every candidate node with all of its pods. The others send one pod and some names.
LARGEST_FROM_VOLCANO, LARGEST_REQUEST = 128 * 2**20, 8 * 2**20

_BODIES = web.AppKey("bodies", Bodies)


class Listeners(NamedTuple):
    secure: socket.socket | None  # The webhooks, and the extender for a kube-scheduler with our certificate.
    tls: ssl.SSLContext | None
    token: str  # In the path of the one webhook that holds chips: the API server shows no credentials.
    local: socket.socket | None  # On loopback, for a kube-scheduler in the same pod.
    volcano: socket.socket | None


async def serve(
    listeners: Listeners, kube: KubeExtender, volcano: VolcanoExtender, webhooks: Webhooks
) -> NoReturn:
    of_kube = {
        "/kube/filter": _verb(FilterRequest, kube.filter),
        "/kube/bind": _verb(BindRequest, kube.bind),
        "/kube/preempt": _verb(PreemptRequest, kube.preempt),
    }
    of_volcano = {
        "/volcano/predicate": _verb(PredicateRequest, volcano.predicate),
        "/volcano/prioritize": _verb(PrioritizeRequest, volcano.prioritize),
        "/volcano/jobReady": _verb(JobRequest, volcano.job_ready),
    }

    def has_token(request: web.Request) -> bool:
        return hmac.compare_digest(
            request.match_info["token"].encode(errors="replace"), listeners.token.encode()
        )

    secure = {
        "/webhook/pod": _verb(Review[Pod], webhooks.pod),
        "/webhook/verify": _verb(Review[Binding], webhooks.verify),
        "/webhook/commit/{token}": _only_if(has_token, _verb(Review[Binding], webhooks.commit)),
        **{path: _only_if(_has_certificate, handler) for path, handler in of_kube.items()},
    }
    runners = []
    try:
        for listener, tls, routes, largest in (
            (listeners.secure, listeners.tls, secure, LARGEST_REQUEST),
            (listeners.local, None, of_kube, LARGEST_REQUEST),
            (listeners.volcano, None, of_volcano, LARGEST_FROM_VOLCANO),
        ):
            if listener:
                runners.append(runner := _runner(routes, largest))
                await runner.setup()
                # A copy, since the server closes its socket when the leadership ends.
                await web.SockSite(runner, listener.dup(), ssl_context=tls, backlog=1024).start()
        while True:
            await asyncio.Future()
    finally:
        for runner in runners:
            await runner.cleanup()


def _runner(routes: Mapping[str, Handler], largest: int) -> web.AppRunner:
    app = web.Application()
    app[_BODIES] = Bodies(largest)
    app.add_routes(web.post(path, handler) for path, handler in routes.items())
    app.router.add_get("/serving", _serving)
    # No caller compresses its requests.
    return web.AppRunner(app, access_log=None, shutdown_timeout=1, auto_decompress=False)


async def _serving(_: web.Request) -> web.Response:
    """For a readiness probe. The socket itself accepts connections long before it is served."""
    return web.Response()


def _verb(kind: type[T], answer: Callable[[T], Awaitable[Any]]) -> Handler:
    decoder = msgspec.json.Decoder(kind)

    async def handle(request: web.Request) -> web.Response:
        try:
            async with request.app[_BODIES].read(request) as body:
                reply = await answer(decoder.decode(body))
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from error
        except ApiError as error:
            raise web.HTTPServiceUnavailable(text=f"{error}\n") from error
        return web.Response(body=msgspec.json.encode(reply), content_type="application/json")

    return handle


def _only_if(is_allowed: Callable[[web.Request], bool], handler: Handler) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        if not is_allowed(request):
            raise web.HTTPForbidden
        return await handler(request)

    return handle


def _has_certificate(request: web.Request) -> bool:
    """TLS has already refused any that our CA did not sign."""
    return bool(request.get_extra_info("peercert"))

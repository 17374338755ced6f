"""The API server, through the kubernetes package's credentials and transport."""

import asyncio
import contextlib
import importlib
import ipaddress
import socket
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import msgspec

from npukube.domain.numbers import whole_number
from npukube.kube.api import ApiError
from npukube.kube.paths import is_custom

REQUEST_TIMEOUT = 10
# A quiet cluster sends no bookmarks, so silence proves nothing. TCP finds a dead server in about 45 s.
_KEEPALIVE = {socket.TCP_KEEPIDLE: 30, socket.TCP_KEEPINTVL: 5, socket.TCP_KEEPCNT: 3}
# The API server refuses objects above 3 MiB.
LONGEST_LINE = 8 * 2**20


class _Status(msgspec.Struct):
    message: str


class Client:
    """Uses in-cluster credentials, else KUBECONFIG. Nothing is loaded until `may_load` has returned."""

    def __init__(
        self,
        environ: Mapping[str, str],
        user_agent: str,
        may_load: Callable[[], Awaitable[object]],
        context: str | None = None,
    ) -> None:
        self._context = context
        self._environ = environ
        self._user_agent = user_agent
        self._may_load = may_load
        self._loading = asyncio.Lock()
        self._transport: Any = None
        self._exchanges: Counter[Any] = Counter()  # By transport.

    async def request(
        self, method: str, path: str, body: object = None, query: Mapping[str, str] | None = None
    ) -> bytes:
        """A server that sheds load says when to ask again. That is obeyed while the time limit allows."""
        await self._load()
        deadline, left = time.monotonic() + REQUEST_TIMEOUT, float(REQUEST_TIMEOUT)
        while True:
            try:
                async with self._exchange(method, path, body, query, total=left) as response:
                    return bytes(await response.read())
            except ApiError as error:
                if not error.retry_after or (left := deadline - time.monotonic() - error.retry_after) < 1:
                    raise
                await asyncio.sleep(error.retry_after)

    async def stream(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[bytes]:
        total = int(query["timeoutSeconds"]) + REQUEST_TIMEOUT
        async with self._exchange("GET", path, None, query, connect=REQUEST_TIMEOUT, total=total) as response:
            if response.connection and response.connection.transport:
                _keep_alive(response.connection.transport.get_extra_info("socket"))
            while line := await response.content.readline(max_line_length=LONGEST_LINE):
                yield line

    async def default_namespace(self) -> str:
        """That of the kubeconfig's context."""
        await self._load()
        if not (kubeconfig := self._environ.get("KUBECONFIG")):
            return "default"
        contexts, current = importlib.import_module("kubernetes.aio").config.list_kube_config_contexts(
            kubeconfig
        )
        chosen = next((each for each in contexts if each["name"] == self._context), current)
        return str(chosen["context"].get("namespace") or "default")

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    @contextlib.asynccontextmanager
    async def _exchange(
        self, method: str, path: str, body: object, query: Mapping[str, str] | None, **timeouts: float
    ) -> AsyncIterator[Any]:
        transport = await self._load()
        import aiohttp

        self._exchanges[transport] += 1
        try:
            call = await _prepare(transport, method, path, msgspec.to_builtins(body), query or {})
            answer = await transport.call_api(*call, _request_timeout=aiohttp.ClientTimeout(**timeouts))
            async with answer.response as response:
                if not response.ok:
                    problem = f"{method} {path}: {await _explain(response)}"
                    raise ApiError(problem, response.status, _retry_after(response))
                yield response
        except (
            aiohttp.ClientError,
            aiohttp.http.HttpProcessingError,
            OSError,
            RuntimeError,
            ValueError,
        ) as error:
            raise ApiError(f"{method} {path}: {str(error) or type(error).__name__}") from error
        except ApiError as error:
            if error.status == HTTPStatus.UNAUTHORIZED and transport is self._transport:
                self._transport = None  # The credentials may have been rotated: read them again.
            raise
        finally:
            # Its last user closes it. A watch whose session is closed under it would wait in silence.
            self._exchanges -= Counter([transport])
            if transport is not self._transport and transport not in self._exchanges:
                await transport.close()

    async def _load(self) -> Any:
        async with self._loading:
            if self._transport is None:
                if not ("KUBERNETES_SERVICE_HOST" in self._environ or self._environ.get("KUBECONFIG")):
                    raise ApiError("no credentials: this is not a pod, and KUBECONFIG is not set")
                await self._may_load()
                # On a thread, because it takes far longer than a kubelet's call should wait.
                kubernetes = await asyncio.to_thread(importlib.import_module, "kubernetes.aio")
                try:
                    self._transport = await _connect(kubernetes, self._environ, self._context)
                except Exception as error:  # The loaders raise whatever their parsers and plugins do.
                    raise ApiError(f"cannot load credentials: {error}") from error
                self._transport.user_agent = self._user_agent
            return self._transport


async def _connect(kubernetes: Any, environ: Mapping[str, str], context: str | None) -> Any:
    in_cluster, kubeconfig = "KUBERNETES_SERVICE_HOST" in environ, environ.get("KUBECONFIG")
    configuration = kubernetes.client.Configuration()
    try:
        if in_cluster:
            kubernetes.config.load_incluster_config(configuration)
    except kubernetes.config.ConfigException:
        if not kubeconfig:
            raise
        in_cluster = False
    if not in_cluster:
        await kubernetes.config.load_kube_config(kubeconfig, context, configuration, persist_config=False)
    # Each watch holds a connection, so a limit here would let watches starve the writes.
    configuration.connection_pool_maxsize = 0
    # From 3.13 on, Python demands certificate extensions that Go does not, and that many clusters' CAs lack.
    configuration.disable_strict_ssl_verification = True
    if _is_in_a_no_proxy_range(urlsplit(configuration.host).hostname or "", environ):
        configuration.client_session_kwargs = {"trust_env": False}
    return kubernetes.client.ApiClient(configuration)


def _is_in_a_no_proxy_range(host: str, environ: Mapping[str, str]) -> bool:
    """Clusters list their Services as a range, such as 10.96.0.0/12. Go reads that, and aiohttp does not."""
    for entry in (environ.get("NO_PROXY") or environ.get("no_proxy", "")).split(","):
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False


async def _prepare(transport: Any, method: str, path: str, body: object, query: Mapping[str, str]) -> Any:
    content_type = "application/json"
    if method == "PATCH":
        content_type = f"application/{'' if is_custom(path) else 'strategic-'}merge-patch+json"
    try:
        return await transport.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
    except Exception as error:  # It renews the token, from its file or by the kubeconfig's plugin.
        raise ApiError(f"cannot renew credentials: {error}") from error


def _retry_after(response: Any) -> int | None:
    """Only with 429, which alone promises that a write has not been carried out."""
    is_shed = response.status == HTTPStatus.TOO_MANY_REQUESTS
    return whole_number(response.headers.get("Retry-After", "")) if is_shed else None


def _keep_alive(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEPALIVE.items():
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


async def _explain(response: Any) -> str:
    try:
        return f"{response.status} {msgspec.json.decode(await response.read(), type=_Status).message}"
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return f"{response.status} {response.reason}"

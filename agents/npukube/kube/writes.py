"""Many writes at once, without flooding the API server or starving another job."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from http import HTTPStatus
from typing import TypeVar

from npukube.kube.api import Api, ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import Pod
from npukube.kube.paths import object_path

T = TypeVar("T")

WRITES_PER_JOB = 8


class BoundedApi:
    """At most so many writes are in flight. The others wait in order of arrival."""

    def __init__(self, api: Api, most_writes: int) -> None:
        self._api = api
        self._slots = asyncio.Semaphore(most_writes)
        self.writes = 0

    async def request(
        self, method: str, path: str, body: object = None, query: Mapping[str, str] | None = None
    ) -> bytes:
        if method == "GET":
            return await self._api.request(method, path, body, query)
        async with self._slots:
            self.writes += 1
            return await self._api.request(method, path, body, query)

    def stream(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[bytes]:
        return self._api.stream(path, query)


async def for_each(items: Iterable[T], write: Callable[[T], Awaitable[object]]) -> None:
    """A few at a time. After a failure no more are started, and it is raised once the others have ended."""
    waiting = iter(list(items))
    failures: list[ApiError] = []

    async def work() -> None:
        for item in waiting:
            try:
                await write(item)
            except ApiError as error:
                failures.append(error)
            if failures:
                return

    async with asyncio.TaskGroup() as group:
        for _ in range(WRITES_PER_JOB):
            group.create_task(work())
    if failures:
        raise failures[0]


async def annotate_pod(api: Api, pods: Informer[Pod], pod: Pod, annotations: Mapping[str, str]) -> None:
    """A pod that has gone needs none. With the UID, the patch cannot land on a later pod of that name."""
    patch = {"metadata": {"uid": pod.metadata.uid, "annotations": annotations}}
    try:
        pods.absorb(await api.request("PATCH", object_path("pods", pod.key), patch))
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise

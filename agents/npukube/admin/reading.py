"""Reading lists once, for a command that ends."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from npukube.kube.api import Api, ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import Object

T = TypeVar("T", bound=Object)


async def load_all(informers: Iterable[Informer[Any]]) -> None:
    results = await asyncio.gather(*(each.load() for each in informers), return_exceptions=True)
    if errors := [each for each in results if each]:
        # A 401 closes the client under the other requests, whose errors then hide the cause.
        raise max(errors, key=lambda error: not isinstance(error, ApiError) or error.status > 0)


async def list_of(api: Api, kind: type[T], plural: str, namespace: str = "") -> list[T]:
    """Empty for a kind that is not installed."""
    informer = Informer(api, kind, plural, lambda _: None, namespace=namespace, may_be_absent=True)
    await informer.load()
    found: Mapping[Any, T] = informer.objects
    return list(found.values())

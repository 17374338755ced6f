"""Reading lists once, for a command that ends."""

import asyncio
from collections.abc import Iterable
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


async def list_of(api: Api, kind: type[T], plural: str, **scope: Any) -> list[T]:
    """Empty for a kind that is not installed. `scope` is an Informer's."""
    informer = Informer(api, kind, plural, lambda _: None, may_be_absent=True, **scope)
    await informer.load()
    return list(informer.objects.values())

"""Reading an object that no watch holds."""

from http import HTTPStatus
from typing import TypeVar

from npukube.kube.api import Api, ApiError, decode
from npukube.kube.objects import Key
from npukube.kube.paths import object_path

T = TypeVar("T")


async def find(api: Api, kind: type[T], plural: str, key: Key) -> T | None:
    try:
        return decode(await api.request("GET", object_path(plural, key)), kind)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return None

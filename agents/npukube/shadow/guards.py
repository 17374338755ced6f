"""The driver and the API server, with everything taken away that could change them."""

from collections.abc import AsyncGenerator, Awaitable, Mapping
from typing import Any

from npukube.driver.dcmi import Dcmi
from npukube.kube.api import Api


def read_only_driver(dcmi: Dcmi) -> Dcmi:
    """Without the fault subscription too: nothing says that a second one leaves the vendor's alone."""
    return dcmi.limited_to(lambda symbol: symbol == "dcmi_init" or symbol.startswith("dcmi_get_"))


class WithheldError(Exception):
    def __init__(self, body: object) -> None:
        super().__init__("a write was withheld")
        self.body = body


class ReadOnlyApi:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def request(
        self, method: str, path: str, body: object = None, query: Mapping[str, str] | None = None
    ) -> bytes:
        if method != "GET":
            raise WithheldError(body)
        return await self._api.request(method, path, None, query)

    def stream(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[bytes]:
        return self._api.stream(path, query)


async def write_of(reconcile: Awaitable[bool]) -> Any:
    """The body that a publisher on a ReadOnlyApi tries to send. None if it is content."""
    try:
        await reconcile
    except WithheldError as withheld:
        return withheld.body
    return None

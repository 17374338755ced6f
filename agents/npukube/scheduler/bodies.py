"""Reads the requests of one port, within a budget of memory that they share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

# Beside the largest request, so that it does not shut out the many small ones.
SPARE_BYTES = 32 * 2**20
ARRIVAL_SECONDS = 30


class Bodies:
    """Bytes count as they arrive, so a sender cannot take up the budget by only announcing them."""

    def __init__(self, largest: int) -> None:
        self._largest = largest
        self._held = 0

    @contextlib.asynccontextmanager
    async def read(self, request: web.BaseRequest) -> AsyncIterator[bytearray]:
        """The body counts until the block ends, and so stands for what is decoded from it."""
        self._check_size(request.content_length or 0)
        body, counted = bytearray(), 0
        try:
            try:
                async with asyncio.timeout(ARRIVAL_SECONDS):
                    async for chunk in request.content.iter_any():
                        self._check_size(counted + len(chunk))
                        if self._held + len(chunk) > (budget := self._largest + SPARE_BYTES):
                            raise web.HTTPServiceUnavailable(
                                text=f"the open requests together have more than {budget} bytes\n"
                            )
                        self._held += len(chunk)
                        counted += len(chunk)
                        body += chunk
            except TimeoutError:
                raise web.HTTPRequestTimeout(text=f"it took more than {ARRIVAL_SECONDS} s\n") from None
            except (ConnectionError, web.RequestPayloadError) as error:
                raise web.HTTPBadRequest(text=f"{error}\n") from None
            yield body
        finally:
            self._held -= counted
            body.clear()  # The traceback of a refusal would keep it.

    def _check_size(self, size: int) -> None:
        if size > self._largest:
            raise web.HTTPRequestEntityTooLarge(self._largest, size)

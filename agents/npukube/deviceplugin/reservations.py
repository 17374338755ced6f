"""Keeps pods away from a chip or slice while it is being split or destroyed."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import NoReturn

import structlog

from npukube.daemon.cell import doze
from npukube.deviceplugin.allocator import Allocator
from npukube.deviceplugin.books import Books
from npukube.deviceplugin.hardware import Hardware
from npukube.deviceplugin.snapshot import Picture
from npukube.domain.devices import Part
from npukube.domain.vnpus import InUseError
from npukube.host.sockets import is_serving
from npukube.wire import gojson, reservation

REBIND_CHECK = 10

log = structlog.get_logger()


class Reservations:
    def __init__(self, picture: Picture, allocator: Allocator, books: Books, hardware: Hardware) -> None:
        self._picture = picture
        self._allocator = allocator
        self._books = books
        self._hardware = hardware

    @contextlib.asynccontextmanager
    async def reserve(self, parts: Collection[Part]) -> AsyncIterator[None]:
        """Raises InUseError. Ownership comes from allocations: a pod may not have opened its device yet."""
        async with self._allocator.paused():
            await self._books.check_unused(parts)
            self._picture.update(reserved=(*self._picture.value.reserved, *parts))
        try:
            yield
        finally:
            await self._release(parts)

    async def _release(self, parts: Collection[Part]) -> None:
        """If a change is still under way, reading the chip fails, and that keeps pods off it."""
        try:
            for chip in {part.chip for part in parts}:
                await self._hardware.reread(chip)
        finally:
            remaining = list(self._picture.value.reserved)
            for part in parts:
                remaining.remove(part)
            self._picture.update(reserved=tuple(remaining))

    async def serve(self, socket: Path) -> NoReturn:
        """For npu-smi. If it finds no socket it asks the kubelet, which is safe but not atomic."""
        try:
            while True:
                try:
                    await self._listen(socket)
                except OSError as error:
                    log.info("npu-smi cannot reach us yet", socket=str(socket), problem=str(error))
                await doze(REBIND_CHECK)
        finally:
            with contextlib.suppress(OSError):
                socket.unlink()

    async def _listen(self, socket: Path) -> None:
        socket.parent.mkdir(mode=0o700, exist_ok=True)
        for other in reservation.sockets_in(socket.parent.parent):
            if not is_serving(other):
                other.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(self._answer, socket, limit=256)
        try:
            while socket.exists():
                await doze(REBIND_CHECK)
        finally:
            server.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            if (part := gojson.decode(await reader.readline(), Part)) is None:
                return
            try:
                async with self.reserve([part]):
                    writer.write(b"\n")
                    with contextlib.suppress(OSError):  # A client that was killed may have got far enough.
                        await reader.read(1)
            except InUseError as error:
                writer.write(f"{error}\n".encode())

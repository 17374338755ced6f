"""Serves one resource, and keeps it registered with whichever kubelet is running."""

import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NoReturn

import grpc
import structlog

from npukube.daemon.cell import Cell, until
from npukube.daemon.links import Report
from npukube.daemon.tasks import together
from npukube.deviceplugin.directory import Directory, View
from npukube.deviceplugin.servicer import Servicer
from npukube.domain.devices import RESOURCE_PREFIX
from npukube.domain.pacing import backoff
from npukube.kubelet.channel import KubeletError, socket_address
from npukube.kubelet.registration import KUBELET_SOCKET, register
from npukube.kubelet.stubs.deviceplugin_pb2_grpc import add_DevicePluginServicer_to_server

STREAM_WAIT = 10
STOP_GRACE = 2
STABLE_AFTER = 0.5

log = structlog.get_logger()


class Endpoint:
    def __init__(
        self,
        device_type: str,
        servicer: Servicer,
        directory: Directory,
        registered: Cell[bool],
        report: Report,
    ) -> None:
        self._resource = RESOURCE_PREFIX + device_type
        self._socket = directory.socket_for(device_type)
        self._servicer = servicer
        self._directory = directory
        self._registered = registered
        self._report = report

    async def run(self) -> NoReturn:
        try:
            while True:
                try:
                    await self._serve()
                except* (OSError, RuntimeError) as errors:  # gRPC reports a failed bind as a RuntimeError.
                    self._report(f"cannot listen on {self._socket}: {errors.exceptions[0]}")
                    await self._directory_change(timeout=1)
        finally:
            self._report(None)

    async def _serve(self) -> None:
        self._servicer.closing.set(False)
        async with self._listening():
            try:
                await together(self._keep_socket(), self._stay_registered())
            finally:
                self._servicer.closing.set(True)

    async def _keep_socket(self) -> None:
        """Until a starting kubelet deletes it. One that is connected would fail pods if we hung up."""

        def is_deleted() -> bool:
            return self._socket.name not in self._directory.value.sockets

        await until(is_deleted, self._directory)
        while self._servicer.open_streams.value:
            async with self._listening():
                await until(is_deleted, self._directory)

    @contextlib.asynccontextmanager
    async def _listening(self) -> AsyncIterator[None]:
        _check_usable(self._socket)
        server = grpc.aio.server()
        add_DevicePluginServicer_to_server(self._servicer, server)
        server.add_insecure_port(socket_address(self._socket))
        await server.start()
        try:
            self._socket.chmod(0o600)
            self._directory.scan()
            yield
        finally:
            await server.stop(STOP_GRACE if self._socket.exists() else 0)

    async def _stay_registered(self) -> NoReturn:
        delays = backoff(0.005, 1)
        while True:
            if not self._directory.value.kubelet:
                self._report(f"no kubelet at {self._socket.with_name(KUBELET_SOCKET)}")
                await until(lambda: self._directory.value.kubelet, self._directory)
            await until(self._directory.vendor_is_absent, self._directory)
            view, began = self._directory.value, time.monotonic()
            # Other clients may open streams too. The first after our call is the kubelet's.
            stream = self._servicer.streams_opened
            try:
                await register(self._socket, self._resource, self._servicer.options)
            except KubeletError as error:
                self._report(str(error))
            else:
                self._report(None)
                self._registered.set(True)
                log.info("registered", resource=self._resource, socket=str(self._socket))
                self._report(f"registering {self._resource} again: {await self._loss(stream, view)}")
            if time.monotonic() - began > STABLE_AFTER or self._directory.value.kubelet != view.kubelet:
                delays = backoff(0.005, 1)
            await self._directory_change(timeout=next(delays))

    async def _loss(self, stream: int, view: View) -> str:
        """Wait until the kubelet may have forgotten us, and say why."""
        servicer, directory = self._servicer, self._directory
        rivals = set(view.rivals)

        def reason() -> str:
            rivals.update(directory.value.rivals)
            if directory.value.kubelet != view.kubelet:
                return "the kubelet has restarted"
            if rivals != directory.value.rivals:
                # The kubelet drops a resource when any plugin that served it goes away.
                return "another plugin has exited"
            if servicer.streams_opened > stream and stream not in servicer.open_streams.value:
                return "the kubelet has closed its stream"
            return ""

        sources = (directory, servicer.open_streams)
        if not await until(
            lambda: reason() or servicer.streams_opened > stream, *sources, timeout=STREAM_WAIT
        ):
            return "the kubelet has not asked for devices"
        await until(reason, *sources)
        return reason()

    async def _directory_change(self, timeout: float) -> None:
        view = self._directory.value
        await until(lambda: self._directory.value != view, self._directory, timeout=timeout)


def _check_usable(socket: Path) -> None:
    """gRPC's own message names no cause."""
    socket.parent.stat()
    if len(bytes(socket.absolute())) > 107:
        raise OSError("a socket's path may have at most 107 bytes")

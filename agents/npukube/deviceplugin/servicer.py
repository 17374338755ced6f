"""The DevicePlugin gRPC service of one resource. It translates and delegates."""

from collections.abc import AsyncIterator
from typing import Any

import grpc

from npukube.daemon.cell import Cell, alarm_on
from npukube.deviceplugin.allocator import Allocator
from npukube.deviceplugin.choice import Offer, RefusalError
from npukube.deviceplugin.snapshot import Picture, Snapshot
from npukube.kubelet.stubs import deviceplugin_pb2 as messages

Context = grpc.aio.ServicerContext[Any, Any]


def device_list(snapshot: Snapshot, resource: str, numa_hints: bool) -> messages.ListAndWatchResponse:
    answer = messages.ListAndWatchResponse()
    for name, device in snapshot.devices.items():
        if device.resource == resource:
            real = snapshot.device_for(name)
            entry = answer.devices.add(
                ID=name, health="Healthy" if snapshot.is_offered(real) else "Unhealthy"
            )
            if numa_hints and (node := snapshot.chip_of(real).numa_node) is not None:
                entry.topology.nodes.add(ID=node)
    return answer


class Servicer:
    def __init__(self, resource: str, picture: Picture, allocator: Allocator, numa_hints: bool) -> None:
        self._resource = resource
        self._picture = picture
        self._allocator = allocator
        self._numa_hints = numa_hints
        self.options = messages.DevicePluginOptions(get_preferred_allocation_available=True)
        self.streams_opened = 0
        self.open_streams = Cell(frozenset[int]())
        self.closing = Cell(False)

    async def GetDevicePluginOptions(
        self, request: messages.Empty, context: Context
    ) -> messages.DevicePluginOptions:
        return self.options

    async def ListAndWatch(
        self, request: messages.Empty, context: Context
    ) -> AsyncIterator[messages.ListAndWatchResponse]:
        number = self.streams_opened
        self.streams_opened += 1
        self.open_streams.set(self.open_streams.value | {number})
        context.add_done_callback(lambda _: self._close_stream(number))  # type: ignore[arg-type]
        sent = None
        with alarm_on(self._picture, self.closing) as alarm:
            while not self.closing.value:
                current = device_list(self._picture.value, self._resource, self._numa_hints)
                if current != sent:
                    sent = current
                    yield current
                await alarm.sleep()

    async def GetPreferredAllocation(
        self, request: messages.PreferredAllocationRequest, context: Context
    ) -> messages.PreferredAllocationResponse:
        offers = [
            Offer(
                self._resource,
                frozenset(item.available_deviceIDs),
                frozenset(item.must_include_deviceIDs),
                item.allocation_size,
            )
            for item in request.container_requests
        ]
        answer = messages.PreferredAllocationResponse()
        try:
            for devices in await self._allocator.prefer(offers):
                answer.container_responses.add(deviceIDs=sorted(devices))
        except RefusalError as error:
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        return answer

    async def Allocate(
        self, request: messages.AllocateRequest, context: Context
    ) -> messages.AllocateResponse:
        answer = messages.AllocateResponse()
        try:
            for item in request.container_requests:
                answer.container_responses.append(
                    await self._allocator.allocate(self._resource, list(item.devices_ids))
                )
        except RefusalError as error:
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        return answer

    async def PreStartContainer(
        self, request: messages.PreStartContainerRequest, context: Context
    ) -> messages.PreStartContainerResponse:
        return messages.PreStartContainerResponse()

    def _close_stream(self, number: int) -> None:
        self.open_streams.set(self.open_streams.value - {number})

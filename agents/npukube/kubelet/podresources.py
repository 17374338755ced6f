"""The kubelet's own list of its pods and of the devices that it has booked for them."""

import asyncio
import time
from collections.abc import Mapping
from pathlib import Path

import grpc

from npukube.domain.devices import is_npu_resource
from npukube.kubelet.channel import CALL_TIMEOUT, KubeletError, open_channel
from npukube.kubelet.stubs import podresources_pb2 as messages
from npukube.kubelet.stubs.podresources_pb2_grpc import PodResourcesListerStub

# The NPU ids of each container. Plain init containers are never listed.
Containers = Mapping[str, frozenset[str]]
# By namespace and name: the kubelet gives no UID.
Listing = Mapping[tuple[str, str], Containers]

# The kubelet allows 100 calls a second, among all its clients.
_RATE_LIMIT_PAUSE = 0.005


def booked_in(containers: Containers) -> frozenset[str]:
    return frozenset[str]().union(*containers.values())


class PodResources:
    """Keeps its channel open, since connecting costs more than a call."""

    def __init__(self, socket: Path) -> None:
        self._socket = socket
        self._turn = asyncio.Lock()
        self._connect()

    async def list(self) -> Listing:
        async with self._turn:
            try:
                answer = await self._call()
            except grpc.aio.AioRpcError as error:
                raise KubeletError(f"cannot list pods at {self._socket}: {error.details()}") from error
        return {
            (pod.namespace, pod.name): {container.name: _npu_ids(container) for container in pod.containers}
            for pod in answer.pod_resources
        }

    async def close(self) -> None:
        await self._channel.close()

    async def _call(self) -> messages.ListPodResourcesResponse:
        deadline = time.monotonic() + CALL_TIMEOUT
        reconnected = False
        while True:
            try:
                answer: messages.ListPodResourcesResponse = await self._stub.List(
                    messages.ListPodResourcesRequest(), timeout=CALL_TIMEOUT
                )
                return answer
            except grpc.aio.AioRpcError as error:
                if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED and time.monotonic() < deadline:
                    await asyncio.sleep(_RATE_LIMIT_PAUSE)
                elif error.code() is grpc.StatusCode.UNAVAILABLE and not reconnected:
                    # The kubelet may be back already; the old channel would wait out its back-off.
                    await self.close()
                    self._connect()
                    reconnected = True
                else:
                    raise

    def _connect(self) -> None:
        self._channel = open_channel(self._socket)
        self._stub = PodResourcesListerStub(self._channel)


def _npu_ids(container: messages.ContainerResources) -> frozenset[str]:
    return frozenset(
        device
        for entry in container.devices
        if is_npu_resource(entry.resource_name)
        for device in entry.device_ids
    )

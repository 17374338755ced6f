"""Sends the storage faults to the vendor's ClusterD. Imported only if there is one, as gRPC is large."""

import asyncio
import hashlib
import re
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import grpc

from npukube.daemon.cell import Cell, until
from npukube.daemon.links import Report
from npukube.domain.pacing import backoff, jittered
from npukube.noded.faults import States
from npukube.noded.storage import fault_id
from npukube.wire.storage import StorageClient, StorageFault
from npukube.wire.stubs.publicfault_pb2 import AffectedNode, FaultReport, ReportedFault
from npukube.wire.stubs.publicfault_pb2_grpc import PubFaultStub

# ClusterD discards a fault that names a higher id, or none.
_CHIP_IDS = range(32)
_CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


class Timing(NamedTuple):
    deadline: float = 5
    # ClusterD may act on a recovery 5 s late, and then drops the same fault if it has returned meanwhile.
    first_repeat: float = 10
    # It may also have lost its state.
    repeat: float = 300


class ClusterdError(Exception):
    pass


def physical_chips(host_root: Path) -> list[int]:
    """From the names of the device nodes, which needs no call to the NPU driver."""
    matches = (re.fullmatch(r"davinci([0-9]+)", path.name) for path in (host_root / "dev").glob("davinci*"))
    return sorted({int(match[1]) for match in matches if match}.intersection(_CHIP_IDS)) or [0]


class Clusterd(NamedTuple):
    address: str
    node_name: str
    host_root: Path
    clock: Callable[[], float]
    timing: Timing = Timing()

    async def keep_told(self, client: StorageClient, states: Cell[States], report: Report) -> NoReturn:
        """Verdicts are sent until they are acknowledged, and repeated while a fault stands."""
        told: dict[StorageFault, bool] = {}
        while True:
            pause = self.timing.first_repeat if any(told.values()) else None
            while not await until(partial(_has_news, client, states, told), states, timeout=pause):
                told = await self._tell(client, states, report)
                pause = jittered(self.timing.repeat) if any(told.values()) else None
            told = await self._tell(client, states, report)

    async def _tell(
        self, client: StorageClient, states: Cell[States], report: Report
    ) -> dict[StorageFault, bool]:
        """Each attempt sends the whole present state, since one that failed may still have arrived."""
        delays = backoff(0.2, 30)
        while True:
            verdicts = _verdicts(client, states.value)
            try:
                await self._send(client, verdicts)
            except ClusterdError as error:
                report(str(error))
                await asyncio.sleep(next(delays))
            else:
                report(None)
                return verdicts

    async def _send(self, client: StorageClient, verdicts: Mapping[StorageFault, bool]) -> None:
        now_ms = int(self.clock() * 1000)
        affected = AffectedNode(name=self.node_name, chips=physical_chips(self.host_root))
        faults = [
            ReportedFault(
                id=hashlib.sha256(f"{self.node_name}/{fault.name}".encode()).hexdigest(),
                type="Node",
                code=fault.code,
                time_ms=now_ms,
                assertion="occur" if stands else "recover",
                affected=[affected],
            )
            for fault, stands in sorted(verdicts.items())
        ]
        request = FaultReport(
            id=str(uuid.uuid4()),
            sent_ms=now_ms,
            version="1.0",
            resource=client.resource,
            faults=faults,
        )
        try:
            # Calls are rare, and a channel kept open would cost ClusterD a connection for every node.
            async with grpc.aio.insecure_channel(self.address, _CHANNEL_OPTIONS) as channel:
                receipt = await PubFaultStub(channel).SendPublicFault(request, timeout=self.timing.deadline)
        except grpc.aio.AioRpcError as error:
            raise ClusterdError(f"{self.address}: {error.code().name}: {error.details()}") from error
        if receipt.code:
            raise ClusterdError(
                f"{self.address} refused the report with {receipt.code}: {receipt.reason[:200]}"
            )


def _verdicts(client: StorageClient, states: States) -> dict[StorageFault, bool]:
    state, ids = states[client.name], {fault: fault_id(client, fault) for fault in client.faults}
    return {fault: key in state.faults for fault, key in ids.items() if state.has_decided(key)}


def _has_news(client: StorageClient, states: Cell[States], told: Mapping[StorageFault, bool]) -> bool:
    return _verdicts(client, states.value) != told

"""The gRPC service. Every replica runs it, and answers only once the API server has the faults."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from http import HTTPStatus
from typing import Any

import grpc
import structlog
from msgspec.structs import replace

from npukube.clusterd import storage
from npukube.clusterd.intake import examine
from npukube.clusterd.sources import Sources
from npukube.clusterd.storage import Change, RefusedError
from npukube.domain.pacing import RateLimit
from npukube.kube.api import Api, ApiError
from npukube.kube.configmaps import delete_config_map, write_config_map
from npukube.kube.objects import ConfigMap, Key, Owner, WholeMetadata
from npukube.kube.writes import for_each
from npukube.wire.clusterinfo import NAMESPACE
from npukube.wire.stubs.publicfault_pb2 import FaultReport, Receipt
from npukube.wire.stubs.publicfault_pb2_grpc import add_PubFaultServicer_to_server

# A storage outage makes every node call at once.
NODES_PER_SECOND, BURST = 200, 5000
MOST_CALLS = 5000
LONGEST_REPORT = 2**20
MOST_BYTES_WAITING = 16 * 2**20
AT_ONCE = 16
ATTEMPTS = 5
_OPTIONS = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", LONGEST_REPORT)]

log = structlog.get_logger()


class Outcome(IntEnum):
    """The vendor's codes."""

    taken = 0
    invalid = 409
    too_many = 410
    not_stored = 599


class CannotListenError(Exception):
    pass


class Receiver:
    def __init__(self, api: Api, sources: Sources) -> None:
        self._api = api
        self._sources = sources
        self._limit = RateLimit(NODES_PER_SECOND, BURST)
        self._log_limit = RateLimit(1, 20)
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._bytes_waiting = 0
        self.outcomes: Counter[Outcome] = Counter()

    async def serve(self, address: str) -> None:
        server = grpc.aio.server(options=_OPTIONS, maximum_concurrent_rpcs=MOST_CALLS)
        add_PubFaultServicer_to_server(self, server)
        try:
            server.add_insecure_port(address)
        except RuntimeError as error:
            raise CannotListenError(f"cannot listen on {address}") from error
        await server.start()
        try:
            await asyncio.Future()
        finally:
            await server.stop(grace=1)

    async def SendPublicFault(self, report: FaultReport, context: Any) -> Receipt:  # noqa: N802
        self._bytes_waiting += (size := report.ByteSize())
        try:
            outcome, reason = await self._take(report)
        finally:
            self._bytes_waiting -= size
        self.outcomes[outcome] += 1
        if reason and not self._log_limit.delay(time.monotonic()):
            self._log_limit.spend(time.monotonic())
            log.warning("fault report", outcome=outcome.name, sender=context.peer(), problem=reason)
        return Receipt(code=outcome, reason=reason)

    async def _take(self, report: FaultReport) -> tuple[Outcome, str]:
        if self._bytes_waiting > MOST_BYTES_WAITING:
            return Outcome.too_many, f"more than {MOST_BYTES_WAITING} bytes of reports wait to be stored"
        await self._sources.synced()
        if self._limit.delay(now := time.monotonic()):
            return Outcome.too_many, f"more than {NODES_PER_SECOND} nodes a second are being reported"
        self._limit.spend(now)
        try:
            changes, skipped = examine(report, lambda name: bool(self._sources.node(name)))
        except RefusedError as error:
            return Outcome.invalid, str(error)
        for _ in range(len(changes) - 1):
            self._limit.spend(now)
        full: list[str] = []

        async def store(node: str) -> None:
            try:
                async with self._slots:
                    await self._store(node, changes[node])
            except RefusedError as error:
                full.append(f"{node}: {error}")

        try:
            await for_each(changes, store)
        except ApiError as error:
            return Outcome.not_stored, str(error)
        return Outcome.invalid if full else Outcome.taken, "; ".join([*full, *skipped][:3])

    async def _store(self, node: str, changes: Sequence[Change]) -> None:
        key = Key(NAMESPACE, storage.PREFIX + node)
        # Another replica may have taken the node's last report a moment ago.
        await self._sources.config_maps.refresh(key)
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                await self._write(key, node, changes)
                return
            except ApiError as error:
                if not attempts_left or error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                    raise

    async def _write(self, key: Key, node: str, changes: Sequence[Change]) -> None:
        watched, owner = self._sources.config_maps, self._sources.node(node)
        current = watched.objects.get(key) or ConfigMap(WholeMetadata(key.name, key.namespace))
        standing = storage.decode(current.data)
        faults = storage.after(standing, changes)
        if faults == standing or not owner:
            return
        if faults:
            owners = (Owner("v1", "Node", node, owner.metadata.uid),)
            metadata = replace(current.metadata, labels=storage.LABELS, owner_references=owners)
            await write_config_map(self._api, watched, ConfigMap(metadata, storage.encode(faults)))
        else:
            await delete_config_map(self._api, watched, current)
        log.info("storage faults", node=node, codes=sorted(fault.code for fault in faults.values()))

"""Converges the node's chips on the vNPU layout that its label names."""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
import structlog

from npukube.daemon.links import Report
from npukube.daemon.tasks import converge, together
from npukube.deviceplugin.hardware import Hardware
from npukube.deviceplugin.publish_node import patch_node
from npukube.deviceplugin.reservations import Reservations
from npukube.deviceplugin.snapshot import Chip, Picture, Snapshot
from npukube.domain.devices import Part
from npukube.domain.ids import PhysicalId
from npukube.domain.layouts import Layout, LayoutError, Steps, creation_order, steps_towards
from npukube.domain.pacing import RateLimit
from npukube.domain.templates import Units, can_be_split, templates_for
from npukube.domain.vnpus import InUseError
from npukube.driver.dcmi import DcmiError
from npukube.driver.deadline import DriverTimeoutError
from npukube.kube.api import Api
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Node, Pod
from npukube.wire import layouts
from npukube.wire.node import LAYOUT_LABEL, LAYOUT_STATE_LABEL, LAYOUT_STATUS

RETRY_FAILED = 60
RECHECK = 5

log = structlog.get_logger()


class _Failure(NamedTuple):
    wanted: Sequence[str]
    reason: str
    retry_at: float


def plan(layout: Layout, chips: Mapping[PhysicalId, Chip]) -> dict[PhysicalId, Sequence[str]]:
    """Every chip is checked before any is touched, so an impossible layout changes nothing."""
    wanted = layout.for_chips(chips)
    for physical, names in wanted.items():
        chip = chips[physical]
        if chip.spec and _is_known(chip):
            try:
                wanted[physical] = creation_order(names, templates_for(chip.spec), chip.capacity or Units())
            except LayoutError as error:
                raise LayoutError(f"chip {physical}: {error}") from None
    return wanted


def reason_to_wait(snapshot: Snapshot, physical: PhysicalId, pods: Sequence[Pod]) -> str | None:
    chip = snapshot.chips[physical]
    devices = [device for device in snapshot.devices.values() if device.chip == physical]
    if chip.problem:
        return f"it is {chip.problem}"
    if state := snapshot.out_of_service(physical):
        return f"it is {state}"
    if not _is_known(chip):
        return "the driver has not told its size"
    for device in (*devices, *snapshot.lost):
        if device.chip == physical and (holding := snapshot.holders.get(device.id)):
            return f"{device.part} is allocated to pod {holding.key}"
    if chip.leased:
        return f"vNPU {min(chip.leased)} belongs to a container outside Kubernetes"
    if snapshot.has_strays(physical):
        return f"it is {chip.describe_processes()}"
    if vnpu := next((vnpu for vnpu in chip.vnpus if vnpu.is_open), None):
        return f"a process has vNPU {vnpu.id} open"
    for pod in pods:
        if not pod.was_admitted and pod.npu_resources & {device.resource for device in devices}:
            return f"pod {pod.key} is about to be admitted"
    return None


def _is_known(chip: Chip) -> bool:
    return chip.spec is not None and (chip.capacity is not None or not can_be_split(chip.spec))


class Slicer:
    def __init__(
        self,
        api: Api,
        node: Informer[Node],
        pods: Informer[Pod],
        picture: Picture,
        hardware: Hardware,
        reservations: Reservations,
    ) -> None:
        self._api = api
        self._node = node
        self._pods = pods
        self._picture = picture
        self._hardware = hardware
        self._reservations = reservations
        self._failures: dict[PhysicalId, _Failure] = {}
        self._parse = lru_cache(maxsize=1)(layouts.parse_layout)

    async def run(self, report_watch: Report, report_write: Report) -> None:
        key = Key(layouts.NAMESPACE, layouts.CONFIG_MAP)
        definitions = Informer(self._api, ConfigMap, "configmaps", report_watch, only=key)
        try:
            await together(
                definitions.run(),
                converge(
                    lambda: self._reconcile(definitions),
                    *(definitions, self._node, self._pods, self._picture),
                    report=report_write,
                    limit=RateLimit(per_second=0.5, burst=30),
                    period=RECHECK,
                ),
            )
        finally:
            report_watch(None)
            report_write(None)

    def _chosen(self) -> str:
        return self._node.object.metadata.labels.get(LAYOUT_LABEL, "") if self._node.object else ""

    def _layout(self, name: str, definitions: ConfigMap | None) -> Layout:
        if definitions and (problem := definitions.not_text(name)):
            raise LayoutError(f"layout {name!r} is refused: {problem}")
        if definitions is None or name not in definitions.data:
            raise LayoutError(f"ConfigMap {layouts.NAMESPACE}/{layouts.CONFIG_MAP} has no layout {name!r}")
        return self._parse(definitions.data[name])

    async def _reconcile(self, definitions: Informer[ConfigMap]) -> bool:
        name, source = self._chosen(), definitions.object
        if not (name and definitions.synced and self._pods.synced):
            return False
        status = layouts.Status(name, "Applied", [], {}, {})
        try:
            wanted = plan(self._layout(name, source), self._picture.value.chips)
        except LayoutError as error:
            status.state, status.problem, wanted = "Invalid", str(error)[:1000], {}
        for physical, ordered in wanted.items():
            if (name, source) != (self._chosen(), definitions.object):
                return False  # The administrator has changed their mind, and we are about to be woken.
            await self._converge_chip(physical, ordered, status)
        if status.failed or status.waiting:
            status.state = "Failed" if status.failed else "Waiting"
        text = msgspec.json.encode(status).decode()
        return await patch_node(
            self._api, self._node, {LAYOUT_STATE_LABEL: status.state}, {LAYOUT_STATUS: text}
        )

    async def _converge_chip(
        self, physical: PhysicalId, ordered: Sequence[str], status: layouts.Status
    ) -> None:
        snapshot = self._picture.value
        chip, failure = snapshot.chips[physical], self._failures.get(physical)
        steps = steps_towards(ordered, chip.vnpus)
        if chip.spec and not (any(steps) or chip.leased):
            status.done.append(physical)
        elif failure and failure.wanted == ordered and time.monotonic() < failure.retry_at:
            status.failed[physical] = failure.reason
        elif reason := reason_to_wait(snapshot, physical, list(self._pods.objects.values())):
            status.waiting[physical] = reason
        else:
            try:
                await self._apply(chip, steps)
                status.done.append(physical)
            except InUseError as error:
                status.waiting[physical] = str(error)
            except (DcmiError, DriverTimeoutError, LayoutError) as error:
                self._failures[physical] = _Failure(ordered, str(error), time.monotonic() + RETRY_FAILED)
                status.failed[physical] = str(error)

    async def _apply(self, chip: Chip, steps: Steps) -> None:
        physical = chip.ids.physical
        async with self._reservations.reserve(
            [Part(physical), *(Part(physical, each) for each in steps.destroy)]
        ):
            log.info("applying the layout", chip=physical, destroy=steps.destroy, create=steps.create)
            await self._hardware.watch_of(physical).reshape(steps)

"""What people should be told about the node, as events and as a condition."""

from collections.abc import Iterator

from npukube.daemon.conditions import Condition
from npukube.daemon.events import Notice, Subject
from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.snapshot import MOST_DESCRIBED, Snapshot
from npukube.domain.policy import Level
from npukube.domain.vnpus import type_suffix
from npukube.host import leases
from npukube.kube.objects import ConfigMap, Node, timestamp
from npukube.wire import isolation
from npukube.wire.cordon import CHIP_PREFIX, keys_without_chip

CONDITION = "NPUFault"


def notices(snapshot: Snapshot, node: Subject) -> Iterator[Notice]:
    """The most urgent first, since a rate limit may hold the rest back."""
    found = (
        (physical, each)
        for physical, chip in snapshot.chips.items()
        for each in chip.findings[:MOST_DESCRIBED]
    )
    for physical, finding in sorted(found, key=lambda item: -item[1].level):
        message = f"chip {physical}: {finding}, since {timestamp(finding.since)}"
        for subject in _subjects(node, snapshot.holdings_on(physical)):
            yield Notice(subject, "ChipFault", message, is_warning=finding.level > Level.NotHandleFault)
    for device, holding in snapshot.lost.items():
        cause = "split" if device.vnpu is None else "destroyed"
        message = f"{device.id} was {cause} while pod {holding.key} held it; its successors are withheld"
        for subject in _subjects(node, [holding]):
            yield Notice(subject, "DeviceLost", message)
    if snapshot.maintenance and snapshot.is_driver_released:
        message = f"the driver is released: {snapshot.maintenance.reason or 'no reason given'}"
        yield Notice(node, "Maintenance", message, is_warning=False)
    for physical, chip in snapshot.chips.items():
        if cordon := snapshot.cordons.get(physical):
            message = f"chip {physical} is cordoned: {cordon.reason or 'no reason given'}"
            yield Notice(node, "ChipCordoned", message, is_warning=False)
        elif physical in snapshot.busy:
            yield Notice(node, "ChipBusy", f"chip {physical} is held back: it is {chip.describe_processes()}")
        if chip.recovery:
            findings, at = chip.recovery
            message = f"chip {physical} recovered at {timestamp(at)} from {findings}"
            yield Notice(node, "ChipRecovered", message, is_warning=False)
        for vnpu in chip.vnpus:
            if vnpu.id in chip.leased:
                message = (
                    f"vNPU {vnpu.id} on chip {physical} is not offered: the runtime hook made it for a "
                    f"container outside Kubernetes, as recorded in {leases.DIRECTORY}"
                )
                yield Notice(node, "VnpuLeased", message, is_warning=False)
            elif type_suffix(vnpu.template) is None:
                message = (
                    f"vNPU {vnpu.id} on chip {physical} is not offered: unknown template {vnpu.template!r}"
                )
                yield Notice(node, "UnknownTemplate", message)


def edit_notices(
    snapshot: Snapshot, node: Node | None, info: ConfigMap | None, subject: Subject
) -> Iterator[Notice]:
    """An edit by hand that takes no chip out of service, although its author thinks so."""
    listed = isolation.parse_list(info.data.get(isolation.LIST_KEY, "") if info else "")
    if strangers := [*listed.unreadable, *map(str, sorted(listed.chips - snapshot.chips.keys()))]:
        message = f"{isolation.LIST_KEY}: {strangers[0]!r} is no chip of this node"
        yield Notice(subject, "BadConfiguration", message)
    if node and (keys := keys_without_chip(node.metadata.annotations, snapshot.chips)):
        message = f"annotation {keys[0]} names no chip of this node: write {CHIP_PREFIX}N, with a physical id"
        yield Notice(subject, "BadConfiguration", message)


def fault_condition(snapshot: Snapshot) -> Condition:
    faulty = [
        f"chip {physical}: {chip.describe_findings() or 'not answered yet'}"
        for physical, chip in sorted(snapshot.chips.items())
        if chip.problem or chip.has_network_fault
    ]
    if faulty:
        return Condition(CONDITION, "True", "ChipFault", "; ".join(faulty))
    return Condition(
        CONDITION, "False", "NoFault", f"none of {len(snapshot.chips)} chips has a fault that matters"
    )


def _subjects(node: Subject, holdings: list[Holding]) -> list[Subject]:
    return [node, *(Subject("Pod", holding.key, holding.pod_uid) for holding in holdings if holding.pod_uid)]

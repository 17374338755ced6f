"""Which devices a container should get, and whether it may have those that the kubelet booked."""

from collections import Counter
from collections.abc import Collection, Iterable, Set
from typing import NamedTuple

from npukube.deviceplugin.claims import Claim
from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.snapshot import Snapshot
from npukube.domain.devices import is_slice_resource
from npukube.domain.ids import PhysicalId
from npukube.domain.injection import VISIBLE_DEVICES
from npukube.domain.placement import PlacementError, best_slice, closest, place
from npukube.wire.devicelist import join_ids
from npukube.workloads.demands import annotated_ids, total_demand, visible_devices_annotation

# Keeps a hostile annotation out of the pod's status.
LONGEST_QUOTE = 80


class RefusalError(Exception):
    """Fails one pod. The kubelet copies the message to the pod's status."""


class Offer(NamedTuple):
    """The kubelet's question, in devices and not in its ids for them."""

    resource: str
    available: frozenset[str]
    required: frozenset[str]  # An init container's devices, which the kubelet gives out again.
    size: int


def choose(snapshot: Snapshot, offer: Offer, claim: Claim | None, split_groups: bool) -> frozenset[str]:
    check_known(snapshot, offer.resource, offer.required)
    check_one_slice(offer.resource, offer.size, claim)
    # The kubelet can offer a device that it has booked: listing pods while one ends rebuilds its free set.
    usable = {
        device
        for device in offer.available & snapshot.devices.keys()
        if not _obstacle(snapshot, device, claim)
    } | offer.required
    if claim and claim.annotated:
        return _pick(snapshot, offer, _scheduled_pool(snapshot, offer, claim) & usable, strict=False)
    if len(usable) < offer.size:
        obstacles = (
            _obstacle(snapshot, device, claim) for device in offer.available & snapshot.devices.keys()
        )
        raise RefusalError(
            "; ".join(
                [f"{offer.size} wanted, {len(usable)} healthy and free", *sorted(filter(None, obstacles))]
            )
        )
    unpromised = (usable - snapshot.promised) | offer.required
    for pool in (_pod_pool(snapshot, unpromised, claim), unpromised):
        try:
            return _pick(snapshot, offer, pool, strict=not split_groups)
        except RefusalError:
            continue
    return _pick(snapshot, offer, usable, strict=not split_groups)


def check_known(snapshot: Snapshot, resource: str, devices: Collection[str]) -> None:
    for device, times in Counter(devices).items():
        if device not in snapshot.devices or snapshot.devices[device].resource != resource:
            raise RefusalError(f"{device[:LONGEST_QUOTE]!r} is no {resource} device of this node")
        if times > 1:
            raise RefusalError(f"{device} is named {times} times")


def check_one_slice(resource: str, count: int, claim: Claim | None) -> None:
    """The driver lets a container use one vNPU, and nothing beside it."""
    wanted = claim.demand.container.npu_limits if claim else {resource: count}
    if any(map(is_slice_resource, wanted)) and sum(wanted.values()) > 1:
        asked = ", ".join(f"{times} {name}" for name, times in wanted.items())
        raise RefusalError(f"a container can have one vNPU and no other NPU, but this one asks for {asked}")


def check_booking(snapshot: Snapshot, booked: Set[str], claim: Claim | None) -> None:
    for device in sorted(booked):
        if obstacle := _obstacle(snapshot, device, claim):
            raise RefusalError(obstacle)
    if claim is None:
        return
    if claim.annotated:
        _check_annotation(snapshot, claim)
    if source := visible_devices_annotation(claim.demand.container):
        named = set(annotated_ids(claim.pod, source))
        if named and named not in (booked, {str(snapshot.devices[device].number) for device in booked}):
            raise RefusalError(
                f"{VISIBLE_DEVICES} comes from annotation {source}, which names "
                f"{join_ids(named)[:LONGEST_QUOTE]!r}, but the kubelet booked {join_ids(booked)} "
                "for this container"
            )


def _scheduled_pool(snapshot: Snapshot, offer: Offer, claim: Claim) -> frozenset[str]:
    _check_annotation(snapshot, claim)
    pool = frozenset(claim.annotated) | offer.required
    for device in sorted(pool):
        if obstacle := _obstacle(snapshot, device, claim):
            raise RefusalError(f"annotation {claim.resource}: {obstacle}")
    for holding in snapshot.holdings or ():
        if (tokens := pool & set(map(snapshot.device_for, holding.booked))) and not _is_own(holding, claim):
            raise RefusalError(
                f"annotation {claim.resource}: the kubelet has booked {join_ids(tokens)} "
                f"for pod {holding.key}, to which the vendor's plugin gave other chips"
            )
    if len(pool & (offer.available | offer.required)) < offer.size:
        raise RefusalError(
            f"annotation {claim.resource} names {join_ids(claim.annotated)}, but the kubelet offers only "
            f"{join_ids(offer.available)}. It has not freed them yet, or its Topology Manager "
            "has ruled them out, which -volcanoType=true prevents"
        )
    return pool


def _check_annotation(snapshot: Snapshot, claim: Claim) -> None:
    try:
        check_known(snapshot, claim.resource, claim.annotated)
    except RefusalError as error:
        raise RefusalError(f"annotation {claim.resource}: {error}") from None
    if len(claim.annotated) != (wanted := total_demand(claim.pod, claim.resource)):
        raise RefusalError(
            f"annotation {claim.resource} names {len(claim.annotated)} devices, but the pod asks for {wanted}"
        )


def _pod_pool(snapshot: Snapshot, usable: Set[str], claim: Claim | None) -> Set[str]:
    """The best set for the whole pod, so that its first container leaves room for the others."""
    if (
        claim is None
        or is_slice_resource(claim.resource)
        or (total := total_demand(claim.pod, claim.resource)) == claim.demand.count_wanted
    ):
        return usable
    own = {
        device
        for device, holding in snapshot.holders.items()
        if _is_own(holding, claim) and device in snapshot.devices
    }
    try:
        chips = place(snapshot.topology, _chips(snapshot, usable), total, _chips(snapshot, own))
    except PlacementError:
        return usable
    return {device for device in usable if snapshot.devices[device].chip in chips}


def _pick(snapshot: Snapshot, offer: Offer, pool: Set[str], strict: bool) -> frozenset[str]:
    if is_slice_resource(offer.resource):
        return offer.required or _pick_slice(snapshot, pool)
    try:
        chips = (place if strict else closest)(
            snapshot.topology, _chips(snapshot, pool), offer.size, _chips(snapshot, offer.required)
        )
    except PlacementError as error:
        raise RefusalError(str(error)) from None
    return frozenset(device for device in pool | offer.required if snapshot.devices[device].chip in chips)


def _pick_slice(snapshot: Snapshot, pool: Set[str]) -> frozenset[str]:
    if not pool:
        raise RefusalError("no slice is free")
    busy = (device for name, device in snapshot.devices.items() if name in snapshot.holders)
    return frozenset({best_slice((snapshot.devices[name] for name in pool), busy).id})


def _obstacle(snapshot: Snapshot, device: str, claim: Claim | None) -> str | None:
    holding = snapshot.holders.get(device)
    if problem := snapshot.chip_of(device).problem:
        return f"{device} is {problem}"
    # A pod that has the chip already may pass it on from its init container.
    if not holding and (state := snapshot.out_of_service(snapshot.devices[device].chip)):
        return f"{device} is {state}"
    if snapshot.has_strays(snapshot.devices[device].chip):
        return f"{device} is {snapshot.chip_of(device).describe_processes()}"
    if snapshot.devices[device].part in snapshot.reserved:
        return f"{device} is being split or destroyed"
    if holding and not _is_own(holding, claim):
        return f"{device} is held by pod {holding.key}"
    return None


def _is_own(holding: Holding, claim: Claim | None) -> bool:
    return claim is not None and holding.pod_uid == claim.pod.kubelet_uid


def _chips(snapshot: Snapshot, devices: Iterable[str]) -> set[PhysicalId]:
    return {snapshot.devices[device].chip for device in devices}

"""Keeps each pod's annotations equal to what its containers hold."""

import asyncio
import time
from http import HTTPStatus

import structlog

from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.snapshot import Picture, Snapshot
from npukube.domain.devices import is_slice, resource_of
from npukube.kube.api import Api, ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import Node, Pod
from npukube.kube.paths import object_path
from npukube.wire import pod as wire
from npukube.wire.devicelist import join_ids
from npukube.wire.node import base_info, only_duo_cards, super_pod_place
from npukube.workloads.demands import annotated_ids, total_demand

RETRY_REFUSED = 30

log = structlog.get_logger()


def annotation_changes(snapshot: Snapshot, holding: Holding, pod: Pod, host_ip: str) -> dict[str, str]:
    present = pod.metadata.annotations
    resources = pod.npu_resources
    # The operator builds a rank table from the first list that it sees, so half a list must never appear.
    is_whole = len(holding.booked) == sum(total_demand(pod, resource) for resource in resources)
    if not (is_whole or (holding.granted_here and pod.was_admitted)):
        return {}
    # Any update of a pod that it has rejected makes the kubelet keep that pod's devices for a while.
    if not (holding.is_confirmed or pod.was_admitted):
        return {}
    # For a pod that another plugin served, its annotations are the evidence: only fill in what is missing.
    if not holding.granted_here and wire.REAL_DEVICES in present:
        return {}
    lists = {}
    # The vendor's scheduler reads these as whole chips, so slices stay out of them.
    if chips := _whole(holding.real):
        lists = {wire.REAL_DEVICES: chips, wire.BOOKED_DEVICES: _whole(holding.booked)}
    if slices := holding.real - chips:
        lists[wire.SLICES] = slices
    for resource in resources:
        if annotated_ids(pod, resource):
            lists[resource] = frozenset(device for device in holding.real if resource_of(device) == resource)
    changes = {
        key: join_ids(ids) for key, ids in lists.items() if sorted(annotated_ids(pod, key)) != sorted(ids)
    }
    if lists and present.get(wire.PREDICATE_TIME, wire.ALREADY_SERVED) != wire.ALREADY_SERVED:
        changes[wire.PREDICATE_TIME] = wire.ALREADY_SERVED
    has_ranks = snapshot.spec.family.has_roce_port or only_duo_cards(snapshot.specs)
    if has_ranks and holding.real <= snapshot.devices.keys():
        devices = wire.rank_devices(
            {snapshot.devices[name]: base_info(snapshot.chip_of(name).spec) for name in holding.real}
        )
        if not wire.configuration_agrees(present.get(wire.CONFIGURATION, ""), devices):
            changes[wire.CONFIGURATION] = wire.configuration(
                pod.metadata.name, pod.metadata.uid, host_ip, super_pod_place(snapshot.spec), devices
            )
    return changes


def _whole(devices: frozenset[str]) -> frozenset[str]:
    return frozenset(name for name in devices if not is_slice(name))


class PodPublisher:
    def __init__(self, api: Api, pods: Informer[Pod], node: Informer[Node], picture: Picture) -> None:
        self._api = api
        self._pods = pods
        self._node = node
        self._picture = picture
        # A pod whose patch the API server refuses, as a webhook may, must not hold up the others.
        self._resting: dict[str, float] = {}

    async def reconcile(self) -> bool:
        if not self._node.tried.is_set():
            return False
        snapshot, node, now = self._picture.value, self._node.object, time.monotonic()
        self._resting = {uid: until for uid, until in self._resting.items() if until > now}
        writes = []
        for holding in snapshot.holdings or ():
            pod = self._pods.objects.get(holding.key)
            if pod and pod.kubelet_uid == holding.pod_uid and pod.metadata.uid not in self._resting:
                host_ip = node.internal_ip if node else pod.status.host_ip
                if changes := annotation_changes(snapshot, holding, pod, host_ip):
                    writes.append(self._annotate(pod, changes))
        for error in await asyncio.gather(*writes, return_exceptions=True):
            if error:
                raise error
        return bool(writes)

    async def _annotate(self, pod: Pod, changes: dict[str, str]) -> None:
        # With the UID, the patch cannot land on a later pod of the same name.
        patch = {"metadata": {"uid": pod.metadata.uid, "annotations": changes}}
        try:
            self._pods.absorb(await self._api.request("PATCH", object_path("pods", pod.key), patch))
        except ApiError as error:
            if not error.is_refusal:
                raise
            self._resting[pod.metadata.uid] = time.monotonic() + RETRY_REFUSED
            if error.status != HTTPStatus.NOT_FOUND:
                log.warning("cannot annotate", pod=str(pod.key), problem=str(error))
            return
        for resource in changes.keys() & pod.npu_resources:
            log.warning("corrected the scheduler's annotation", pod=str(pod.key), holds=changes[resource])

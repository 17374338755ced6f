"""Who holds which device, worked out from the kubelet's books, past Allocate answers and annotations."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from npukube.domain.devices import is_slice
from npukube.kube.objects import Key, Pod
from npukube.kubelet.podresources import Containers, Listing, booked_in
from npukube.wire.pod import BOOKED_DEVICES, REAL_DEVICES
from npukube.workloads.demands import annotated_ids


class Grant(NamedTuple):
    """The latest Allocate answer that included a device id."""

    pod_uid: str | None  # None if the pod was not known at the time.
    container: str | None
    # What the container got, where the id may be only a token for it. None: the device of that id.
    stood_for: frozenset[str] | None
    at: float
    is_ours: bool = True


class Holding(NamedTuple):
    key: Key
    pod_uid: str | None  # None if the API server has not shown us this pod.
    booked: frozenset[str]  # What the kubelet counts as taken.
    real: frozenset[str]  # What the containers can open. It differs only in the wake of the vendor's plugin.
    granted_here: bool
    # The kubelet can still reject a pod after Allocate. This one has outlived that moment.
    is_confirmed: bool = True
    # Each id that stands for another device, with that device, if we know which stands for which.
    pairs: tuple[tuple[str, str], ...] = ()


class Evidence(NamedTuple):
    listing: Listing
    # A grant from after this time may be missing from the listing and still stand.
    listing_covers: float
    grants: Mapping[str, Grant]
    pods: Mapping[Key, Pod]
    # A grant from before this time would be gone from the listing if its pod had been rejected.
    listing_confirms: float

    @property
    def kubelet_may_be_starting(self) -> bool:
        """One that has just started lists no pods, although their containers run."""
        return not self.listing


def find_holdings(evidence: Evidence) -> tuple[Holding, ...]:
    busy = {Key(*key) for key, containers in evidence.listing.items() if any(containers.values())}
    granted = {grant.pod_uid for grant in evidence.grants.values()}
    annotated = {
        key
        for key, pod in evidence.pods.items()
        if pod.kubelet_uid in granted or REAL_DEVICES in pod.metadata.annotations
    }
    return tuple(holding for key in sorted(busy | annotated) if (holding := _holding(key, evidence)))


def find_promised(pods: Iterable[Pod], holdings: Iterable[Holding]) -> frozenset[str]:
    served = {holding.pod_uid for holding in holdings}
    return frozenset(
        device
        for pod in pods
        if not pod.has_ended and pod.kubelet_uid not in served
        for resource in pod.npu_resources
        for device in annotated_ids(pod, REAL_DEVICES) or annotated_ids(pod, resource)
    )


def _holding(key: Key, evidence: Evidence) -> Holding | None:
    containers = evidence.listing.get(key)
    listed = booked_in(containers or {})
    pod = evidence.pods.get(key)
    if pod and _is_predecessors(pod, listed, evidence.grants):
        pod = None
    if pod and pod.has_ended:
        return None
    grants = _standing_grants(pod, containers, evidence)
    booked = listed.union(grants)
    if booked and booked == {device for device, grant in grants.items() if grant.is_ours}:
        return _our_holding(key, pod.kubelet_uid if pod else None, grants, evidence)
    return _vendors_holding(key, pod, booked, grants, evidence)


def _standing_grants(pod: Pod | None, containers: Containers | None, evidence: Evidence) -> dict[str, Grant]:
    """Those of a pod's listed ids, and those that the kubelet does not list yet or never will."""
    uid, listed = pod.kubelet_uid if pod else None, booked_in(containers or {})
    covers = 0 if pod and pod.was_admitted and evidence.kubelet_may_be_starting else evidence.listing_covers
    # A starting kubelet lists its pods one by one. Forgetting a swap meanwhile would free the wrong chip.
    is_awaited = bool(pod and pod.was_admitted and containers is None and _has_swaps(pod, evidence.grants))
    return {
        device: grant
        for device, grant in evidence.grants.items()
        if (device in listed and (uid is None or grant.pod_uid in (None, uid) or grant.is_ours))
        or (uid and grant.pod_uid == uid and (is_awaited or _stands_unlisted(grant, containers, covers)))
    }


def _our_holding(key: Key, uid: str | None, grants: Mapping[str, Grant], evidence: Evidence) -> Holding:
    containers = evidence.listing.get(key)
    is_confirmed = containers is not None and all(
        grant.at <= evidence.listing_confirms
        and (grant.container not in containers or any(device in listed for listed in containers.values()))
        for device, grant in grants.items()
    )
    real = frozenset[str]().union(*(grant.stood_for or {device} for device, grant in grants.items()))
    pairs = sorted((booked, device) for booked, grant in grants.items() for device in grant.stood_for or ())
    is_exact = len(pairs) == len(dict(pairs)) and len(real) == len(grants)
    return Holding(key, uid, frozenset(grants), real, True, is_confirmed, tuple(pairs) if is_exact else ())


def _vendors_holding(
    key: Key, pod: Pod | None, booked: frozenset[str], grants: Mapping[str, Grant], evidence: Evidence
) -> Holding | None:
    """The booked ids may be tokens for other chips."""
    uid = pod.kubelet_uid if pod else None
    real = frozenset[str]().union(*(grant.stood_for or () for grant in grants.values()))
    # A scheduler may write AscendReal before the pod is admitted, and any user may write it at all.
    if pod and pod.npu_resources and (booked or (pod.was_admitted and _may_be_swapped(pod, evidence.grants))):
        real = real.union(annotated_ids(pod, REAL_DEVICES))
    if real:
        real |= {device for device in booked if is_slice(device)}
    return Holding(key, uid, booked, real or booked, granted_here=False) if real or booked else None


def _has_swaps(pod: Pod, grants: Mapping[str, Grant]) -> bool:
    own = {device: grant for device, grant in grants.items() if grant.pod_uid == pod.kubelet_uid}
    return own.keys() != set[str]().union(*(grant.stood_for or {device} for device, grant in own.items()))


def _may_be_swapped(pod: Pod, grants: Mapping[str, Grant]) -> bool:
    """Otherwise the kubelet's books are the whole truth, and they are newer than our copy of the pod."""
    is_ours = any(grant.pod_uid == pod.kubelet_uid and grant.is_ours for grant in grants.values())
    return not is_ours and set(annotated_ids(pod, REAL_DEVICES)) != set(annotated_ids(pod, BOOKED_DEVICES))


def _is_predecessors(pod: Pod, listed: frozenset[str], grants: Mapping[str, Grant]) -> bool:
    """The listing has no UIDs, and the kubelet may still be running an earlier pod of the same name."""
    owners = {grants[device].pod_uid for device in listed if device in grants}
    return not pod.was_admitted and bool(owners - {None, pod.kubelet_uid})


def _stands_unlisted(grant: Grant, containers: Containers | None, listing_covers: float) -> bool:
    return grant.at > listing_covers or (containers is not None and grant.container not in containers)

"""Who has which chip: bound pods by their annotations, and pods about to be bound by a hold."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from npukube.domain.fitting import Devices, Fit, Refusal, Want, fit
from npukube.fleet.nodes import NodeView, devices_in
from npukube.kube.objects import Key, Pod
from npukube.wire.entries import severity
from npukube.wire.pod import REAL_DEVICES, SLICES
from npukube.workloads.demands import annotated_ids, total_demand

UNKNOWN_NODE = Refusal("no report of any chips from a device plugin")
_UNSETTLED = Refusal("a new pod whose chips the kubelet has yet to choose")
_MOST_WANTS = 16


class Hold(NamedTuple):
    pod: Key
    node: str
    devices: Devices
    until: float
    block: int | None = None
    is_committed: bool = False  # A Binding with these devices may be on its way.
    rank: int | None = None  # In that Binding.


def devices_of(pod: Pod) -> Devices:
    """What the plugin found it to have, or else what it was promised."""
    found = [*annotated_ids(pod, REAL_DEVICES), *annotated_ids(pod, SLICES)]
    named = devices_in(found or (name for each in pod.npu_resources for name in annotated_ids(pod, each)))
    # A user can write these, and must not take more from others than the pod was counted for.
    return frozenset(
        device
        for resource in pod.npu_resources
        for device in sorted(each for each in named if each.resource == resource)[
            : total_demand(pod, resource)
        ]
    )


class Site:
    """One node's page of the ledger."""

    def __init__(self) -> None:
        self.view: NodeView | None = None
        self.claims: dict[str, Devices] = {}  # By pod UID.
        # Bound by another scheduler, and not annotated by the plugin so far.
        self.strangers: dict[str, Pod] = {}
        self.free: Devices = frozenset()
        self._offers: dict[Want, Fit | Refusal] = {}

    def offer(self, want: Want) -> Fit | Refusal:
        if (found := self._offers.get(want)) is None:
            if len(self._offers) >= _MOST_WANTS:
                self._offers.clear()
            found = self._offers[want] = self.offer_from(self.free, want)
        return found

    def offer_from(self, free: Devices, want: Want) -> Fit | Refusal:
        if (view := self.view) is None:
            return UNKNOWN_NODE
        found = fit(view.hardware, free - view.network_unhealthy if want.needs_network else free, want)
        if isinstance(found, Refusal):
            if view.network_unhealthy and isinstance(fit(view.hardware, free, want), Fit):
                return Refusal("network faults on the chips that would fit")
            return found
        if any(not pod.was_admitted for pod in self.strangers.values()):
            return _UNSETTLED
        return view.status_refusal(want) or Fit((severity(view.status), *found.cost), found.devices)

    def freed_by(self, uids: Iterable[str]) -> Devices:
        """What the end of these pods would add to the free devices."""
        claimed = frozenset(device for uid in uids for device in self.claims.get(uid, ()))
        return claimed - self.view.unhealthy if self.view else frozenset()

    def fits_once_reported(self, want: Want) -> bool:
        """Whether it lacks only devices that no pod has, and that the node still reports as taken."""
        if self.view is None or isinstance(self.offer(want), Fit):
            return False
        unclaimed = self.view.hardware.devices.difference(self.view.unhealthy, *self.claims.values())
        return isinstance(self.offer_from(unclaimed, want), Fit)

    def recount(self) -> None:
        self._offers.clear()
        free = self.view.usable.difference(*self.claims.values()) if self.view else frozenset()
        # The node reports whole chips as taken by itself. Of slices we know only how many are.
        for pod in self.strangers.values():
            for resource in pod.npu_resources:
                slices = sorted(each for each in free if each.vnpu and each.resource == resource)
                free = free.difference(slices[: total_demand(pod, resource)])
        self.free = free


class Ledger:
    """`on_room` are told of each node that may take a pod which it would not before.

    `on_expiry` are told of each pod whose hold has run out.
    """

    def __init__(self) -> None:
        self._sites: dict[str, Site] = {}
        self._holds: dict[str, Hold] = {}
        self._bound: dict[str, str] = {}
        self.on_room: list[Callable[[str], None]] = []
        self.on_expiry: list[Callable[[Key], None]] = []

    @property
    def sites(self) -> Mapping[str, Site]:
        return self._sites

    @property
    def holds(self) -> Mapping[str, Hold]:
        return self._holds

    def site(self, node: str) -> Site:
        return self._sites.get(node) or Site()

    def node_of(self, uid: str) -> str | None:
        """Where the pod is, or is being bound to."""
        hold = self._holds.get(uid)
        return hold.node if hold and hold.is_committed else self._bound.get(uid)

    def set_node(self, name: str, view: NodeView | None) -> None:
        site = self._sites.setdefault(name, Site())
        before, site.view = site.view, view
        is_same = before and view and before.terms == view.terms
        self._settle(name, has_room=bool(view) and not is_same)

    def set_pod(self, before: Pod | None, after: Pod | None) -> None:
        uid = after.metadata.uid if after else None
        if before and before.metadata.uid != uid:
            self._drop(before.metadata.uid)
        if after and uid and after.has_ended:
            self._drop(uid)
        elif after and uid and (node := after.spec.node_name):
            hold = self._holds.pop(uid, None)
            if hold and hold.node != node:
                self._unclaim(uid, hold.node)
            site, devices = self._sites.setdefault(node, Site()), devices_of(after)
            # Until the node has counted the pod, an edit of its annotations must not free its chips.
            if uid in self._bound and not after.was_admitted:
                devices = site.claims.get(uid) or devices
            self._bound[uid] = node
            was_stranger = site.strangers.pop(uid, None) is not None
            if not devices and after.npu_resources:
                site.strangers[uid] = after
            if site.claims.get(uid) != devices or was_stranger:
                site.claims[uid] = devices
                self._settle(node, has_room=was_stranger)

    def hold(self, uid: str, hold: Hold) -> None:
        """In place of any earlier one. The devices must be free, or the pod's own."""
        site = self._sites[hold.node]
        own = site.claims.get(uid, frozenset())
        if uid in self._bound or not hold.devices <= site.free | own:
            raise ValueError(f"{hold.pod} cannot hold {sorted(hold.devices)} on {hold.node}")
        if (earlier := self._holds.get(uid)) and earlier.node != hold.node:
            self._unclaim(uid, earlier.node)
        self._holds[uid], site.claims[uid] = hold, hold.devices
        if hold.devices != own:
            self._settle(hold.node)

    def release(self, uids: Iterable[str]) -> None:
        for uid in list(uids):
            if hold := self._holds.pop(uid, None):
                self._unclaim(uid, hold.node)

    def expire(self, uid: str) -> None:
        pod = self._holds[uid].pod
        self.release([uid])
        for listener in self.on_expiry:
            listener(pod)

    def announce_room(self, nodes: Iterable[str]) -> None:
        for node in nodes:
            for listener in self.on_room:
                listener(node)

    def free_for(self, uid: str, node: str) -> Devices:
        """With what the pod itself holds there."""
        site = self.site(node)
        if uid not in self._holds or uid not in site.claims or site.view is None:
            return site.free
        others = (devices for holder, devices in site.claims.items() if holder != uid)
        return site.free | (site.claims[uid] & site.view.usable).difference(*others)

    def _drop(self, uid: str) -> None:
        self.release([uid])
        if node := self._bound.pop(uid, None):
            self._unclaim(uid, node)

    def _unclaim(self, uid: str, node: str) -> None:
        site = self._sites[node]
        site.claims.pop(uid, None)
        self._settle(node, has_room=site.strangers.pop(uid, None) is not None)

    def _settle(self, node: str, has_room: bool = False) -> None:
        site = self._sites[node]
        before = site.free
        site.recount()
        if not (site.view or site.claims):
            del self._sites[node]
        if has_room or not site.free <= before:
            self.announce_room([node])

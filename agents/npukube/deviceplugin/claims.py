"""Which pod is the kubelet admitting? Its calls do not say.

It admits one pod at a time, and lists that pod before it has booked its devices. So the pod is the listed
one whose next container still lacks devices. Before Kubernetes 1.34 the list also keeps pods that were
rejected or have ended, and only their status tells those apart.
"""

from collections.abc import Mapping, Set
from typing import NamedTuple

from npukube.domain.devices import resource_of
from npukube.kube.objects import Key, Pod
from npukube.kubelet.podresources import Containers, Listing
from npukube.workloads.demands import Demand, annotated_ids, demands


class Claim(NamedTuple):
    """One container's request."""

    pod: Pod
    resource: str
    demand: Demand

    @property
    def annotated(self) -> list[str]:
        return annotated_ids(self.pod, self.resource)

    def following(self) -> "Claim | None":
        ordered = demands(self.pod, self.resource)
        later = ordered[ordered.index(self.demand) + 1 :]
        return self._replace(demand=later[0]) if later else None


class History(NamedTuple):
    """What this process has answered, by pod UID."""

    served: Mapping[str, Set[tuple[str, str]]]  # Resource and container.
    refused: Set[str]


class Suspects(NamedTuple):
    waiting: list[Claim]
    # Pods that seem to be past admission, yet lack devices. The kubelet allocates again if it has lost its
    # books, or the cached pod is an earlier one of the same name.
    repeating: list[Claim]
    # Listed without devices, and not in our cache.
    unknown: set[Key]
    without_devices: set[Key]

    @property
    def doubts(self) -> set[Key]:
        """The pods to read afresh before the answer can be trusted."""
        if len(self.waiting) == 1 and not self.repeating:
            return self.unknown
        if self.waiting or self.repeating or self.unknown:
            return self.unknown | {claim.pod.key for claim in self.waiting + self.repeating}
        return self.without_devices

    @property
    def claims(self) -> list[Claim]:
        return self.waiting or ([] if self.unknown else self.repeating)


def find_suspects(
    listing: Listing, pods: Mapping[Key, Pod], history: History, resource: str, count: int
) -> Suspects:
    suspects = Suspects([], [], set(), set())
    for name, containers in listing.items():
        key = Key(*name)
        pod = pods.get(key)
        if not any(containers.values()):
            suspects.without_devices.add(key)
            if pod is None:
                suspects.unknown.add(key)
        if pod is None or pod.has_ended or not (unmet := _unmet(pod, resource, containers)):
            continue
        uid = pod.kubelet_uid
        served = history.served.get(uid, frozenset())
        unserved = [demand for demand in unmet if (resource, demand.container.name) not in served]
        if unserved and not pod.was_admitted and uid not in history.refused:
            if unserved[0].count_wanted == count:
                suspects.waiting.append(Claim(pod, resource, unserved[0]))
        elif unmet[0].count_wanted == count and any(demand.container.name in containers for demand in unmet):
            suspects.repeating.append(Claim(pod, resource, unmet[0]))
    return suspects


def _unmet(pod: Pod, resource: str, containers: Containers) -> list[Demand]:
    """The demands after the last one that the kubelet shows as met."""
    unmet: list[Demand] = []
    for demand in demands(pod, resource):
        listed = containers.get(demand.container.name, frozenset())
        is_met = resource in map(resource_of, listed)
        unmet = [] if is_met else [*unmet, demand]
    return unmet

"""Whether a chip or slice may be changed, or belongs to a pod."""

from collections.abc import Collection, Iterable

from npukube.deviceplugin.holdings import Evidence, find_holdings
from npukube.domain.devices import Part, parse_device
from npukube.domain.vnpus import InUseError
from npukube.workloads.demands import annotated_ids


def check_unused(
    parts: Collection[Part], evidence: Evidence, kubelet_answered: bool, knows_pods: bool
) -> None:
    """Stricter than the holdings: where it cannot tell whether a pod has a part, it refuses."""

    def among(devices: Iterable[str]) -> Part | None:
        named = (device.part for name in devices if (device := parse_device(name)))
        return next((part for part in named if part in parts), None)

    for holding in find_holdings(evidence):
        if part := among(holding.real):
            raise InUseError(f"{part} is allocated to pod {holding.key}")
        # Without that id in our list, the chip for which it stands could not be told to the kubelet.
        if part := among(holding.booked):
            raise InUseError(f"the kubelet has booked the id of {part} for pod {holding.key}")
    for pod in evidence.pods.values():
        chosen = (name for resource in pod.npu_resources for name in annotated_ids(pod, resource))
        if not pod.was_admitted and (part := among(chosen)):
            raise InUseError(f"{part} has been scheduled for pod {pod.key}")
    pods = {pod.kubelet_uid: pod for pod in evidence.pods.values()}
    for device, grant in evidence.grants.items():
        if not (part := among(grant.stood_for or [device])):
            continue
        owner = pods.get(grant.pod_uid or "")
        if owner and not owner.has_ended and owner.key not in evidence.listing:
            raise InUseError(f"{part} is allocated to pod {owner.key}")
        if not kubelet_answered or (grant.pod_uid and evidence.kubelet_may_be_starting and not knows_pods):
            name = owner.key if owner else grant.pod_uid or "of unknown name"
            raise InUseError(
                f"{part} was last allocated to pod {name}, and the kubelet cannot tell if it still is"
            )
        if grant.pod_uid is None and grant.at > evidence.listing_covers:
            raise InUseError(f"{part} was allocated to a pod a moment ago")

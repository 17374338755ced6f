"""Reads the Allocate answers of an earlier plugin."""

from npukube.deviceplugin.holdings import Grant
from npukube.domain.devices import RESOURCE_PREFIX, is_slice_resource
from npukube.domain.injection import VISIBLE_DEVICES
from npukube.kubelet.checkpoint import PastAnswer
from npukube.wire.devicelist import split_ids

# The kubelet stores the answer, so this tells a later process that the booked ids are the real ones.
GRANTED = "npukube.io/devices"
# In its place if they are not. A reader that does not know this key then takes the answer for the vendor's.
SWAPPED = "npukube.io/swapped-devices"


def inherited_grant(past: PastAnswer) -> Grant:
    annotations = past.answer.annotations
    if GRANTED in annotations or SWAPPED in annotations:
        stood_for = frozenset(split_ids(annotations.get(SWAPPED, "")))
        return Grant(past.pod_uid, past.container, stood_for or None, past.saved)
    return Grant(past.pod_uid, past.container, _given_by_vendor(past), past.saved, is_ours=False)


def _given_by_vendor(past: PastAnswer) -> frozenset[str]:
    """The vendor's plugin gives either the variable or device nodes. It never swaps slices."""
    if is_slice_resource(past.resource):
        return past.booked
    from_nodes = (node.host_path.removeprefix("/dev/davinci") for node in past.answer.devices)
    numbers = (*split_ids(past.answer.envs.get(VISIBLE_DEVICES, "")), *from_nodes)
    device_type = past.resource.removeprefix(RESOURCE_PREFIX)
    return frozenset(f"{device_type}-{number}" for number in numbers if number.isdecimal()) or past.booked

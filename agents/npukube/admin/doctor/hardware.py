"""Checks of what the Nodes say about their hardware."""

import re
from collections.abc import Iterator, Mapping

from npukube.admin.doctor.addresses import address_problems
from npukube.admin.doctor.cluster import Cluster
from npukube.admin.doctor.findings import Problem
from npukube.domain.families import ASCEND_310B, ASCEND_910A, ASCEND_A2, ASCEND_A3, Family
from npukube.fleet.nodes import devices_in, hardware_of
from npukube.wire.node import SERVER_TYPE_LABEL, family_of_node, read_base_infos

_ARCHITECTURES = {"huawei-arm": "arm64", "huawei-x86": "amd64"}
# The values of accelerator-type that name hardware, and the numbers of chips that go with each.
# A node that has lost a few is still what its label says.
_ACCELERATOR_TYPES = (
    (r"module", ASCEND_910A, range(1, 9)),
    (r"half", ASCEND_910A, range(1, 5)),
    (r"module-.+b-8", ASCEND_A2, range(1, 9)),
    (r"module-.+b-16", ASCEND_A2, range(9, 17)),
    (r"card-910b-.+", ASCEND_A2, range(1, 65)),
    (r"module-a3-8.*", ASCEND_A3, range(1, 9)),
    (r"module-a3-16.*", ASCEND_A3, range(1, 17)),
)


def addresses(cluster: Cluster) -> Iterator[Problem]:
    nodes = {}
    for node in cluster.all_npu_nodes:
        name, labels, annotations = node.metadata.name, node.metadata.labels, node.metadata.annotations
        family = family_of_node(labels, annotations)
        if family and family.has_roce_port and labels.get("accelerator-type") != "card-910b-infer":
            state = cluster.reported.get(name)
            # A chip that does not answer has no address to show, and a slice needs none.
            out = (
                devices_in(chip for lists in state.devices.values() for chip in lists.unhealthy)
                if state
                else ()
            )
            nodes[name] = {
                int(device.chip): info.ip
                for device, info in read_base_infos(annotations).items()
                if device.vnpu is None and (info.ip or device not in out)
            }
    # The only node of its kind runs no job on several nodes.
    problems = address_problems(nodes, cluster.npu_nodes)
    yield from (each for each in problems if len(nodes) > 1 or not each.is_warning)


def labels(cluster: Cluster) -> Iterator[Problem]:
    for name, node in cluster.npu_nodes.items():
        if hardware := hardware_of(node):
            found, count = node.metadata.labels, len({device.chip for device in hardware.devices})
            for key, truth in contradictions(found, hardware.family, count):
                yield Problem(
                    f"The label {key} contradicts the hardware",
                    f"correct it, or remove it with `kubectl label node NODE {key}-`",
                    name,
                    f"it says {found[key]}, and the node {truth}",
                )


def contradictions(found: Mapping[str, str], family: Family, count: int) -> Iterator[tuple[str, str]]:
    """Each wrong label, and the truth."""
    chips = f"has {count} {family.model} chips"
    accelerator = f"huawei-{family.device_type}"
    if family != ASCEND_310B and found.get("accelerator", accelerator) != accelerator:
        yield "accelerator", chips
    model = found.get(SERVER_TYPE_LABEL, "").partition("-")[0]
    if model.startswith("Ascend") and model != family.model:
        yield SERVER_TYPE_LABEL, chips
    for pattern, meant, counts in _ACCELERATOR_TYPES:
        if re.fullmatch(pattern, found.get("accelerator-type", "")) and (
            meant != family or count not in counts
        ):
            yield "accelerator-type", chips
    claimed, real = _ARCHITECTURES.get(found.get("host-arch", "")), found.get("kubernetes.io/arch")
    if claimed and real and claimed != real:
        yield "host-arch", f"is {real}"

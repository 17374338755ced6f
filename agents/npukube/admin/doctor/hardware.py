"""Checks of what the Nodes say about their hardware."""

from collections.abc import Iterator, Mapping

from npukube.admin.doctor.addresses import address_problems
from npukube.admin.doctor.cluster import Cluster
from npukube.admin.doctor.findings import Problem
from npukube.domain.chips import ChipSpec
from npukube.domain.families import ASCEND_310B, ASCEND_A2, Family
from npukube.fleet.nodes import devices_in, hardware_of
from npukube.wire.node import (
    ACCELERATOR_TYPE_LABEL,
    ARCH_LABEL,
    SERVER_TYPE_LABEL,
    family_of_node,
    read_base_infos,
    selector_labels,
)


def addresses(cluster: Cluster) -> Iterator[Problem]:
    nodes = {}
    for node in cluster.all_npu_nodes:
        name, labels, annotations = node.metadata.name, node.metadata.labels, node.metadata.annotations
        family = family_of_node(labels, annotations)
        if family and family.has_roce_port and labels.get(ACCELERATOR_TYPE_LABEL) != "card-910b-infer":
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
    # By the plugin's own rule, so that its event and this check agree.
    derived = selector_labels(ChipSpec(family, family.model, board_id=0), count, found)
    if kind := found.get(ACCELERATOR_TYPE_LABEL):
        if ACCELERATOR_TYPE_LABEL not in derived:
            is_wrong = kind.startswith(("module", "half"))  # Only 910 types come in those.
        else:
            possible = derived[ACCELERATOR_TYPE_LABEL].possible
            # An A2 card is known by its board, which the Node does not show.
            is_card = family == ASCEND_A2 and kind.startswith("card-")
            is_wrong = bool(possible) and kind not in possible and not is_card
        if is_wrong:
            yield ACCELERATOR_TYPE_LABEL, chips
    if (arch := derived.get(ARCH_LABEL)) and found.get(ARCH_LABEL, arch.value) != arch.value:
        yield ARCH_LABEL, f"is {found['kubernetes.io/arch']}"

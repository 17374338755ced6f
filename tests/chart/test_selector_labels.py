"""What the hardware says about the labels that the vendor's jobs select on."""

import pytest

from npukube.domain.chips import ChipSpec, SuperPod
from npukube.domain.families import ASCEND_310P, ASCEND_910A, ASCEND_A2, ASCEND_A3
from npukube.wire.node import selector_labels

A, A2, A2_CARD = (
    ChipSpec(ASCEND_910A, "910A", 0x21),
    ChipSpec(ASCEND_A2, "910B3", 0x32),
    ChipSpec(ASCEND_A2, "910B4", 0x28),
)
A3 = ChipSpec(ASCEND_A3, "Ascend910", 0xB0, super_pod=SuperPod(0, -1, -1))
IN_SUPER_POD = A3._replace(super_pod=SuperPod(0, 3, 0))


@pytest.mark.parametrize(
    ("spec", "chips", "derived", "accepted", "contradicted"),
    [
        (A, 8, "module", "card", "half"),
        (A, 4, "half", "card", "module-910b-8"),
        (A2, 8, "module-910b-8", "module-910b-8", "module-910b-16"),
        (A2, 16, "module-910b-16", "module-910b-16", "module-910b-8"),
        (A2, 7, None, "module-910b-8", "module"),
        (A2_CARD, 8, "card-910b-infer", "card-910b-2", "module-910b-8"),
        (A3, 16, "module-a3-16", "module-a3-16-super-pod", "module-910b-16"),
        (IN_SUPER_POD, 16, "module-a3-16-super-pod", "module-a3-16", "module-a3-8-super-pod"),
        (IN_SUPER_POD, 8, "module-a3-8-super-pod", "module-a3-8-super-pod", "module-a3-16"),
    ],
)
def test_accelerator_type(spec, chips, derived, accepted, contradicted):
    found = selector_labels(spec, chips, {})["accelerator-type"]
    assert (found.value, accepted in found.possible, contradicted in found.possible) == (derived, True, False)


def test_an_inference_node_gets_only_its_architecture_and_only_a_known_one():
    spec = ChipSpec(ASCEND_310P, "310P3", 0x64)
    assert selector_labels(spec, 4, {"kubernetes.io/arch": "arm64"}) == {
        "host-arch": ("huawei-arm", ("huawei-arm",))
    }
    assert selector_labels(spec, 4, {"kubernetes.io/arch": "riscv64"}) == {}

"""What a chip is, and where it sits."""

from fakedev.calls.answers import Out, put_text, require, supported
from fakedev.state import Chip, NodeState
from npukube.domain.families import ASCEND_310, ASCEND_A3
from npukube.driver import abi
from npukube.driver.abi import Code

_HUAWEI_PCI_VENDOR = 0x19E5
_MIN_TEXT_BYTES = 32
_SELF, _SYS, _PHB, _HCCS, _SIO, _HCCS_SW = 0, 1, 2, 3, 6, 7


def get_device_chip_info(node: NodeState, chip: Chip, out: Out) -> None:
    profile = node.profile_of(chip)
    info = out.contents
    info.chip_type, info.chip_name, info.chip_ver = b"Ascend", profile.chip_name.encode(), b"V1"
    if profile.chip_info_cores is not None:
        info.aicore_cnt = profile.chip_info_cores
    elif profile.family is not ASCEND_310:
        info.aicore_cnt = profile.ai_cores


def get_device_chip_info_v2(node: NodeState, chip: Chip, out: Out) -> None:
    get_device_chip_info(node, chip, out)
    out.contents.npu_name = node.profile_of(chip).npu_name.encode()


def get_device_board_info(node: NodeState, chip: Chip, out: Out) -> None:
    out[0] = abi.BoardInfo(board_id=node.profile_of(chip).board_id, slot_id=_slot(node, chip))


def get_device_board_id(node: NodeState, chip: Chip, out: Out) -> None:
    out[0] = node.profile_of(chip).board_id


def get_mainboard_id(node: NodeState, chip: Chip, out: Out) -> None:
    out[0] = supported(node.profile_of(chip).mainboard_id)


def get_product_type(node: NodeState, chip: Chip, out: Out, capacity: int) -> None:
    require(capacity >= _MIN_TEXT_BYTES, Code.BAD_PARAMETER)
    put_text(out, capacity, supported(node.profile_of(chip).product))


def get_device_die_v2(node: NodeState, chip: Chip, kind: int, out: Out) -> None:
    out[0] = abi.DieId((0xFA4E0000, node.profile_of(chip).board_id, node.node_index, chip.ids.physical, kind))


def get_device_pcie_info_v2(node: NodeState, chip: Chip, out: Out) -> None:
    device_id = supported(node.profile_of(chip).pci_device)
    # The two chips of a Duo show one bus id.
    is_duo = node.profile_of(chip).product == "Atlas 300I Duo"
    out[0] = abi.PcieInfoAll(
        venderid=_HUAWEI_PCI_VENDOR,
        subvenderid=_HUAWEI_PCI_VENDOR,
        deviceid=device_id,
        bdf_busid=0xC1 + (_slot(node, chip) if is_duo else chip.ids.physical),
    )


def get_affinity_cpu_info_by_device_id(node: NodeState, chip: Chip, out: Out, length: Out) -> None:
    # Not every caller presets the length.
    put_text(out, max(length[0], _MIN_TEXT_BYTES), chip.affinity_cpus)
    length[0] = len(chip.affinity_cpus)


def get_topo_info_by_device_id(node: NodeState, chip: Chip, card: int, device: int, out: Out) -> None:
    others = [other for other in node.chips if other.ids.address == (card, device)]
    require(others, Code.BAD_PARAMETER)
    out[0] = _link(node, chip, others[0])


def _link(node: NodeState, chip: Chip, other: Chip) -> int:
    if chip.ids == other.ids:
        return _SELF
    if node.profile_of(chip).family is ASCEND_A3:
        return _SIO if chip.ids.address.card == other.ids.address.card else _HCCS_SW
    group = node.profile_of(chip).hccs_group
    if chip.ids.physical // group == other.ids.physical // group:
        return _HCCS
    return _PHB if chip.affinity_cpus == other.affinity_cpus else _SYS


def _slot(node: NodeState, chip: Chip) -> int:
    return node.profile_of(chip).cards.index(chip.ids.address.card)

"""Memory and sensors. The figures are invented, for an idle chip, and differ by chip so that mix-ups show."""

from fakedev.calls.answers import Out, require, supported
from fakedev.session import Session
from fakedev.state import Chip, NodeState
from npukube.domain.families import ASCEND_310P, ASCEND_910A
from npukube.driver import abi
from npukube.driver.abi import Code

_DDR_BESIDE_HBM_MB = 15039
_DDR_MHZ, _HBM_MHZ = 2933, 1600
# By kind: DDR, control CPU, HBM, AI core now, AI core at most.
_MEGAHERTZ = {1: _DDR_MHZ, 2: 1900, 6: _HBM_MHZ, 7: 800, 9: 1800}
_UTILIZATION_KINDS = frozenset({1, 2, 3, 4, 5, 6, 10, 12, 13, 14})
_HUGE_PAGE_KB = 2048


def get_device_hbm_info(node: NodeState, chip: Chip, out: Out) -> None:
    require(node.profile_of(chip).family.has_hbm, Code.NOT_SUPPORTED)
    out[0] = abi.HbmInfo(
        memory_size=node.profile_of(chip).memory_mb,
        memory_usage=_used_mb(chip),
        freq=_HBM_MHZ,
        temp=_celsius(chip),
    )


def get_device_memory_info_v2(node: NodeState, chip: Chip, out: Out) -> None:
    size = _ddr_mb(node, chip)
    out[0] = abi.MemoryInfoV2(size, _DDR_MHZ, utiliza=100 * _ddr_used_mb(node, chip) // max(size, 1))


def get_device_memory_info_v3(node: NodeState, chip: Chip, out: Out) -> None:
    size, used = _ddr_mb(node, chip), _ddr_used_mb(node, chip)
    out[0] = abi.MemoryInfoV3(
        memory_size=size,
        memory_available=size - used,
        utiliza=100 * used // max(size, 1),
        freq=_DDR_MHZ,
        hugepagesize=_HUGE_PAGE_KB,
    )


def get_device_ecc_info(node: NodeState, chip: Chip, kind: int, out: Out) -> None:
    out[0] = abi.EccInfo(enable_flag=1)


def get_device_temperature(node: NodeState, chip: Chip, out: Out) -> None:
    out[0] = _celsius(chip)


def get_device_voltage(node: NodeState, chip: Chip, centivolts: Out) -> None:
    centivolts[0] = 80


def get_device_power_info(node: NodeState, chip: Chip, deciwatts: Out) -> None:
    require(node.profile_of(chip).family is not ASCEND_310P, Code.NOT_SUPPORTED)
    deciwatts[0] = (900 if node.profile_of(chip).family.has_hbm else 80) + 5 * chip.ids.physical


def mcu_get_power_info(session: Session, node: NodeState, card: int, deciwatts: Out) -> None:
    first_chip = session.at(card, 0)
    require(node.profile.has_mcu and not node.profile.family.has_hbm, Code.NOT_SUPPORTED)
    deciwatts[0] = 200 * node.profile.chips_per_card + 5 * first_chip.physical


def get_device_frequency(node: NodeState, chip: Chip, kind: int, out: Out) -> None:
    out[0] = supported(_MEGAHERTZ.get(kind))


def get_device_utilization_rate(node: NodeState, chip: Chip, kind: int, percent: Out) -> None:
    require(kind in _UTILIZATION_KINDS, Code.NOT_SUPPORTED)
    percent[0] = 0


def get_device_multi_utilization_rate(node: NodeState, chip: Chip, out: Out) -> None:
    out[0] = abi.MultiUtilizationInfo()


def get_device_resource_info(node: NodeState, chip: Chip, processes: Out, count: Out) -> None:
    count[0] = len(chip.processes)
    for index, process in enumerate(chip.processes):
        processes[index] = abi.ProcMemInfo(process.pid, process.memory_mb * 2**20)


def _used_mb(chip: Chip) -> int:
    return sum(process.memory_mb for process in chip.processes)


def _ddr_used_mb(node: NodeState, chip: Chip) -> int:
    return 0 if node.profile_of(chip).family.has_hbm else _used_mb(chip)


def _celsius(chip: Chip) -> int:
    return 38 + chip.ids.physical


def _ddr_mb(node: NodeState, chip: Chip) -> int:
    profile = node.profile_of(chip)
    if profile.family is ASCEND_910A:
        return _DDR_BESIDE_HBM_MB
    require(not profile.family.has_hbm, Code.NOT_SUPPORTED)
    return profile.memory_mb

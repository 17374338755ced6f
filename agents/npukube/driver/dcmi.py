"""The binding to libdcmi.so, one method to a C call. Any call may block for ever: callers set deadlines."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_int, c_uint8, c_uint32
from ipaddress import IPv4Address, IPv6Address
from typing import Any, TypeVar

from npukube.domain.ids import Address, CardId, DeviceId, LogicId, PhysicalId, VnpuId
from npukube.domain.readings import Assertion, FaultEvent, Severity
from npukube.domain.vnpus import VNPU_IDS
from npukube.driver import abi

_MAX_CARDS = 64
_MAX_FAULT_CODES = 128
_TEXT_BYTES = 64
_ABSOLUTE_ZERO = -273
# The call takes no capacity, and the driver writes up to 64.
_PROCESS_SLOTS = 1024
# The call takes no capacity, so leave room for a host that lists its CPUs one by one.
_CPU_LIST_BYTES = 4096

_T = TypeVar("_T")
_Struct = TypeVar("_Struct", bound=ctypes.Structure)


class DcmiError(Exception):
    def __init__(self, call: str, code: int) -> None:
        super().__init__(call, code)
        self.call = call
        self.code = code

    def __str__(self) -> str:
        meanings = {code.value: code.name.lower().replace("_", " ") for code in abi.Code}
        return f"{self.call} failed with {self.code} ({meanings.get(self.code, 'unknown code')})"


def optional(read: Callable[..., _T], *arguments: object) -> _T | None:
    """None where the driver refuses."""
    try:
        return read(*arguments)
    except DcmiError:
        return None


def text(raw: bytes) -> str:
    return raw.decode(errors="replace").strip()


def _checked(call: str, vnpu: VnpuId) -> VnpuId:
    """The driver reads 65535 as every vNPU of the chip, and ctypes would wrap larger numbers onto it."""
    if vnpu not in VNPU_IDS:
        raise DcmiError(call, abi.Code.BAD_PARAMETER.value)
    return vnpu


def _severity(value: int) -> Severity:
    """A level beyond the known scale is taken for the worst."""
    return Severity(min(value, Severity.CRITICAL))


def _fault_event(fault: abi.DmsFaultEvent) -> FaultEvent:
    # An unknown kind of event is evidence of a fault, not of a recovery.
    known = fault.assertion <= Assertion.ONE_OFF.value
    assertion = Assertion(fault.assertion) if known else Assertion.RAISED
    return FaultEvent(LogicId(fault.deviceid), fault.event_id, _severity(fault.severity), assertion)


class Dcmi:
    def __init__(self, resolve: Callable[[str], int | None]) -> None:
        """`resolve` gives a symbol's address, and is kept because it owns the code behind it."""
        self._resolve = resolve
        self._functions: dict[str, Callable[..., int]] = {}

    def limited_to(self, is_allowed: Callable[[str], bool]) -> "Dcmi":
        """The same library, as if it had no other symbols."""
        return Dcmi(lambda name: self._resolve(name) if is_allowed(name) else None)

    def init(self) -> None:
        """Builds the driver's card list. Call it again to find cards that came late."""
        self._call("dcmi_init")

    def dcmi_version(self) -> str:
        return self._text("dcmi_get_dcmi_version")

    def driver_version(self) -> str:
        return self._text("dcmi_get_driver_version")

    def subscribe(self, callback: Callable[[FaultEvent], None]) -> None:
        """Reports every chip's faults on a thread of the driver's. Allowed once, and lasts until exit."""

        def deliver(event: Any) -> None:
            try:
                callback(_fault_event(event.contents.event_t))
            except Exception:
                import traceback

                traceback.print_exc()

        entry = abi.EventCallback(deliver)
        self._call("dcmi_subscribe_fault_event", abi.EVERY_CHIP, abi.EVERY_CHIP, abi.EventFilter(), entry)
        abi.keep_until_exit(entry)

    def cards(self) -> list[CardId]:
        count, cards = c_int(), (c_int * _MAX_CARDS)()
        self._call("dcmi_get_card_list", byref(count), cards, _MAX_CARDS)
        return [CardId(card) for card in cards[: max(count.value, 0)] if card >= 0]

    def chip_count(self, card: CardId) -> int:
        return self._number("dcmi_get_device_num_in_card", c_int(), card)

    def mcu(self, card: CardId) -> Address | None:
        """The card's management controller, which takes the device id after its chips."""
        chips, mcu, cpu = c_int(), c_int(), c_int()
        self._call("dcmi_get_device_id_in_card", card, byref(chips), byref(mcu), byref(cpu))
        return Address(card, DeviceId(mcu.value)) if mcu.value >= 0 else None

    def logic_id(self, address: Address) -> LogicId:
        logic = c_int()
        self._call("dcmi_get_device_logic_id", byref(logic), *address)
        return LogicId(logic.value)

    def physical_id(self, logic: LogicId) -> PhysicalId:
        return PhysicalId(self._number("dcmi_get_device_phyid_from_logicid", c_uint32(), logic))

    def health(self, address: Address) -> Severity:
        health = self._number("dcmi_get_device_health", c_uint32(), *address)
        if health == abi.ABSENT:
            raise DcmiError("dcmi_get_device_health", abi.Code.DEVICE_DOES_NOT_EXIST.value)
        return _severity(health)

    def fault_codes(self, address: Address) -> frozenset[int]:
        count, codes = c_int(), (c_uint32 * _MAX_FAULT_CODES)()
        self._call("dcmi_get_device_errorcode_v2", *address, byref(count), codes, _MAX_FAULT_CODES)
        # Every filled slot counts, wherever it is, as it does for the vendor's plugin.
        return frozenset(codes[:]) - {0}

    def chip_info(self, address: Address) -> abi.ChipInfo:
        return self._struct("dcmi_get_device_chip_info", address, abi.ChipInfo())

    def chip_info_v2(self, address: Address) -> abi.ChipInfoV2:
        return self._struct("dcmi_get_device_chip_info_v2", address, abi.ChipInfoV2())

    def board_info(self, address: Address) -> abi.BoardInfo:
        return self._struct("dcmi_get_device_board_info", address, abi.BoardInfo())

    def hbm_info(self, address: Address) -> abi.HbmInfo:
        return self._struct("dcmi_get_device_hbm_info", address, abi.HbmInfo())

    def ddr_info(self, address: Address) -> abi.MemoryInfoV3:
        return self._struct("dcmi_get_device_memory_info_v3", address, abi.MemoryInfoV3())

    def pcie_info(self, address: Address) -> abi.PcieInfoAll:
        return self._struct("dcmi_get_device_pcie_info_v2", address, abi.PcieInfoAll())

    def total_resource(self, address: Address) -> abi.SocTotalResource:
        return self._device_info(abi.TOTAL_RESOURCE, address, abi.SocTotalResource())

    def free_resource(self, address: Address) -> abi.SocFreeResource:
        return self._device_info(abi.FREE_RESOURCE, address, abi.SocFreeResource())

    def vnpu_info(self, address: Address, vnpu: VnpuId) -> abi.VdevQueryInfo:
        info: abi.VdevQueryInfo = self._device_info(
            abi.VNPU_RESOURCE, address, abi.VdevQuery(vdev_id=vnpu)
        ).query_info
        return info

    def create_vnpu(
        self, address: Address, template: str, vnpu: VnpuId | None = None, group: int | None = None
    ) -> VnpuId:
        """The driver chooses what is None."""
        request, created = abi.CreateVdevRequest(), abi.CreateVdevResult()
        request.vdev_id = abi.ABSENT if vnpu is None else _checked("dcmi_create_vdevice", vnpu)
        request.vfg_id = abi.ABSENT if group is None else group
        request.template_name = template.encode()
        self._call("dcmi_create_vdevice", *address, byref(request), byref(created))
        return VnpuId(created.vdev_id)

    def destroy_vnpu(self, address: Address, vnpu: VnpuId) -> None:
        self._call("dcmi_set_destroy_vdevice", *address, _checked("dcmi_set_destroy_vdevice", vnpu))

    def vnpu_mode(self) -> int:
        return self._number("dcmi_get_vdevice_mode", c_int())

    def set_vnpu_mode(self, mode: int) -> None:
        self._call("dcmi_set_vdevice_mode", mode)

    def recovers_vnpus(self) -> bool:
        return bool(self._number("dcmi_get_vnpu_config_recover_mode", c_uint32()))

    def set_vnpu_recovery(self, enabled: bool) -> None:
        self._call("dcmi_set_vnpu_config_recover_mode", int(enabled))

    def is_in_smp_mode(self, card: CardId) -> bool:
        return bool(self._number("dcmi_get_npu_work_mode", c_uint8(), card))

    def mainboard_id(self, address: Address) -> int:
        return self._number("dcmi_get_mainboard_id", c_uint32(), *address)

    def die_id(self, address: Address, kind: int) -> list[int]:
        die = abi.DieId()
        self._call("dcmi_get_device_die_v2", *address, kind, byref(die))
        return list(die.soc_die)

    def link_kind(self, address: Address, other: Address) -> int:
        return self._number("dcmi_get_topo_info_by_device_id", c_int(), *address, *other)

    def utilization(self, address: Address, kind: int) -> int:
        return self._number("dcmi_get_device_utilization_rate", c_uint32(), *address, kind)

    def network_health(self, address: Address) -> int:
        return self._number("dcmi_get_device_network_health", c_int(), *address)

    def celsius(self, address: Address) -> int:
        return self._measured("dcmi_get_device_temperature", _ABSOLUTE_ZERO, *address)

    def watts(self, address: Address) -> float:
        return self._measured("dcmi_get_device_power_info", 0, *address) / 10

    def card_watts(self, card: CardId) -> float:
        return self._measured("dcmi_mcu_get_power_info", 0, card) / 10

    def processes(self, address: Address) -> list[abi.ProcMemInfo]:
        processes = (abi.ProcMemInfo * _PROCESS_SLOTS)()
        count = self._number("dcmi_get_device_resource_info", c_int(), *address, processes)
        return list(processes[: max(count, 0)])

    def super_pod_info(self, address: Address) -> abi.SpodInfo:
        return self._device_info(abi.SUPER_POD, address, abi.SpodInfo())

    def product_type(self, address: Address) -> str:
        return self._text("dcmi_get_product_type", *address)

    def affinity_cpus(self, address: Address) -> str:
        cpus, length = ctypes.create_string_buffer(_CPU_LIST_BYTES), c_int(_CPU_LIST_BYTES)
        self._call("dcmi_get_affinity_cpu_info_by_device_id", *address, cpus, byref(length))
        return text(cpus.value)

    def roce_ip(self, address: Address, ip_type: int) -> IPv4Address | IPv6Address:
        ip, mask = abi.IpAddr(ip_type=ip_type), abi.IpAddr(ip_type=ip_type)
        self._call("dcmi_get_device_ip", *address, abi.ROCE_PORT, 0, byref(ip), byref(mask))
        packed = bytes(ip.u_addr)
        return IPv6Address(packed) if ip.ip_type == abi.IPV6 else IPv4Address(packed[:4])

    def _number(self, name: str, out: c_int | c_uint32 | c_uint8, *arguments: object) -> int:
        """For a call whose last argument receives the answer."""
        self._call(name, *arguments, byref(out))
        return out.value

    def _measured(self, name: str, lowest: int, *arguments: object) -> int:
        """A call can succeed with an impossible value, which the vendor's binding takes for a failure too."""
        if (value := self._number(name, c_int(), *arguments)) < lowest:
            raise DcmiError(name, abi.Code.INTERNAL_ERROR.value)
        return value

    def _struct(self, name: str, address: Address, out: _Struct) -> _Struct:
        self._call(name, *address, byref(out))
        return out

    def _device_info(self, command: tuple[int, int], address: Address, out: _Struct) -> _Struct:
        size = c_uint32(ctypes.sizeof(out))
        self._call("dcmi_get_device_info", *address, *command, byref(out), byref(size))
        return out

    def _text(self, name: str, *arguments: int) -> str:
        buffer = ctypes.create_string_buffer(_TEXT_BYTES)
        self._call(name, *arguments, buffer, _TEXT_BYTES)
        return text(buffer.value)

    def _call(self, name: str, *arguments: object) -> None:
        function = self._functions.get(name) or self._bind(name)
        if code := function(*arguments):
            raise DcmiError(name, code)

    def _bind(self, name: str) -> Callable[..., int]:
        address = self._resolve(name)
        if not address:
            raise DcmiError(name, abi.Code.SYMBOL_MISSING_FROM_THE_LIBRARY.value)
        self._functions[name] = abi.prototype(name)(address)
        return self._functions[name]

"""The C interface of libdcmi.so (v1): the one table that the binding and the fake both read."""

import ctypes
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char,
    c_float,
    c_int,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from enum import IntEnum
from typing import Any

LIBRARY_NAME = "libdcmi.so"
# As a card and a device id in a subscription.
EVERY_CHIP = -1
# In an unsigned field: there is no such thing, or it is not reported.
ABSENT = 0xFFFFFFFF
ROCE_PORT = 1
IPV4, IPV6 = 0, 1
NDIE, VDIE = 0, 1


class Code(IntEnum):
    """Return codes. The name is the meaning that error messages give."""

    OK = 0
    BAD_PARAMETER = -8001
    NOT_PERMITTED = -8002
    MEMORY_FAILURE = -8003
    STRING_FAILURE = -8004
    INTERNAL_ERROR = -8005
    TIMED_OUT = -8006
    INVALID_DEVICE_ID = -8007
    DEVICE_DOES_NOT_EXIST = -8008
    IOCTL_FAILED = -8009
    SEND_FAILED = -8010
    RECEIVE_FAILED = -8011
    NOT_READY = -8012
    NOT_SUPPORTED_IN_A_CONTAINER = -8013
    FILE_OPERATION_FAILED = -8014
    RESET_FAILED = -8015
    RESET_ABORTED = -8016
    UPGRADE_RUNNING = -8017
    RESOURCE_OCCUPIED = -8020
    WRONG_PARTITION = -8022
    NO_SUCH_CONFIGURATION = -8023
    NOT_SUPPORTED = -8255
    # No driver returns this one. The vendor's own binding gives it the same number.
    SYMBOL_MISSING_FROM_THE_LIBRARY = -99998


# The main and sub commands of dcmi_get_device_info.
VNPU_RESOURCE = (52, 0)
TOTAL_RESOURCE = (52, 1)
FREE_RESOURCE = (52, 2)
VNPU_ACTIVITY = (52, 5)
SUPER_POD = (12, 1)

# Bits of EventFilter.filter_flag.
FILTER_BY_CODE, FILTER_BY_SEVERITY, FILTER_BY_NODE_TYPE = 1, 2, 4


def _fields(*runs: tuple[Any, str]) -> list[tuple[str, Any]]:
    """Expands runs of (type, "name name ...") into a ctypes field list."""
    return [(name, ctype) for ctype, names in runs for name in names.split()]


class ChipInfo(Structure):
    _fields_ = _fields((c_char * 32, "chip_type chip_name chip_ver"), (c_uint32, "aicore_cnt"))


class ChipInfoV2(ChipInfo):
    _fields_ = _fields((c_char * 32, "npu_name"))


class BoardInfo(Structure):
    _fields_ = _fields((c_uint32, "board_id pcb_id bom_id slot_id"))


class PcieInfoAll(Structure):
    _fields_ = _fields(
        (c_uint32, "venderid subvenderid deviceid subdeviceid"),
        (c_int, "domain"),
        (c_uint32, "bdf_busid bdf_deviceid bdf_funcid"),
        (c_uint8 * 32, "reserve"),
    )


class DieId(Structure):
    _fields_ = _fields((c_uint32 * 5, "soc_die"))


class HbmInfo(Structure):
    _fields_ = _fields(
        (c_uint64, "memory_size"),
        (c_uint32, "freq"),
        (c_uint64, "memory_usage"),
        (c_int, "temp"),
        (c_uint32, "bandwith_util_rate"),
    )


class MemoryInfoV2(Structure):
    _fields_ = _fields((c_uint64, "memory_size"), (c_uint32, "freq utiliza"))


class MemoryInfoV3(Structure):
    _fields_ = _fields(
        (c_uint64, "memory_size memory_available"),
        (c_uint32, "freq"),
        (c_uint64, "hugepagesize hugepages_total hugepages_free"),
        (c_uint32, "utiliza"),
        (c_uint8 * 60, "reserve"),
    )


class IpAddr(Structure):
    _fields_ = _fields((c_uint8 * 16, "u_addr"), (c_uint32, "ip_type"))


class ProcMemInfo(Structure):
    _fields_ = _fields((c_int, "proc_id"), (c_uint64, "proc_mem_usage"))


class MultiUtilizationInfo(Structure):
    _fields_ = _fields((c_uint32, "aic_util aiv_util aicore_util npu_util"), (c_uint32 * 8, "reserved"))


class SpodInfo(Structure):
    _fields_ = _fields(
        (c_uint32, "sdid super_pod_size super_pod_id server_index chassis_id super_pod_type"),
        (c_uint32 * 6, "reserve"),
    )


class EccInfo(Structure):
    """The driver's 28 bytes. Some headers add two more words, so a caller must allocate 36."""

    _fields_ = _fields(
        (c_int, "enable_flag"),
        (c_uint32, "single_bit_error_cnt double_bit_error_cnt"),
        (c_uint32, "total_single_bit_error_cnt total_double_bit_error_cnt"),
        (c_uint32, "single_bit_isolated_pages_cnt double_bit_isolated_pages_cnt"),
    )


class EventFilter(Structure):
    _fields_ = _fields(
        (c_uint64, "filter_flag"),
        (c_uint32, "event_id"),
        (c_uint8, "severity node_type"),
        (c_uint8 * 32, "resv"),
    )


class DmsFaultEvent(Structure):
    _fields_ = _fields(
        (c_uint32, "event_id"),
        (c_uint16, "deviceid"),
        (c_uint8, "node_type node_id sub_node_type sub_node_id severity assertion"),
        (c_int, "event_serial_num notify_serial_num"),
        (c_uint64, "alarm_raised_time"),
        (c_char * 256, "event_name"),
        (c_char * 32, "additional_info"),
        (c_uint8, "os_id resv_1"),
        (c_uint16, "node_type_ex sub_node_type_ex"),
        (c_uint8 * 2, "resv_2"),
        (c_uint8 * 24, "resv"),
    )


class Event(Structure):
    _fields_ = _fields((c_uint32, "type"), (DmsFaultEvent, "event_t"))


class CreateVdevRequest(Structure):
    _fields_ = _fields(
        (c_uint32, "vdev_id vfg_id"), (c_char * 32, "template_name"), (c_uint8 * 64, "reserved")
    )


class CreateVdevResult(Structure):
    _fields_ = _fields(
        (c_uint32, "vdev_id pcie_bus pcie_device pcie_func vfg_id"), (c_uint8 * 32, "reserved")
    )


class BaseResource(Structure):
    _fields_ = _fields(
        (c_uint64, "token token_max task_timeout"),
        (c_uint32, "vfg_id"),
        (c_uint8, "vip_mode"),
        (c_uint8 * 31, "reserved"),
    )


class ComputingResource(Structure):
    _fields_ = _fields(
        (c_float, "aic aiv"),
        (c_uint16, "dsa rtsq acsq cdqm c_core ffts sdma pcie_dma"),
        (c_uint64, "memory_size"),
        (c_uint32, "event_id notify_id stream_id model_id"),
        (c_uint16, "topic_schedule_aicpu host_ctrl_cpu host_aicpu device_aicpu topic_ctrl_cpu_slot"),
        (c_uint32, "vdev_aicore_utilization"),
        (c_uint64, "vdev_memory_total vdev_memory_free"),
        (c_uint8 * 12, "reserved"),
    )


class MediaResource(Structure):
    _fields_ = _fields((c_float, "jpegd jpege vpc vdec pngd venc"), (c_uint8 * 32, "reserved"))


_RESOURCES = ((BaseResource, "base"), (ComputingResource, "computing"), (MediaResource, "media"))


class VdevQueryInfo(Structure):
    _fields_ = _fields(
        (c_char * 16, "name"),
        (c_uint32, "status is_container_used vfid vfg_id"),
        (c_uint64, "container_id"),
        *_RESOURCES,
    )


class VdevQuery(Structure):
    _fields_ = _fields((c_uint32, "vdev_id"), (VdevQueryInfo, "query_info"))


class SocTotalResource(Structure):
    _fields_ = _fields(
        (c_uint32, "vdev_num"), (c_uint32 * 32, "vdev_id"), (c_uint32, "vfg_num vfg_bitmap"), *_RESOURCES
    )


class SocFreeResource(Structure):
    _fields_ = _fields((c_uint32, "vfg_num vfg_bitmap"), *_RESOURCES)


EventCallback = CFUNCTYPE(None, POINTER(Event))

_CHIP = (c_int, c_int)  # Card id, device id.
_ENUM = c_int
_INT_OUT, _U32_OUT, _TEXT_OUT = POINTER(c_int), POINTER(c_uint32), POINTER(c_char)

# The argument types of every function. All of them return a Code.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "dcmi_init": (),
    "dcmi_get_dcmi_version": (_TEXT_OUT, c_int),
    "dcmi_get_driver_version": (_TEXT_OUT, c_uint32),
    "dcmi_get_card_list": (_INT_OUT, _INT_OUT, c_int),
    "dcmi_get_card_num_list": (_INT_OUT, _INT_OUT, c_int),
    "dcmi_get_device_num_in_card": (c_int, _INT_OUT),
    "dcmi_get_device_id_in_card": (c_int, _INT_OUT, _INT_OUT, _INT_OUT),
    # These two have their outputs first.
    "dcmi_get_device_logic_id": (_INT_OUT, *_CHIP),
    "dcmi_get_card_id_device_id_from_logicid": (_INT_OUT, _INT_OUT, c_uint32),
    "dcmi_get_device_phyid_from_logicid": (c_uint32, _U32_OUT),
    "dcmi_get_device_logicid_from_phyid": (c_uint32, _U32_OUT),
    "dcmi_get_device_type": (*_CHIP, _INT_OUT),
    "dcmi_get_device_chip_info": (*_CHIP, POINTER(ChipInfo)),
    "dcmi_get_device_chip_info_v2": (*_CHIP, POINTER(ChipInfoV2)),
    "dcmi_get_device_board_info": (*_CHIP, POINTER(BoardInfo)),
    "dcmi_get_device_board_id": (*_CHIP, _U32_OUT),
    "dcmi_get_mainboard_id": (*_CHIP, _U32_OUT),
    "dcmi_get_product_type": (*_CHIP, _TEXT_OUT, c_int),
    "dcmi_get_npu_work_mode": (c_int, POINTER(c_uint8)),
    "dcmi_get_device_ip": (*_CHIP, _ENUM, c_int, POINTER(IpAddr), POINTER(IpAddr)),
    "dcmi_get_device_gateway": (*_CHIP, _ENUM, c_int, POINTER(IpAddr)),
    "dcmi_get_device_info": (*_CHIP, _ENUM, c_uint32, c_void_p, _U32_OUT),
    "dcmi_get_device_health": (*_CHIP, _U32_OUT),
    "dcmi_get_device_errorcode_v2": (*_CHIP, _INT_OUT, _U32_OUT, c_uint32),
    "dcmi_subscribe_fault_event": (*_CHIP, EventFilter, EventCallback),
    "dcmi_get_device_network_health": (*_CHIP, _INT_OUT),
    "dcmi_create_vdevice": (*_CHIP, POINTER(CreateVdevRequest), POINTER(CreateVdevResult)),
    "dcmi_set_destroy_vdevice": (*_CHIP, c_uint32),
    "dcmi_set_vdevice_mode": (c_int,),
    "dcmi_get_vdevice_mode": (_INT_OUT,),
    "dcmi_set_vnpu_config_recover_mode": (c_uint32,),
    "dcmi_get_vnpu_config_recover_mode": (_U32_OUT,),
    "dcmi_set_device_reset": (*_CHIP, _ENUM),
    "dcmi_get_device_boot_status": (*_CHIP, _INT_OUT),
    "dcmi_get_device_outband_channel_state": (*_CHIP, _INT_OUT),
    "dcmi_pre_reset_soc": _CHIP,
    "dcmi_rescan_soc": _CHIP,
    "dcmi_get_netdev_brother_device": (*_CHIP, _INT_OUT),
    # No capacity is passed, and the driver writes up to 64 entries.
    "dcmi_get_device_resource_info": (*_CHIP, POINTER(ProcMemInfo), _INT_OUT),
    "dcmi_get_device_utilization_rate": (*_CHIP, c_int, _U32_OUT),
    "dcmi_get_device_multi_utilization_rate": (*_CHIP, POINTER(MultiUtilizationInfo)),
    "dcmi_get_device_hbm_info": (*_CHIP, POINTER(HbmInfo)),
    "dcmi_get_device_memory_info_v2": (*_CHIP, POINTER(MemoryInfoV2)),
    "dcmi_get_device_memory_info_v3": (*_CHIP, POINTER(MemoryInfoV3)),
    "dcmi_get_device_pcie_info_v2": (*_CHIP, POINTER(PcieInfoAll)),
    "dcmi_get_device_die_v2": (*_CHIP, _ENUM, POINTER(DieId)),
    "dcmi_get_affinity_cpu_info_by_device_id": (*_CHIP, _TEXT_OUT, _INT_OUT),
    "dcmi_set_multi_die_policy": (_ENUM,),
    "dcmi_get_multi_die_policy": (_INT_OUT,),
    "dcmi_get_device_temperature": (*_CHIP, _INT_OUT),
    "dcmi_get_device_voltage": (*_CHIP, _U32_OUT),
    "dcmi_get_device_power_info": (*_CHIP, _INT_OUT),
    "dcmi_mcu_get_power_info": (c_int, _INT_OUT),
    "dcmi_get_device_frequency": (*_CHIP, _ENUM, _U32_OUT),
    "dcmi_get_device_ecc_info": (*_CHIP, _ENUM, POINTER(EccInfo)),
    "dcmi_get_topo_info_by_device_id": (*_CHIP, *_CHIP, _INT_OUT),
}


def prototype(function: str) -> Any:
    """The function's pointer type. Calls through a CFUNCTYPE release the GIL."""
    return CFUNCTYPE(c_int, *FUNCTIONS[function])


def address_of(function: Any) -> int | None:
    return ctypes.cast(function, c_void_p).value


def keep_until_exit(owner: object) -> None:
    """For the owner of an address that C code holds and has no call to give back."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))

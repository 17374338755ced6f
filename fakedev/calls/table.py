"""Which function answers which symbol. Any other symbol of the ABI answers "not supported"."""

from collections.abc import Callable

from fakedev.calls import device_info, discovery, health, identity, roce, subscription, telemetry, vnpus
from fakedev.state import NodeState

Handler = Callable[..., NodeState | None]


def _by_symbol(*handlers: Handler, **aliases: Handler) -> dict[str, Handler]:
    return {f"dcmi_{handler.__name__}": handler for handler in handlers} | aliases


# Called with the session, the node's state and the C arguments.
NODE_CALLS = _by_symbol(
    discovery.init,
    discovery.get_dcmi_version,
    discovery.get_driver_version,
    discovery.get_card_list,
    discovery.get_device_num_in_card,
    discovery.get_device_id_in_card,
    discovery.get_device_type,
    discovery.get_npu_work_mode,
    discovery.get_device_logic_id,
    discovery.get_card_id_device_id_from_logicid,
    discovery.get_device_phyid_from_logicid,
    discovery.get_device_logicid_from_phyid,
    subscription.subscribe_fault_event,
    telemetry.mcu_get_power_info,
    vnpus.set_vdevice_mode,
    vnpus.get_vdevice_mode,
    vnpus.set_vnpu_config_recover_mode,
    vnpus.get_vnpu_config_recover_mode,
    dcmi_get_card_num_list=discovery.get_card_list,
)

# Called with the node's state, a chip that is on the bus, and the C arguments after card and device.
CHIP_CALLS = _by_symbol(
    device_info.get_device_info,
    health.get_device_health,
    health.get_device_errorcode_v2,
    health.get_device_boot_status,
    identity.get_device_chip_info,
    identity.get_device_chip_info_v2,
    identity.get_device_board_info,
    identity.get_device_board_id,
    identity.get_mainboard_id,
    identity.get_product_type,
    identity.get_device_die_v2,
    identity.get_device_pcie_info_v2,
    identity.get_affinity_cpu_info_by_device_id,
    identity.get_topo_info_by_device_id,
    roce.get_device_ip,
    roce.get_device_gateway,
    roce.get_device_network_health,
    telemetry.get_device_hbm_info,
    telemetry.get_device_memory_info_v2,
    telemetry.get_device_memory_info_v3,
    telemetry.get_device_ecc_info,
    telemetry.get_device_temperature,
    telemetry.get_device_voltage,
    telemetry.get_device_power_info,
    telemetry.get_device_frequency,
    telemetry.get_device_utilization_rate,
    telemetry.get_device_multi_utilization_rate,
    telemetry.get_device_resource_info,
    vnpus.create_vdevice,
    vnpus.set_destroy_vdevice,
)

# Those of the above that return the node's next state. They run under its lock.
WRITING_CALLS = _by_symbol(
    vnpus.create_vdevice,
    vnpus.set_destroy_vdevice,
    vnpus.set_vdevice_mode,
    vnpus.set_vnpu_config_recover_mode,
).keys()

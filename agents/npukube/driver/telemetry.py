"""How busy, full and hot a chip is. Whatever the driver does not tell is None."""

from typing import NamedTuple

from npukube.domain.ids import Address
from npukube.domain.readings import Severity
from npukube.driver.abi import VDIE
from npukube.driver.dcmi import Dcmi, optional, text

_AI_CORE = 2
_NETWORK_REACHABLE, _NETWORK_NOT_PROBED_YET = 0, 6


class Usage(NamedTuple):
    used: int
    total: int


class Process(NamedTuple):
    pid: int  # In the host's namespace.
    memory_bytes: int


class Telemetry(NamedTuple):
    ai_core_percent: int | None = None
    hbm_mb: Usage | None = None
    ddr_mb: Usage | None = None
    huge_pages: Usage | None = None
    temperature_c: int | None = None
    power_w: float | None = None  # A 310P has a figure only for its whole card: see Dcmi.card_watts.
    processes: tuple[Process, ...] | None = None


class Identity(NamedTuple):
    """Spelled as the vendor's exporter does. Empty where the driver does not tell."""

    model: str = ""
    die: str = ""


class Status(NamedTuple):
    """The driver's own opinion, before any fault policy."""

    is_healthy: bool | None = None
    is_network_healthy: bool | None = None


def read_telemetry(dcmi: Dcmi, address: Address) -> Telemetry:
    """Never raises DcmiError: a chip that has dropped off the bus has None in every field."""
    percent = optional(dcmi.utilization, address, _AI_CORE)
    hbm, ddr = optional(dcmi.hbm_info, address), optional(dcmi.ddr_info, address)
    processes = optional(dcmi.processes, address)
    return Telemetry(
        # More than 100 is a marker for a failed measurement.
        ai_core_percent=percent if percent is not None and percent <= 100 else None,
        hbm_mb=Usage(hbm.memory_usage, hbm.memory_size) if hbm else None,
        ddr_mb=_usage(ddr.memory_available, ddr.memory_size) if ddr else None,
        huge_pages=_usage(ddr.hugepages_free, ddr.hugepages_total) if ddr else None,
        temperature_c=optional(dcmi.celsius, address),
        power_w=optional(dcmi.watts, address),
        processes=None
        if processes is None
        else tuple(Process(p.proc_id, p.proc_mem_usage) for p in processes),
    )


def read_identity(dcmi: Dcmi, address: Address) -> Identity:
    chip, die = optional(dcmi.chip_info, address), optional(dcmi.die_id, address, VDIE)
    return Identity(
        "-".join(map(text, (chip.chip_name, chip.chip_type, chip.chip_ver))) if chip else "",
        "-".join(f"{word:08X}" for word in die or ()),
    )


def read_status(dcmi: Dcmi, address: Address) -> Status:
    health, network = optional(dcmi.health, address), optional(dcmi.network_health, address)
    return Status(
        None if health is None else health is Severity.OK,
        None if network is None else network in (_NETWORK_REACHABLE, _NETWORK_NOT_PROBED_YET),
    )


def _usage(free: int, total: int) -> Usage:
    return Usage(max(total - free, 0), total)

"""`info -t board`. None stands for the fields that our binding has no call for."""

from collections.abc import Mapping

from npukube.domain.families import ASCEND_310P, ASCEND_910A, ASCEND_A3
from npukube.driver.abi import NDIE, VDIE
from npukube.driver.dcmi import text
from npukube.smi.deadline import known, required
from npukube.smi.node import Chip, Node, working_chip
from npukube.smi.report import Report, pairs
from npukube.smi.request import Request

_LABEL = ("Product Name", "Model", "Manufacturer", "Serial Number")
# The JSON keys that are not simply the text's, in lower case.
_KEYS = {"NPU ID": "card_id", "Chip Name": "name", "Product Name": "product", "PCIe Bus Info": "bus_id"}


def board(node: Node, request: Request) -> Report:
    if "-c" in request.options:
        return _of_chip(node, node.chip(request))
    return _of_card(node, node.chips_of_card(request))


def _of_card(node: Node, chips: list[Chip]) -> Report:
    chip = working_chip(chips)
    address, spec, dcmi = chip.address, required(chip.spec), node.dcmi
    # The card's board is its controller's, whose id is not the NPU's.
    info = node.ask_optional(dcmi.board_info, node.mcu(address.card) or address)
    pcie = node.ask_optional(dcmi.pcie_info, address)
    values = {
        "NPU ID": address.card,
        **dict.fromkeys(_LABEL),
        "Product Name": spec.product,
        "Software Version": node.ask_optional(dcmi.driver_version),
        "Firmware Version": None,
        "Compatibility": None,
        "Board ID": info and _board_id(info.board_id),
        "Main Board ID": _board_id(node.ask_optional(dcmi.mainboard_id, address)),
        "PCB ID": info and _pcb_id(info.pcb_id),
        "BOM ID": info and info.bom_id,
        "PCIe Bus Info": spec.bus_id,
        "Slot ID": node.ask(dcmi.board_info, address).slot_id,
        "Class ID": None,
        "PCI Vendor ID": pcie and f"0x{pcie.venderid:04X}",
        "PCI Device ID": pcie and f"0x{pcie.deviceid:04X}",
        "Subsystem Vendor ID": pcie and f"0x{pcie.subvenderid:04X}",
        "Subsystem Device ID": pcie and f"0x{pcie.subdeviceid:04X}",
        "Chip Count": len(chips),
        "Chip Fault": sum(known(chip.spec) is None for chip in chips),
    }
    shown = {
        **dict.fromkeys(_LABEL, spec.family is not ASCEND_910A),
        "Main Board ID": spec.family is ASCEND_A3,
        "Chip Fault": spec.family is ASCEND_310P,
    }
    return _report(values, shown)


def _of_chip(node: Node, chip: Chip) -> Report:
    address, spec, dcmi = chip.address, required(chip.spec), node.dcmi
    identity, info = node.ask(dcmi.chip_info, address), node.ask(dcmi.board_info, address)
    newer = node.ask_optional(dcmi.chip_info_v2, address)
    values = {
        "NPU ID": address.card,
        "NPU Name": (newer and text(newer.npu_name)) or None,
        "Chip ID": address.device,
        "Chip Type": text(identity.chip_type),
        "Chip Name": spec.name,
        "Chip Version": text(identity.chip_ver),
        "Board ID": _board_id(spec.board_id),
        "PCB ID": _pcb_id(info.pcb_id),
        "BOM ID": info.bom_id,
        "VDie ID": _die_id(node.ask_optional(dcmi.die_id, address, VDIE)),
        "NDie ID": _die_id(node.ask_optional(dcmi.die_id, address, NDIE)),
        "Chip Position ID": info.slot_id,
        "PCIe Bus Info": spec.bus_id,
        "Firmware Version": None,
    }
    shown = {
        "NPU Name": spec.family is ASCEND_A3,
        "Chip Type": spec.family is not ASCEND_A3,
        **dict.fromkeys(("PCB ID", "BOM ID"), spec.family is not ASCEND_310P),
        **dict.fromkeys(("VDie ID", "NDie ID"), spec.family.has_hbm),
    }
    return _report(values, shown)


def _report(values: Mapping[str, object], shown: Mapping[str, bool]) -> Report:
    """The text leaves out what a generation does not show. The JSON has the same keys on all."""
    return Report(
        {_KEYS.get(key, key.lower().replace(" ", "_")): value for key, value in values.items()},
        pairs({key: value for key, value in values.items() if shown.get(key, True)}),
    )


def _board_id(number: int | None) -> str | None:
    return None if number is None else f"0x{number:02x}"


def _pcb_id(number: int) -> str | None:
    """Revisions are lettered from 1."""
    return chr(ord("A") + number - 1) if 1 <= number <= 26 else None


def _die_id(words: list[int] | None) -> str | None:
    return " ".join(f"{word:08X}" for word in words) if words else None

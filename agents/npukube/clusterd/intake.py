"""Checks a report of storage faults. As with the vendor, one bad fault does not void the others."""

import re
from collections.abc import Callable, Sized
from typing import NamedTuple

from npukube.clusterd.storage import CHIP_IDS, LEVELS, Change, RefusedError, StoredFault
from npukube.wire.storage import CLIENTS
from npukube.wire.stubs.publicfault_pb2 import FaultReport, ReportedFault

MOST_FAULTS = 100
MOST_NODES = 1000

_ID = re.compile(r"[-\w.]{8,128}", re.ASCII)
_MILLISECONDS = range(1_735_689_600_000, 10**13)
_TYPES = ("NPU", "Node", "Network", "Storage")
_RESOURCES = tuple(client.resource for client in CLIENTS)


class Intake(NamedTuple):
    changes: dict[str, list[Change]]  # By node.
    skipped: list[str]


def examine(report: FaultReport, is_node: Callable[[str], bool]) -> Intake:
    _check_id_and_time(report.id, report.sent_ms)
    _require(report.version == "1.0", "the version must be 1.0")
    _require(report.resource in _RESOURCES, f"the resource must be {' or '.join(_RESOURCES)}")
    _check_count(report.faults, MOST_FAULTS, "faults")
    intake = Intake({}, [])
    for number, fault in enumerate(report.faults):
        try:
            _check_fault(fault)
        except RefusedError as error:
            intake.skipped.append(f"fault {number}: {error}")
            continue
        for node in fault.affected:
            if not is_node(node.name):
                intake.skipped.append(f"fault {number}: there is no node named {node.name[:253]!r}")
                continue
            stored = StoredFault(fault.code, fault.time_ms // 1000, tuple(node.chips))
            change = Change(f"{report.resource}/{fault.id}", stored if fault.assertion == "occur" else None)
            intake.changes.setdefault(node.name, []).append(change)
    if not intake.changes:
        raise RefusedError(intake.skipped[0])
    _check_count(intake.changes, MOST_NODES, "nodes")
    return intake


def _check_fault(fault: ReportedFault) -> None:
    _check_id_and_time(fault.id, fault.time_ms)
    _require(fault.type in _TYPES, f"the type must be one of {', '.join(_TYPES)}")
    _require(fault.code in LEVELS, f"the code must be one of {', '.join(sorted(LEVELS))}")
    _require(fault.assertion in ("occur", "recover"), "the assertion must be occur or recover")
    _check_count(fault.affected, MOST_NODES, "nodes")
    for node in fault.affected:
        _check_count(node.chips, len(CHIP_IDS), "chips")
        are_valid = len(set(node.chips).intersection(CHIP_IDS)) == len(node.chips)
        _require(are_valid, f"chips must be distinct, and from 0 to {CHIP_IDS[-1]}")


def _check_id_and_time(name: str, milliseconds: int) -> None:
    _require(_ID.fullmatch(name), "the id must be 8 to 128 letters, digits, dots, dashes or underscores")
    _require(milliseconds in _MILLISECONDS, "the time must be in milliseconds, and not before 2025")


def _check_count(items: Sized, most: int, what: str) -> None:
    _require(1 <= len(items) <= most, f"there must be 1 to {most} {what}")


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise RefusedError(rule)

"""What the commands share that look at this host's driver once."""

import os
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from npukube.cli.driver import open_driver
from npukube.cli.ending import finish
from npukube.domain.chips import ChipSpec
from npukube.domain.devices import Device
from npukube.domain.families import UnknownChipError
from npukube.domain.ids import PhysicalId, VnpuId
from npukube.driver.dcmi import DcmiError
from npukube.driver.inventory import list_vnpus, read_spec
from npukube.driver.loader import DriverUnavailableError
from npukube.driver.survey import find_chips
from npukube.host.mountlists import MountListError
from npukube.runtime.errors import HookError
from npukube.smi.deadline import NoAnswerError, within

DEADLINE = 60


class CommandError(Exception):
    pass


class Chip(NamedTuple):
    spec: ChipSpec
    vnpus: list[VnpuId]


def read_chips(only: Collection[int] | None = None) -> dict[PhysicalId, Chip]:
    """With `only`, the others are not read, so they may be broken."""
    return within(DEADLINE, partial(_read_chips, only))


def _read_chips(only: Collection[int] | None) -> dict[PhysicalId, Chip]:
    dcmi = open_driver(os.environ)
    if not (addresses := find_chips(dcmi)):
        raise CommandError("the driver shows no chips")
    chips = {}
    for chip in addresses if only is None else map(PhysicalId, only):
        if chip not in addresses:
            raise CommandError(f"this host has no chip {chip}, only {', '.join(map(str, addresses))}")
        try:
            chips[chip] = Chip(read_spec(dcmi, addresses[chip]), list_vnpus(dcmi, addresses[chip]))
        except (DcmiError, UnknownChipError) as error:
            raise CommandError(f"chip {chip}: {error}") from error
    return chips


def read_devices() -> tuple[ChipSpec, list[Device]]:
    """A split chip is listed too: outside Kubernetes nobody regenerates a spec when it is whole again."""
    chips = read_chips()
    spec = next(iter(chips.values())).spec
    return spec, [
        Device(spec.family.device_type, number, vnpu)
        for number, chip in chips.items()
        for vnpu in (None, *chip.vnpus)
    ]


def reporting_errors(program: str, work: Callable[[], int]) -> int:
    expected = CommandError, DcmiError, DriverUnavailableError, HookError, MountListError, NoAnswerError
    return finish(program, work, *expected)

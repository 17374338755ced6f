"""The process that the runtime hook starts for ASCEND_VNPU_SPECS, and runc at the container's poststop."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from npukube.cli import guard
from npukube.cli.driver import open_driver
from npukube.domain.families import UnknownChipError
from npukube.domain.ids import PhysicalId, VnpuId
from npukube.domain.vnpus import InUseError
from npukube.driver.dcmi import DcmiError
from npukube.driver.loader import DriverUnavailableError
from npukube.host.kubelet import kubelet_directories
from npukube.host.leases import DIRECTORY
from npukube.host.sockets import is_serving
from npukube.runtime.errors import HookError
from npukube.runtime.ledger import Ledger
from npukube.runtime.lessee import command
from npukube.runtime.lessor import Lessor
from npukube.wire import reservation

WATCH_PERIOD = 0.05


def main(arguments: list[str]) -> None:
    ledger = Ledger(Path(os.environ.get("NPUKUBE_LEASES") or DIRECTORY))
    try:
        match arguments:
            case ["acquire", state, creator, chip, template]:
                _refuse_beside_the_plugin()
                with _lessor(ledger) as lessor:
                    _start_watching(state)
                    print(lessor.acquire(state, int(creator), PhysicalId(int(chip)), template).vnpu)
            case ["release", state, creator]:
                with _lessor(ledger) as lessor:
                    lessor.release(state, int(creator))
            case ["watch", state]:
                _watch(ledger, state)
    except (HookError, DcmiError, DriverUnavailableError, InUseError, UnknownChipError, OSError) as error:
        sys.exit(str(error))


@contextlib.contextmanager
def _lessor(ledger: Ledger) -> Iterator[Lessor]:
    with ledger.locked():
        yield Lessor(open_driver(os.environ), ledger, _reserve)


def _start_watching(state: str) -> None:
    """The hook may still fail, and runc runs no poststop hook for a config that it rejects."""
    nowhere = subprocess.DEVNULL
    subprocess.Popen(
        command("watch", state), stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
    )


def _watch(ledger: Ledger, state: str) -> None:
    with ledger.locked():
        leases = [lease for lease in ledger.leases() if lease.state == state]
    while any(lease.is_starting for lease in leases):
        time.sleep(WATCH_PERIOD)
    if not all(lease.is_live for lease in leases):
        with _lessor(ledger) as lessor:
            lessor.collect()


def _refuse_beside_the_plugin() -> None:
    _, plugin_dir = kubelet_directories(os.environ)
    if any(map(is_serving, reservation.sockets_in(plugin_dir))):
        raise HookError("the device plugin serves this node, and would offer the vNPU to pods too")


@contextlib.contextmanager
def _reserve(chip: PhysicalId, vnpu: VnpuId | None) -> Iterator[None]:
    try:
        with guard.reserve(os.environ, chip, vnpu):
            yield
    except ImportError as error:
        raise InUseError(
            f"this host has a kubelet, and asking it needs npukube installed in {sys.executable}"
        ) from error

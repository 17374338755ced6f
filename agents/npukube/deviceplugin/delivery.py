"""Gets devices into a container: through the Allocate answer itself, CDI, or the runtime hook."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

from npukube.daemon.cell import doze
from npukube.daemon.links import Report
from npukube.deviceplugin.answers import GRANTED, SWAPPED
from npukube.deviceplugin.choice import RefusalError
from npukube.deviceplugin.claims import Claim
from npukube.deviceplugin.ranktables import RankTables
from npukube.deviceplugin.settings import Settings
from npukube.deviceplugin.snapshot import Picture
from npukube.domain.injection import device_nodes, variables
from npukube.host.mountlists import MountListError
from npukube.host.needs import shared_needs, write_cdi_spec
from npukube.kubelet.stubs.deviceplugin_pb2 import ContainerAllocateResponse
from npukube.wire import cdi, hook
from npukube.wire.devicelist import join_ids
from npukube.wire.tablemap import MOUNT_PATH

REPAIR_PERIOD = 5


class Delivery:
    def __init__(self, settings: Settings, picture: Picture, tables: RankTables, report: Report) -> None:
        self._settings = settings
        self._picture = picture
        self._tables = tables
        self._report = report
        self._attempted: frozenset[str] | None = None
        picture.listeners.add(self._describe)

    def answer(
        self, given: Collection[str], claim: Claim | None, is_swapped: bool
    ) -> ContainerAllocateResponse:
        try:
            return self._answer(given, claim, SWAPPED if is_swapped else GRANTED)
        except (OSError, MountListError) as error:
            raise RefusalError(f"cannot prepare the container: {error}") from error

    async def run(self) -> NoReturn:
        """Repairs the spec, and takes in changes to the host's files."""
        while True:
            await doze(REPAIR_PERIOD)
            self._attempted = None
            self._describe()

    def _describe(self) -> None:
        """Both other paths read the CDI spec, so a device is offered only once it is in there."""
        snapshot = self._picture.value
        if (
            self._settings.injection != "allocate"
            and snapshot.specs
            and self._attempted != frozenset(snapshot.devices)
        ):
            self._attempted = frozenset(snapshot.devices)
            self._picture.update(
                described=self._attempted if self._try_spec() else snapshot.described or frozenset()
            )

    def _try_spec(self) -> bool:
        try:
            self._write_spec()
        except (OSError, MountListError) as error:
            self._report(f"cannot write the CDI spec: {error}")
            return False
        self._report(None)
        return True

    def _write_spec(self) -> None:
        snapshot, settings = self._picture.value, self._settings
        write_cdi_spec(settings.cdi_dir, snapshot.spec, snapshot.devices.values(), settings.host)

    def _answer(self, given: Collection[str], claim: Claim | None, mark: str) -> ContainerAllocateResponse:
        snapshot, settings = self._picture.value, self._settings
        devices = sorted((snapshot.devices[name] for name in given), key=lambda device: device.number)
        answer = ContainerAllocateResponse(
            envs=variables(snapshot.spec, devices), annotations={mark: join_ids(given)}
        )
        mounts: dict[str, str | Path] = {}
        if settings.injection == "allocate":
            shared = shared_needs(snapshot.spec, settings.host)
            for inside, outside in {**shared.nodes, **device_nodes(devices)}.items():
                answer.devices.add(container_path=inside, host_path=outside, permissions="rw")
            mounts |= {path: path for path in shared.mounts}
        elif settings.injection == "cdi":
            self._write_spec()
            for name in (*(device.number for device in devices), cdi.PROOF):
                answer.cdi_devices.add(name=cdi.qualified(name))
            mounts[cdi.TRIPWIRE] = tripwire = settings.state_dir / "the-container-runtime-ignores-cdi"
            tripwire.mkdir(parents=True, exist_ok=True)
        else:
            self._write_spec()
            for node in device_nodes(devices).values():
                mounts[hook.MARKER_PREFIX + os.path.basename(node)] = hook.MARKER_SOURCE
        if claim and (table := self._tables.directory_for(claim.pod, claim.demand.container)):
            mounts[MOUNT_PATH] = table
        for inside, source in mounts.items():
            answer.mounts.add(container_path=inside, host_path=str(source), read_only=True)
        return answer

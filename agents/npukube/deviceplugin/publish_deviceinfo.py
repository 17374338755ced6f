"""Keeps the device-info ConfigMap equal to the snapshot."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from npukube.deviceplugin.snapshot import Picture, Snapshot
from npukube.domain.devices import Device, parse_device
from npukube.domain.escalation import is_isolated
from npukube.kube.api import Api
from npukube.kube.configmaps import write_config_map
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, WholeMetadata
from npukube.wire import cordon, deviceinfo, isolation

# The vendor's consumers restart their watches when a report gets much older than this.
HEARTBEAT = 300
CHECK_PERIOD = 10
# How far UpdateTime may run ahead of the clock.
LONGEST_LEAD = 60


def report_of(snapshot: Snapshot) -> deviceinfo.Report:
    """In the lists a split chip stands for its slices, and is never free. Faults name the slices."""
    whole_type = snapshot.spec.family.device_type
    chips = {Device(whole_type, physical).id: chip for physical, chip in sorted(snapshot.chips.items())}
    offered = {device.chip for device in snapshot.devices.values()}
    faulty = {name: snapshot.chip_of(name) for name in snapshot.devices}
    faulty |= {name: chip for name, chip in chips.items() if chip.ids.physical not in offered}
    return deviceinfo.report_for(
        snapshot.spec,
        free=[device for device in chips if device in snapshot.devices and snapshot.is_free(device)],
        unhealthy=[
            device
            for device, chip in chips.items()
            if snapshot.is_unhealthy(chip.ids.physical, bool(snapshot.holdings_on(chip.ids.physical)))
        ],
        network_unhealthy=[device for device, chip in chips.items() if chip.has_network_fault],
        faults={device: chip.findings for device, chip in faulty.items()},
        # Booked as a token for chips that we cannot tell, used outside any pod, or cordoned. The scheduler
        # counts pods' real chips, and would keep choosing these. Unlike -Unhealthy, this restarts no job.
        recovering=(chips.keys() & snapshot.booked - snapshot.holders.keys())
        | {Device(whole_type, chip).id for chip in snapshot.busy}
        | {device for device, chip in chips.items() if snapshot.out_of_service(chip.ids.physical)},
    )


def with_status(current: ConfigMap, snapshot: Snapshot) -> ConfigMap:
    """The answer to `npukube cordon`. A node on which that has never been used gets none."""
    annotations = current.metadata.annotations
    if not (snapshot.cordons or snapshot.maintenance or annotations.keys() & {cordon.ASKED, cordon.STATUS}):
        return current
    held = {device.chip for name in snapshot.holders if (device := parse_device(name))}
    status = cordon.Status(
        snapshot.answered,
        tuple(sorted(snapshot.cordons)),
        snapshot.maintenance is not None,
        "released" if snapshot.is_driver_released else "loaded" if snapshot.specs else "absent",
        snapshot.driver_version,
        {
            chip: [str(holding.key) for holding in snapshot.holdings_on(chip)]
            for chip in sorted(held)
            if snapshot.out_of_service(chip)
        },
    )
    annotations = annotations | {cordon.STATUS: cordon.encode(status)}
    return replace(current, metadata=replace(current.metadata, annotations=annotations))


async def reconcile_status(api: Api, watched: Informer[ConfigMap], picture: Picture) -> bool:
    """While there are no chips to report: a driver that does not work must be replaceable too."""
    if (current := watched.object) is None or (wanted := with_status(current, picture.value)) == current:
        return False
    await write_config_map(api, watched, wanted)
    return True


class DeviceInfoPublisher:
    def __init__(
        self,
        api: Api,
        key: Key,
        watched: Informer[ConfigMap],
        picture: Picture,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._api = api
        self._key = key
        self._watched = watched
        self._picture = picture
        self._clock = clock

    async def reconcile(self) -> bool:
        if not self._watched.synced:
            return False
        current = self._watched.object or ConfigMap(WholeMetadata(self._key.name, self._key.namespace))
        text = current.data.get(deviceinfo.REPORT_KEY, "")
        report, now = report_of(self._picture.value), int(self._clock())
        written = deviceinfo.update_time_of(text)
        is_recent = -LONGEST_LEAD <= now - written < HEARTBEAT - CHECK_PERIOD
        if is_recent and current == self._with_report(current, deviceinfo.encode(report, written)):
            return False
        # The vendor's scheduler ignores a report whose time is not greater than that of the last.
        update_time = max(now, written + 1) if written < now + LONGEST_LEAD else now
        await write_config_map(
            self._api, self._watched, self._with_report(current, deviceinfo.encode(report, update_time))
        )
        return True

    def _with_report(self, current: ConfigMap, text: str) -> ConfigMap:
        snapshot = self._picture.value
        current = with_status(current, snapshot)
        defaults, device_type = deviceinfo.default_data(snapshot.spec), snapshot.spec.family.device_type
        # The snapshot has taken in every edit up to `current`, and a later one makes the write fail.
        isolated = {chip for chip, history in snapshot.histories.items() if is_isolated(history)}
        ours = {
            deviceinfo.REPORT_KEY: text,
            isolation.LIST_KEY: isolation.encode_list(
                current.data.get(isolation.LIST_KEY, ""), device_type, isolated
            ),
            isolation.REASONS_KEY: isolation.encode_reasons(device_type, snapshot.histories),
        }
        return replace(
            current,
            metadata=replace(current.metadata, labels=current.metadata.labels | deviceinfo.LABELS),
            data=defaults | current.data | ours,
        )

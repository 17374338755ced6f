"""The plugin's Prometheus metrics, as a function of the snapshot and of the chips' readings.

Those not named npukube_* have the names, labels, units and values of the vendor's exporter.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from npukube.deviceplugin.holdings import Holding
from npukube.deviceplugin.sensors import Reading
from npukube.deviceplugin.snapshot import Chip, Snapshot
from npukube.domain.escalation import BY_HAND
from npukube.domain.health import NOT_THE_DRIVERS, code_text
from npukube.domain.ids import PhysicalId
from npukube.kubelet.podresources import Listing

UNKNOWN = -1
# The vendor has a metric for each of so many codes. It also bounds a chip's series in a storm.
MOST_CODES = 10


class Owner(NamedTuple):
    namespace: str = ""
    pod_name: str = ""
    container_name: str = ""


class Gauge(NamedTuple):
    name: str
    description: str
    value: float | None  # None leaves it out.
    labels: Mapping[str, str] = {}


def plugin_metrics(
    snapshot: Snapshot,
    readings: Mapping[PhysicalId, Reading],
    listing: Listing,
    outcomes: Mapping[str, int],
    now: float,
) -> Iterator[Metric]:
    families: dict[str, Metric] = {}
    for name, description, value, labels in _gauges(snapshot, readings, listing, now):
        if value is not None:
            family = families.setdefault(name, GaugeMetricFamily(name, description))
            family.add_sample(name, dict(labels), value)
    yield from families.values()
    allocations = CounterMetricFamily(
        "npukube_allocations", "Containers granted or refused.", labels=["outcome"]
    )
    for outcome, count in outcomes.items():
        allocations.add_metric([outcome], count)
    yield allocations


def _gauges(
    snapshot: Snapshot, readings: Mapping[PhysicalId, Reading], listing: Listing, now: float
) -> Iterator[Gauge]:
    yield Gauge("machine_npu_nums", "How many chips the node has.", len(snapshot.chips))
    yield Gauge("npukube_maintenance", "Whether the driver is released.", snapshot.is_driver_released)
    owners: dict[PhysicalId, set[Owner]] = {physical: set() for physical in snapshot.chips}
    for name, device in snapshot.devices.items():
        is_healthy = not snapshot.chip_of(name).problem
        yield Gauge("npukube_device_healthy", "Whether a device may take work.", is_healthy, {"device": name})
        if holding := snapshot.holders.get(name):
            owner = _owner(holding, snapshot.kubelet_id(name), listing)
            owners[device.chip].add(owner)
            labels = dict(zip(("device", "namespace", "pod", "container"), (name, *owner), strict=True))
            yield Gauge("npukube_device_held", "Which container holds a device.", 1, labels)
    if snapshot.is_driver_released:
        return  # Unknown health would raise alerts.
    for physical, chip in sorted(snapshot.chips.items()):
        reading = readings.get(physical, Reading())
        owner = owners[physical].pop() if len(owners[physical]) == 1 else Owner()
        labels = _chip_labels(chip, reading, owner)
        # On a split chip the figures are not one container's.
        has_one_user = bool(owner.pod_name) and not chip.vnpus
        for gauge in (
            *_health(chip, reading, is_busy=physical in snapshot.busy),
            Gauge("npukube_chip_cordoned", "Whether the chip is cordoned.", physical in snapshot.cordons),
            *_faults(chip, now),
            *_telemetry(reading),
            *(_container_usage(reading) if has_one_user else ()),
        ):
            yield gauge._replace(labels={**labels, **gauge.labels})


def _owner(holding: Holding, device: str, listing: Listing) -> Owner:
    containers = listing.get(holding.key, {})
    # The vendor's plugin has the kubelet book other ids than the container's own.
    names = [name for name, booked in containers.items() if device in booked] or [
        name for name, booked in containers.items() if booked
    ]
    return Owner(*holding.key, names[0] if len(names) == 1 else "")


def _chip_labels(chip: Chip, reading: Reading, owner: Owner) -> dict[str, str]:
    return {
        "id": str(chip.ids.physical),
        "model_name": reading.identity.model,
        "vdie_id": reading.identity.die,
        "pcie_bus_info": (chip.spec and chip.spec.bus_id) or "",
        **owner._asdict(),
    }


def _health(chip: Chip, reading: Reading, is_busy: bool) -> Iterator[Gauge]:
    is_healthy, is_network_healthy = (UNKNOWN if each is None else each for each in reading.status)
    yield Gauge("npu_chip_info_health_status", "By the driver: 1 healthy, 0 not, -1 unknown.", is_healthy)
    yield Gauge("npukube_chip_fault_level", "The chip's worst level, 0 to 8. From 2: no work.", chip.level)
    yield Gauge("npukube_chip_busy", "Whether a process outside any pod holds the chip back.", is_busy)
    if chip.spec and chip.spec.family.has_roce_port:
        yield Gauge(
            "npu_chip_info_network_status", "By the driver: 1 healthy, 0 not, -1 unknown.", is_network_healthy
        )
        yield Gauge(
            "npukube_chip_network_fault", "Whether the chip is network-unhealthy.", chip.has_network_fault
        )


def _faults(chip: Chip, now: float) -> Iterator[Gauge]:
    codes = [each.code for each in chip.findings if each.code in chip.faults]
    for index, code in enumerate([code for code in codes if code not in NOT_THE_DRIVERS][:MOST_CODES]):
        suffix = f"_{index}" if index else ""
        yield Gauge(f"npu_chip_info_error_code{suffix}", "A standing fault's code.", code)
    for code, level, since in chip.findings[:MOST_CODES]:
        labels = {"code": "" if code == BY_HAND else code_text(code), "level": level.name}
        yield Gauge(
            "npukube_chip_fault_age_seconds", "How long a fault has stood.", max(now - since, 0), labels
        )


def _telemetry(reading: Reading) -> Iterator[Gauge]:
    telemetry = reading.telemetry
    yield Gauge("npu_chip_info_utilization", "AI core utilisation, in percent.", telemetry.ai_core_percent)
    yield Gauge("npu_chip_info_temperature", "In degrees Celsius.", telemetry.temperature_c)
    yield Gauge("npu_chip_info_power", "In watts. On a 310P, that of the whole card.", telemetry.power_w)
    if telemetry.processes is not None:
        yield Gauge("npu_chip_info_process_info_num", "Processes on the chip.", len(telemetry.processes))
    if hbm := telemetry.hbm_mb:
        yield Gauge("npu_chip_info_hbm_used_memory", "HBM in use, in MB.", hbm.used)
        yield Gauge("npu_chip_info_hbm_total_memory", "All HBM, in MB.", hbm.total)
    if ddr := telemetry.ddr_mb:
        yield Gauge("npu_chip_info_used_memory", "DDR memory in use, in MB.", ddr.used)
        yield Gauge("npu_chip_info_total_memory", "All DDR memory, in MB.", ddr.total)


def _container_usage(reading: Reading) -> Iterator[Gauge]:
    telemetry = reading.telemetry
    yield Gauge("container_npu_utilization", "AI core utilisation, in percent.", telemetry.ai_core_percent)
    if memory := telemetry.hbm_mb or telemetry.ddr_mb:
        yield Gauge("container_npu_used_memory", "The chip's memory in use, in MB.", memory.used)
        yield Gauge("container_npu_total_memory", "All of the chip's memory, in MB.", memory.total)

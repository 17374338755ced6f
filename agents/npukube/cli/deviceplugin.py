"""`npukube device-plugin`."""

import argparse
import asyncio
import contextlib
import os
import sys
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import structlog

from npukube.cli.daemons import (
    ProbeSocket,
    add_daemon_flags,
    add_fault_config_flag,
    add_idle_flag,
    node_name,
    probes,
    start_daemon,
    wait_for_npus,
)
from npukube.cli.driver import driver_opener
from npukube.cli.flags import Flags, between, boolean, host_path
from npukube.daemon.cell import Cell, until
from npukube.daemon.links import Links
from npukube.daemon.tasks import termination, together
from npukube.deviceplugin.plugin import Plugin
from npukube.deviceplugin.publishers import COMPONENT
from npukube.deviceplugin.sensors import Sensors
from npukube.deviceplugin.settings import Settings
from npukube.kube.client import Client

if TYPE_CHECKING:
    from prometheus_client import Metric

# The kubelet fails pods that it admits before we have registered, so slow imports wait this long for that.
HEAD_START = 0.5

log = structlog.get_logger()


def main(arguments: list[str]) -> None:
    flags = plugin_flags()
    options, probe_socket = start_daemon(flags, arguments)
    settings = plugin_settings(options, node_name(flags))
    wait_for_npus(options, probe_socket)
    if asyncio.run(_run(settings, probe_socket)):
        _start_afresh()


def _start_afresh() -> NoReturn:
    """The driver cannot be unloaded, and may have opened its device nodes without close-on-exec."""
    log.info("starting afresh, as maintenance begins or ends")
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            os.set_inheritable(descriptor, descriptor <= sys.stderr.fileno())
    os.execv(sys.executable, sys.orig_argv)


def plugin_flags() -> Flags:
    flags = Flags("device-plugin", "Offer this node's NPUs to the kubelet. Reads NODE_NAME.")
    flags.flag(
        "scheduler-chooses", "volcanoType", type=boolean, default=False,
        help="a scheduler writes each pod's chips into its annotations",
    )  # fmt: skip
    flags.flag(
        "split-groups", type=boolean, default=False,
        help="on a fragmented node, cross rings and modules instead of refusing the pod",
    )  # fmt: skip
    flags.flag(
        "plugin-dir", type=Path, default="/var/lib/kubelet/device-plugins", metavar="DIR", help="%(default)s"
    )
    flags.flag(
        "pod-resources-socket", type=Path, default="/var/lib/kubelet/pod-resources/kubelet.sock",
        metavar="PATH", help="%(default)s",
    )  # fmt: skip
    flags.flag("host-root", type=Path, default="/", metavar="DIR", help="where the host's files are mounted")
    flags.flag(
        "driver-timeout", type=between(0.1, 600.0), default=3.0, metavar="SECONDS",
        help="a chip that takes longer to answer is unhealthy (%(default)g)",
    )  # fmt: skip
    flags.flag(
        "repair-period", "listWatchPeriod", type=between(3, 1800), default=5, metavar="SECONDS",
        help="how often to look for changes that send no event (%(default)s)",
    )  # fmt: skip
    flags.flag(
        "late-chip-wait", "deviceResetTimeout", type=between(10, 600), default=600, metavar="SECONDS",
        help="how long to look for missing chips after the start (%(default)s)",
    )  # fmt: skip
    flags.flag(
        "hold-busy-chips", type=boolean, default=True,
        help="keep a chip from pods while a process outside any pod uses it (true)",
    )  # fmt: skip
    add_fault_config_flag(flags, "faultCode.json and faultCustomization.json")
    flags.flag(
        "injection", choices=("allocate", "cdi", "hook"), default="allocate",
        help="how devices get into a container (%(default)s)",
    )  # fmt: skip
    flags.flag("cdi-dir", type=Path, default="/var/run/cdi", metavar="DIR", help="%(default)s")
    flags.flag(
        "mount", type=host_path, action="append", default=[], metavar="PATH",
        help="one more host path for every NPU container, read-only",
    )  # fmt: skip
    add_idle_flag(flags)
    add_daemon_flags(flags, port=11251)
    flags.without_effect("linkdownTimeout", between(1, 30))
    flags.without_effect("thirdPartyScanDelay", between(0, 2**31))
    flags.without_effect("edgeLogFile", str)
    for name in ("useAscendDocker", "dealWatchHandler", "checkCachedPods"):
        flags.without_effect(name, boolean)
    flags.unsupported("presetVirtualDevice", boolean, True, "dynamic vNPUs")
    flags.unsupported("autoStowing", boolean, True, "holding recovered chips back with node labels")
    flags.unsupported("hotReset", between(-1, 2), -1, "resetting chips")
    flags.unsupported("shareDevCount", between(1, 100), 1, "sharing a chip without isolation")
    flags.unsupported("softShareDevConfigDir", str, "", "soft sharing")
    flags.unsupported("use310PMixedInsert", boolean, False, "a resource for each kind of 310P card")
    flags.unsupported("fdFlag", boolean, False, "FusionDirector's resource names")
    flags.unsupported("enableSlowNode", boolean, False, "slow-node detection")
    flags.unsupported("useSingleDieMode", boolean, False, "setting the A3 die policy")
    flags.unsupported("getPodFromKubelet", boolean, False, "reading pods from the kubelet's HTTPS port")
    return flags


def plugin_settings(options: argparse.Namespace, node: str) -> Settings:
    return Settings(
        node_name=node,
        plugin_dir=options.plugin_dir,
        pod_resources_socket=options.pod_resources_socket,
        host_root=options.host_root,
        injection=options.injection,
        cdi_dir=options.cdi_dir,
        extra_mounts=tuple(options.mount),
        scheduler_chooses=options.scheduler_chooses,
        split_groups=options.split_groups,
        hold_busy_chips=options.hold_busy_chips,
        fault_config_dir=options.fault_config_dir,
        # That runtime sets this in every container, ours included.
        variable_grants_chips=os.environ.get("ASCEND_DOCKER_RUNTIME") == "True",
        driver_timeout=options.driver_timeout,
        repair_period=options.repair_period,
        late_chip_wait=options.late_chip_wait,
    )


async def _run(settings: Settings, probe_socket: ProbeSocket | None) -> bool:
    """Whether the process must start afresh."""
    log.info("starting", node=settings.node_name, fake=os.environ.get("NPUKUBE_FAKE"))
    links, registered = Links(), Cell(False)
    head_start = asyncio.create_task(until(lambda: registered.value, registered, timeout=HEAD_START))
    may_load = partial(asyncio.shield, head_start)
    api = Client(os.environ, COMPONENT, may_load)
    driver = driver_opener(settings.host_root)
    plugin = Plugin(settings, driver, api, links, registered, started=time.time())
    sensors = Sensors(plugin.hardware)

    async def collect() -> Iterable["Metric"]:
        from npukube.deviceplugin.metrics import plugin_metrics

        snapshot = plugin.picture.value
        readings = {} if snapshot.is_driver_released else await sensors.read(snapshot.chips)
        return plugin_metrics(
            plugin.picture.value, readings, plugin.books.listing, plugin.allocator.outcomes, time.time()
        )

    stop = asyncio.create_task(termination())
    try:
        await together(asyncio.wait([stop]), plugin.run(), probes(probe_socket, may_load, links, collect))
    finally:
        await api.close()
    if stop.done():
        log.info("stopped")
    return not stop.done()

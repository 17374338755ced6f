"""`npukube noded`."""

import argparse
import asyncio
import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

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
from npukube.cli.flags import Flags, between, names
from npukube.daemon.links import Links
from npukube.daemon.tasks import termination, together
from npukube.driver.ipmi import IpmiDevice, IpmiError, KernelDevice
from npukube.kube.client import Client
from npukube.noded.daemon import COMPONENT, NodeDaemon
from npukube.noded.faults import CHECKS
from npukube.noded.settings import Settings

if TYPE_CHECKING:
    from prometheus_client import Metric

log = structlog.get_logger()


def main(arguments: list[str]) -> None:
    flags = noded_flags()
    options, probe_socket = start_daemon(flags, arguments)
    if options.host_root and not options.host_root.is_dir():
        flags.error(f"--host-root: {options.host_root} is not a directory")
    settings = _settings(options, node_name(flags))
    wait_for_npus(options, probe_socket)
    asyncio.run(_run(settings, probe_socket))


def noded_flags() -> Flags:
    flags = Flags("noded", "Report this node's hardware, storage and host faults. Reads NODE_NAME.")
    flags.flag("checks", type=_checks, default=",".join(CHECKS), metavar="LIST", help="%(default)s")
    flags.flag("host-root", type=Path, metavar="DIR", help="in a pod, where the host's / is mounted")
    flags.flag(
        "poll-period", type=between(0.05, 600.0), default=5.0, metavar="SECONDS",
        help="how often each check looks (%(default)g)",
    )  # fmt: skip
    flags.flag(
        "bmc-timeout", type=between(0.05, 30.0), default=5.0, metavar="SECONDS",
        help="for each of the BMC's replies (%(default)g)",
    )  # fmt: skip
    flags.flag(
        "mount-timeout", type=between(0.05, 600.0), default=15.0, metavar="SECONDS",
        help="a filesystem that takes longer to answer is hung (%(default)g)",
    )  # fmt: skip
    flags.flag(
        "full-percent", type=between(3, 100), default=95, metavar="N",
        help="a filesystem is full from here on (%(default)s)",
    )  # fmt: skip
    flags.flag(
        "data-nics", type=names, default="", metavar="LIST",
        help="the ports that must have a link; default: the physical ports that are in use",
    )  # fmt: skip
    add_fault_config_flag(flags, "NodeDConfiguration.json")
    flags.flag("state-dir", type=Path, metavar="DIR", help="keeps the last good configuration over a restart")
    flags.flag(
        "clusterd-address", type=_host_and_port, metavar="HOST:PORT",
        help="also send storage faults to the vendor's ClusterD there",
    )  # fmt: skip
    add_idle_flag(flags)
    add_daemon_flags(flags, port=11255)
    # The first two are taken as upper limits, which we stay under. The third waits for the NPU driver.
    flags.without_effect("monitorPeriod", between(60, 600))
    flags.without_effect("reportInterval", between(1, 300))
    flags.without_effect("deviceResetTimeout", between(10, 600))
    flags.unsupported("resultMaxAge", between(7, 700), 7, "the ping mesh")
    return flags


def _checks(text: str) -> frozenset[str]:
    checks = names(text.lower())
    if not checks or not checks.issubset(CHECKS):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of some of {', '.join(CHECKS)}")
    return checks


def _host_and_port(text: str) -> str:
    if not (match := re.fullmatch(r"(?:[-.\w]+|\[[0-9a-fA-F:.]+\]):([0-9]+)", text, re.ASCII)):
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT")
    between(1, 65535)(match[1])
    return text


def _settings(options: argparse.Namespace, node: str) -> Settings:
    return Settings(
        node_name=node,
        checks=options.checks,
        host_root=options.host_root or Path("/"),
        sees_host_mounts=options.host_root is not None or "KUBERNETES_SERVICE_HOST" not in os.environ,
        poll_period=options.poll_period,
        bmc_timeout=options.bmc_timeout,
        mount_timeout=options.mount_timeout,
        full_percent=options.full_percent,
        data_nics=options.data_nics,
        fault_config_dir=options.fault_config_dir,
        state_dir=options.state_dir,
        clusterd_address=options.clusterd_address,
    )


def _open_ipmi(environ: Mapping[str, str], host_root: Path) -> IpmiDevice:
    if not (directory := environ.get("NPUKUBE_FAKE")):
        return KernelDevice(host_root)
    from fakedev.errors import FakeError
    from fakedev.ipmi import FakeIpmiDevice

    try:
        return FakeIpmiDevice(Path(directory))
    except FakeError as error:
        raise IpmiError(f"NPUKUBE_FAKE: {error}") from error


async def _run(settings: Settings, probe_socket: ProbeSocket | None) -> None:
    log.info("starting", node=settings.node_name, fake=os.environ.get("NPUKUBE_FAKE"))
    links, at_once = Links(), partial(asyncio.sleep, 0)
    api = Client(os.environ, COMPONENT, at_once)
    daemon = NodeDaemon(settings, partial(_open_ipmi, os.environ, settings.host_root), api, links)

    async def collect() -> Iterable["Metric"]:
        from npukube.noded.metrics import noded_metrics

        return noded_metrics(daemon)

    try:
        await together(termination(), daemon.run(), probes(probe_socket, at_once, links, collect))
    finally:
        await api.close()
    log.info("stopped")

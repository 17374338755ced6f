"""The flags and the life cycle that every daemon has."""

import argparse
import asyncio
import importlib
import logging
import os
import re
import socket
import ssl
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import structlog

from npukube.cli.flags import Flags, between, boolean
from npukube.cli.main import version
from npukube.daemon.links import Links
from npukube.daemon.logs import LogSettings, configure_logs
from npukube.daemon.tasks import termination, together
from npukube.host.presence import may_have_npus

if TYPE_CHECKING:
    from prometheus_client import Metric

    from npukube.daemon.probes import Collect

IDLE_POLL = 5

_LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "critical": logging.CRITICAL,
}
# The vendor numbers them from -1.
_LEVEL_NAMES = _LEVELS | {str(number): level for number, level in enumerate(_LEVELS.values(), -1)}


class ProbeSocket(NamedTuple):
    listener: socket.socket
    tls: ssl.SSLContext | None


def add_daemon_flags(flags: Flags, port: int) -> None:
    flags.flag("version", "version", type=boolean, default=False, help="print the version")
    flags.flag(
        "log-level",
        "logLevel",
        type=_level,
        default="info",
        metavar="LEVEL",
        help="debug to critical, or -1..3",
    )
    flags.flag("log-format", choices=("json", "console"), help="default: console on a terminal, else json")
    flags.flag("log-file", "logFile", metavar="PATH", help="log there too, rotating at 20 MiB")
    flags.flag(
        "log-backups",
        "maxBackups",
        type=between(1, 180),
        default=30,
        metavar="N",
        help="rotated files to keep",
    )
    flags.without_effect("maxAge", between(7, 700))
    flags.flag(
        "enable-healthz", "enable-healthz", type=boolean, default=True, help="serve probes and metrics"
    )
    flags.flag(
        "healthz-address", "healthz-address", type=address, default=str(port), metavar="[HOST:]PORT",
        help=f"default: {port}",
    )  # fmt: skip
    flags.flag("tls-cert-file", "tls-cert-file", metavar="PATH", help="serve them over TLS")
    flags.flag("tls-private-key-file", "tls-private-key-file", metavar="PATH")


def add_idle_flag(flags: Flags) -> None:
    flags.flag(
        "idle-without-npus", type=boolean, default=False,
        help="on a host with no sign of an Ascend chip, do nothing and report ready",
    )  # fmt: skip


def add_fault_config_flag(flags: Flags, files: str) -> None:
    flags.flag(
        "fault-config-dir", type=Path, default="/usr/local", metavar="DIR",
        help=f"where to read {files}, unless a ConfigMap has the same (%(default)s)",
    )  # fmt: skip


def wait_for_npus(options: argparse.Namespace, probe_socket: ProbeSocket | None) -> None:
    """So that one DaemonSet can cover every node, with no label to set, and its rollouts still finish."""
    host_root = options.host_root or Path("/")
    if not options.idle_without_npus or os.environ.get("NPUKUBE_FAKE") or may_have_npus(host_root):
        return
    structlog.get_logger().info(
        "idle: no Ascend PCI device, /dev/davinci* or driver", host_root=str(host_root)
    )

    async def npus() -> None:
        while not may_have_npus(host_root):
            await asyncio.sleep(IDLE_POLL)

    async def nothing() -> list["Metric"]:
        return []

    # The server closes its socket when it stops.
    copy = probe_socket and probe_socket._replace(listener=probe_socket.listener.dup())
    stopped = False

    async def stop() -> None:
        nonlocal stopped
        await termination()
        stopped = True

    asyncio.run(together(stop(), npus(), probes(copy, partial(asyncio.sleep, 0), Links(), nothing)))
    if stopped:
        sys.exit(0)


def start_daemon(flags: Flags, arguments: list[str]) -> tuple[argparse.Namespace, ProbeSocket | None]:
    """Everything that a wrong flag can break is tried here, so that it stops the start."""
    options = flags.parse_args(arguments)
    if options.version:
        print(version())
        flags.exit()
    as_json = options.log_format == "json" if options.log_format else not sys.stdout.isatty()
    log_file = Path(options.log_file) if options.log_file else None
    configure_logs(LogSettings(options.log_level, as_json, log_file, options.log_backups))
    if not options.enable_healthz:
        return options, None
    return options, ProbeSocket(
        listen(flags, "healthz-address", *options.healthz_address), _tls(flags, options)
    )


def node_name(flags: Flags) -> str:
    name = os.environ.get("NODE_NAME", "").strip()
    if not name:
        flags.error("NODE_NAME is not set. In a pod, fill it from the field spec.nodeName")
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", name):
        flags.error(f"NODE_NAME {name!r} is no valid node name")
    return name


async def probes(
    probe_socket: ProbeSocket | None,
    may_load: Callable[[], Awaitable[object]],
    links: Links,
    collect: "Collect",
) -> None:
    if probe_socket is None:
        await asyncio.Future()
        return
    await may_load()
    module = await asyncio.to_thread(importlib.import_module, "npukube.daemon.probes")
    await module.serve_probes(*probe_socket, links, collect)


def _level(text: str) -> int:
    if text.lower() not in _LEVEL_NAMES:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(_LEVEL_NAMES)}")
    return _LEVEL_NAMES[text.lower()]


def address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    return host.strip("[]"), between(0, 65535)(port)


def listen(flags: Flags, flag: str, host: str, port: int) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        flags.error(f"--{flag}: cannot listen on {host}:{port}: {error.strerror}")


def _tls(flags: Flags, options: argparse.Namespace) -> ssl.SSLContext | None:
    if not (options.tls_cert_file or options.tls_private_key_file):
        return None
    if not (options.tls_cert_file and options.tls_private_key_file):
        flags.error("--tls-cert-file and --tls-private-key-file go together")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(options.tls_cert_file, options.tls_private_key_file)
    except OSError as error:
        flags.error(f"cannot load {options.tls_cert_file} with key {options.tls_private_key_file}: {error}")
    return context

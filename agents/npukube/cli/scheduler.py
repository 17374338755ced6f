"""`npukube scheduler`."""

import argparse
import ipaddress
import ssl
from functools import partial
from pathlib import Path

from npukube.cli.controllers import add_controller_flags, run_controller
from npukube.cli.daemons import address, listen, start_daemon
from npukube.cli.flags import Flags, between, names
from npukube.scheduler.daemon import Scheduler
from npukube.scheduler.server import Listeners
from npukube.scheduler.settings import COMPONENT, Settings

SHORTEST_TOKEN = 16


def main(arguments: list[str]) -> None:
    flags = scheduler_flags()
    options, probe_socket = start_daemon(flags, arguments)
    profiles = options.kube_schedulers | ({options.route_to} - {""})
    settings = Settings(profiles, options.route_to, options.gang_timeout)
    run_controller(COMPONENT, options, probe_socket, partial(Scheduler, settings, _listeners(flags, options)))


def scheduler_flags() -> Flags:
    flags = Flags("scheduler", "Choose nodes and chips for stock Volcano and kube-scheduler.")
    flags.flag(
        "credentials", type=Path, metavar="DIR",
        help="has tls.crt, tls.key, ca.crt and token; without it --secure-address is not served",
    )  # fmt: skip
    flags.flag(
        "secure-address", type=address, default="11261", metavar="[HOST:]PORT",
        help="the webhooks, and the extender for a kube-scheduler with a certificate from ca.crt (11261)",
    )  # fmt: skip
    flags.flag(
        "volcano-address",
        type=address,
        metavar="[HOST:]PORT",
        help="Volcano's extender, which holds no chips",
    )
    flags.flag(
        "local-address", type=_loopback, metavar="HOST:PORT",
        help="the extender on loopback and without TLS, for a kube-scheduler in the same pod",
    )  # fmt: skip
    flags.flag(
        "kube-schedulers", type=names, default="default-scheduler", metavar="LIST",
        help="the scheduler names that kube-scheduler serves (%(default)s); any other is taken for Volcano",
    )  # fmt: skip
    flags.flag(
        "route-to", default="", metavar="NAME", help="give the default scheduler's NPU pods to this one"
    )
    flags.flag(
        "gang-timeout", type=between(1.0, 3600.0), default=60.0, metavar="SECONDS",
        help="take a gang back when none of its remaining pods has been bound for so long (%(default)g)",
    )  # fmt: skip
    add_controller_flags(flags, port=11260)
    return flags


def _loopback(text: str) -> tuple[str, int]:
    host, port = address(text)
    try:
        if ipaddress.ip_address(host).is_loopback:
            return host, port
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no loopback address, and whoever reaches it can bind pods")


def _listeners(flags: Flags, options: argparse.Namespace) -> Listeners:
    if not (options.credentials or options.local_address):
        flags.error("no scheduler could have a pod bound: give --credentials or --local-address")
    tls, token = _credentials(flags, options.credentials) if options.credentials else (None, "")
    addresses = {
        "secure-address": options.credentials and options.secure_address,
        "local-address": options.local_address,
        "volcano-address": options.volcano_address,
    }
    secure, local, volcano = (
        listen(flags, flag, *where) if where else None for flag, where in addresses.items()
    )
    return Listeners(secure, tls, token, local, volcano)


def _credentials(flags: Flags, directory: Path) -> tuple[ssl.SSLContext, str]:
    # Not the default context, which would trust the system's CAs for clients too.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_OPTIONAL
    try:
        token = (directory / "token").read_text(encoding="utf-8-sig").strip()
        context.load_cert_chain(directory / "tls.crt", directory / "tls.key")
        context.load_verify_locations(directory / "ca.crt")
    except (OSError, UnicodeError) as error:
        flags.error(
            f"--credentials: cannot load tls.crt, tls.key, ca.crt and token from {directory}: {error}"
        )
    if len(token) < SHORTEST_TOKEN:
        flags.error(f"--credentials: the token must have {SHORTEST_TOKEN} characters or more")
    return context, token

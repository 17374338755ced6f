"""`npukube clusterd`."""

from functools import partial

from npukube.cli.controllers import add_controller_flags, run_controller
from npukube.cli.daemons import address, start_daemon
from npukube.cli.flags import Flags, between, boolean
from npukube.clusterd.daemon import COMPONENT, Clusterd
from npukube.clusterd.gathering import Settings
from npukube.clusterd.receiver import CannotListenError


def main(arguments: list[str]) -> None:
    flags = clusterd_flags()
    options, probe_socket = start_daemon(flags, arguments)
    host, port = options.grpc_address
    host = "127.0.0.1" if options.loopback_grpc else host or "::"
    listen_on = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    build = partial(Clusterd, Settings(options.separate_silent_nodes, options.report_timeout))
    try:
        run_controller(COMPONENT, options, probe_socket, build, lambda built: built.receiver.serve(listen_on))
    except* CannotListenError:
        flags.error(f"--grpc-address: cannot listen on {listen_on}")


def clusterd_flags() -> Flags:
    flags = Flags("clusterd", "Gather the nodes' reports into the cluster-info ConfigMaps.")
    flags.flag(
        "grpc-address", type=address, default="8899", metavar="[HOST:]PORT",
        help="where NodeD reports storage faults (%(default)s)",
    )  # fmt: skip
    flags.flag(
        "loopback-grpc", "useProxy", type=boolean, default=False,
        help="serve gRPC on 127.0.0.1 only, for a proxy in the pod",
    )  # fmt: skip
    flags.flag(
        "separate-silent-nodes", type=boolean, default=True,
        help="keep new pods off a node whose NodeD has died",
    )  # fmt: skip
    flags.flag(
        "report-timeout", type=between(1, 86400), default=900, metavar="SECONDS",
        help="after which a device plugin that has written nothing is shown as silent (%(default)s)",
    )  # fmt: skip
    add_controller_flags(flags, port=11253)
    return flags

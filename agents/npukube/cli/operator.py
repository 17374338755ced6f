"""`npukube operator`."""

from functools import partial
from pathlib import Path

from npukube.cli.controllers import add_controller_flags, run_controller
from npukube.cli.daemons import start_daemon
from npukube.cli.flags import Flags, boolean
from npukube.operator.daemon import COMPONENT, Operator, Settings


def main(arguments: list[str]) -> None:
    options, probe_socket = start_daemon(operator_flags(), arguments)
    settings = Settings(options.gang_scheduling, options.shared_directory)
    run_controller(COMPONENT, options, probe_socket, partial(Operator, settings))


def operator_flags() -> Flags:
    flags = Flags("operator", "Run AscendJobs, and write every job's hccl.json.")
    flags.flag(
        "gang-scheduling", "enableGangScheduling", type=boolean, default=True,
        help="give each AscendJob a PodGroup, if Volcano is installed",
    )  # fmt: skip
    flags.flag(
        "shared-directory", type=Path, default="/user/mindx-dl/ranktable", metavar="DIR",
        help="for the tables of jobs that have a volume named ranktable (%(default)s)",
    )  # fmt: skip
    add_controller_flags(flags, port=11254)
    return flags

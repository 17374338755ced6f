"""`npukube operator`."""

import argparse
import re
from functools import partial
from pathlib import Path

from npukube.cli.controllers import add_controller_flags, run_controller
from npukube.cli.daemons import start_daemon
from npukube.cli.flags import Flags, boolean
from npukube.operator.daemon import COMPONENT, Operator, Settings


def main(arguments: list[str]) -> None:
    options, probe_socket = start_daemon(operator_flags(), arguments)
    settings = Settings(options.gang_scheduling, options.shared_directory, options.scheduler_name)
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
    flags.flag(
        "scheduler-name", type=_scheduler_name, default="", metavar="NAME",
        help="for the pods of an AscendJob that has no PodGroup (default: the cluster's default scheduler)",
    )  # fmt: skip
    # Writes are limited by how many are in flight, and the API server's own fairness sets the rate.
    flags.without_effect("kubeApiQps", float)
    flags.without_effect("kubeApiBurst", int)
    flags.unsupported("isCompress", boolean, False, "compressing rotated logs")
    add_controller_flags(flags, port=11252)
    return flags


def _scheduler_name(text: str) -> str:
    """A bad one would make every job's pods invalid."""
    label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
    if text and (len(text) > 253 or not re.fullmatch(rf"{label}(\.{label})*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is no valid scheduler name")
    return text

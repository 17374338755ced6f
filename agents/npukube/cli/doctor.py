"""`npukube doctor`: checks of the cluster or of this host, each finding with its fix."""

import argparse
import asyncio
import os
import sys
import time
from functools import partial
from pathlib import Path

from npukube.admin.doctor.checks import CLUSTER_CHECKS, LOCAL_CHECKS
from npukube.admin.doctor.findings import Result, examine, is_well
from npukube.admin.doctor.gather_cluster import gather_cluster
from npukube.admin.doctor.gather_driver import gather_driver
from npukube.admin.doctor.gather_machine import gather_machine
from npukube.admin.doctor.text import render
from npukube.admin.errors import AdminError
from npukube.admin.names import bare_node_name
from npukube.admin.terminal import style_for
from npukube.cli.asking import ask, cluster_parser, print_json
from npukube.cli.driver import open_driver
from npukube.cli.ending import finish
from npukube.cli.flags import between, host_path
from npukube.cli.probes import probes_of
from npukube.deviceplugin.host import node_numbers
from npukube.host.kubelet import DEFAULT_ROOT
from npukube.kube.client import Client


def main(arguments: list[str]) -> int:
    parser = cluster_parser("doctor", "Exits with 1 if a check fails, or if none could be made.")
    parser.add_argument(
        "nodes",
        nargs="*",
        type=bare_node_name,
        metavar="NODE",
        help="leave out what concerns only other nodes",
    )
    local = parser.add_argument_group("on a node")
    local.add_argument("--local", action="store_true", help="check this host, and ask no cluster")
    local.add_argument("--host-root", type=Path, metavar="DIR", help="where the host's files are mounted")
    local.add_argument(
        "--kubelet-root", type=host_path, metavar="DIR", help="the host's path; default: %(default)s",
        default=os.environ.get("NPUKUBE_KUBELET_ROOT") or str(DEFAULT_ROOT),
    )  # fmt: skip
    local.add_argument(
        "--driver-timeout", type=between(0.1, 600.0), default=5.0, metavar="SECONDS",
        help="for each answer of the driver (%(default)g)",
    )  # fmt: skip
    options = parser.parse_intermixed_args(arguments)
    if options.local and options.nodes:
        parser.error("--local checks this host, and takes no NODE")
    if options.host_root and not options.local:
        parser.error("--host-root needs --local")
    if options.host_root and not options.host_root.is_dir():
        parser.error(f"--host-root: {options.host_root} is not a directory")
    if options.local:
        return finish(parser.prog, lambda: _show(_examine_host(options), options.output))

    async def check(client: Client) -> int:
        cluster = await gather_cluster(client, frozenset(options.nodes), time.time)
        results = examine(CLUSTER_CHECKS, cluster)
        if all(each.status == "skipped" for each in results):
            raise AdminError(f"no check could be made: {results[0].skipped}")
        return _show(results, options.output)

    return ask(parser.prog, options, check)


def _examine_host(options: argparse.Namespace) -> list[Result]:
    root = (options.host_root or Path("/")).absolute()
    opener, in_dev = partial(open_driver, os.environ, root), node_numbers(root, "davinci")
    driver = asyncio.run(gather_driver(opener, in_dev, options.driver_timeout))
    return examine(LOCAL_CHECKS, gather_machine(str(root), options.kubelet_root, driver, probes_of(root)))


def _show(results: list[Result], output: str) -> int:
    if output == "json":
        print_json({"ok": is_well(results), "checks": results})
    else:
        print(render(results, style_for(sys.stdout, os.environ)))
    return int(not is_well(results))

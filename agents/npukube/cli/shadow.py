"""`npukube shadow`."""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import structlog

from npukube.admin.errors import AdminError
from npukube.admin.terminal import style_for
from npukube.cli.asking import ask, cluster_parser, print_json
from npukube.cli.deviceplugin import plugin_flags, plugin_settings
from npukube.cli.driver import open_driver
from npukube.cli.ending import finish
from npukube.cli.flags import between
from npukube.daemon.tasks import together
from npukube.deviceplugin.hardware import INIT_PATIENCE
from npukube.deviceplugin.settings import Settings
from npukube.driver.dcmi import Dcmi, DcmiError
from npukube.driver.deadline import DriverTimeoutError, Lane
from npukube.driver.loader import DriverUnavailableError
from npukube.kube.client import Client
from npukube.shadow import output, profile
from npukube.shadow.differences import differences
from npukube.shadow.understudy import Understudy

PAUSE = 1.0


def main(arguments: list[str]) -> int:
    parser = cluster_parser(
        "shadow",
        "On a node that the vendor's plugin serves: print how what we would publish differs. Changes nothing."
        " Exits with 1 if a difference is not known to be harmless.",
    )
    parser.epilog = (
        "It also takes the flags of `npukube device-plugin`, such as --host-root and --plugin-dir."
    )
    parser.add_argument("--node", default=os.environ.get("NODE_NAME"), help="this node; default: NODE_NAME")
    parser.add_argument(
        "--wait", type=between(0.0, 3600.0), default=20.0, metavar="SECONDS",
        help="how long to give the other plugin and the kubelet to catch up (%(default)g)",
    )  # fmt: skip
    parser.add_argument(
        "--save-profile", metavar="FILE",
        help="only save the driver's answers, for `fakedev init`; needs no cluster. - for standard output",
    )  # fmt: skip
    flags = plugin_flags()
    flags.prog = parser.prog
    if {"-h", "--help"} & set(arguments):
        parser.parse_args(["--help"])
    plugin_options, others = flags.parse_known_args(arguments)
    options = parser.parse_args(others)
    settings = plugin_settings(plugin_options, options.node or "")
    if options.save_profile:
        save = partial(_save, settings, options.save_profile)
        return finish(parser.prog, save, AdminError, DcmiError, DriverTimeoutError)
    if not options.node:
        parser.error("name this node with --node or NODE_NAME")
    return ask(parser.prog, options, partial(_compare, settings, options))


def _save(settings: Settings, name: str) -> int:
    async def record() -> object:
        return await profile.record(await _open(settings), settings.driver_timeout)

    text = json.dumps(asyncio.run(record()), indent=1) + "\n"
    if name == "-":
        sys.stdout.write(text)
    else:
        Path(name).write_text(text)
    return 0


async def _open(settings: Settings) -> Dcmi:
    """The plugin would wait for a driver. A command says at once that there is none."""

    def start() -> Dcmi:
        dcmi = open_driver(os.environ, settings.host_root)
        dcmi.init()
        return dcmi

    try:
        return await Lane("opening", settings.driver_timeout).run(start, INIT_PATIENCE)
    except (DriverUnavailableError, DcmiError, DriverTimeoutError) as error:
        raise AdminError(str(error)) from error


async def _compare(settings: Settings, options: argparse.Namespace, client: Client) -> int:
    # The plugin's parts log as in a daemon, and all that matters of that is in the result.
    structlog.configure(processors=[], logger_factory=structlog.ReturnLoggerFactory())
    dcmi = await _open(settings)
    try:
        scratch = tempfile.TemporaryDirectory(prefix="npukube-shadow-")
        understudy = Understudy(settings, dcmi, client, Path(scratch.name))
    except OSError as error:
        raise AdminError(f"cannot copy the plugin's saved state to a temporary directory: {error}") from error
    with scratch:
        comparing = asyncio.create_task(_settle(understudy, options))
        await together(understudy.run(), asyncio.wait([comparing]))
    return comparing.result()


async def _settle(understudy: Understudy, options: argparse.Namespace) -> int:
    """The vendor's plugin publishes every 5 s and the kubelet every 10 s, so a difference may pass."""
    deadline = time.monotonic() + options.wait
    while True:
        scene = await understudy.look()
        found = differences(scene)
        agrees = all(each.is_harmless for each in found)
        if agrees or time.monotonic() >= deadline:
            break
        await asyncio.sleep(PAUSE)
    if options.output == "json":
        print_json(output.as_data(options.node, scene.snapshot, found))
    else:
        print(
            "\n".join(output.as_lines(options.node, scene.snapshot, found, style_for(sys.stdout, os.environ)))
        )
    return int(not agrees)

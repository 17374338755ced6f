"""`npukube hook`."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

from npukube.cli.bundle import hook_files
from npukube.cli.ending import finish
from npukube.cli.flags import between
from npukube.installer.commands import Installer
from npukube.installer.engines import ENGINES, choose_engine
from npukube.installer.hostfiles import HostFiles
from npukube.installer.model import InstallError
from npukube.installer.service import Service


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if not options.root.is_dir():
        parser.error(f"--root: {options.root} is not a directory")
    if options.purge and options.action != "uninstall":
        parser.error("--purge goes with uninstall")
    try:
        return finish(parser.prog, partial(_run, options))
    except InstallError as error:  # It may have a second line, on what was undone.
        print(f"npukube hook: {error}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="npukube hook",
        description="Make the runtime hook a container engine's default runtime, or undo that.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("action", choices=("install", "uninstall", "status"))
    add("--engine", choices=ENGINES, help="default: the first of these that runs. k3s stands for RKE2 too")
    add(
        "--config",
        type=os.path.abspath,
        metavar="PATH",
        help="the engine's config file, as the host names it",
    )
    add("--root", type=Path, default="/", metavar="DIR", help="in a pod, where the host's / is mounted")
    add("--dry-run", action="store_true", help="show the diff, and change nothing")
    add("--purge", action="store_true", help="with uninstall: also remove the runtime's entry and files")
    add(
        "--timeout", type=between(1.0, 3600.0), default=120.0, metavar="SECONDS",
        help="for the engine to come up again (%(default)g)",
    )  # fmt: skip
    restart = parser.add_mutually_exclusive_group()
    restart.add_argument(
        "--restart", action="store_true", help="restart the engine through systemd, if needed"
    )
    restart.add_argument(
        "--restart-command", metavar="CMD", help="the same, with a shell command on the host"
    )
    return parser


def _run(options: argparse.Namespace) -> int:
    files = HostFiles(options.root.resolve())
    engine = choose_engine(files, options.engine, options.config)
    engine = engine._replace(restart_command=options.restart_command or engine.restart_command)
    installer = Installer(
        files,
        engine,
        Service(files, engine, options.timeout),
        say=partial(print, flush=True),
        dry_run=options.dry_run,
        may_restart=bool(options.restart or options.restart_command),
    )
    if options.action == "status":
        return 0 if installer.status(hook_files()) else 1
    if options.action == "install":
        installer.install(hook_files())
    else:
        installer.uninstall(options.purge)
    return 0

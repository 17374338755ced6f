"""What the commands share that talk to a cluster: kubectl's flags, and errors of one line."""

import argparse
import asyncio
import logging
import os
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import msgspec
import structlog

from npukube.admin.errors import AdminError
from npukube.admin.names import could_exist
from npukube.admin.terminal import plain_json
from npukube.cli.ending import finish
from npukube.kube.api import ApiError
from npukube.kube.client import Client

USER_AGENT = "npukube-cli"


def cluster_parser(command: str, description: str, reports: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"npukube {command}", description=description, allow_abbrev=False)
    parser.add_argument("--kubeconfig", metavar="FILE", help="default: KUBECONFIG, else ~/.kube/config")
    parser.add_argument("--context", metavar="NAME", help="of the kubeconfig")
    parser.add_argument("-n", "--namespace", type=_namespace, metavar="NAME", help="default: the context's")
    if reports:
        parser.add_argument("-o", "--output", choices=("text", "json"), default="text")
    return parser


def ask(prog: str, options: argparse.Namespace, command: Callable[[Client], Awaitable[int]]) -> int:
    """Returns the exit status: the command's own, or 1 if it could not do its work."""

    async def run() -> int:
        client = Client(_credentials(options), USER_AGENT, partial(asyncio.sleep, 0), options.context)
        try:
            return await command(client)
        finally:
            await client.close()

    # Shared code logs as in a daemon, and structlog's default is stdout.
    structlog.configure(
        processors=[structlog.processors.KeyValueRenderer(key_order=["event"])],
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
    return finish(prog, lambda: asyncio.run(run()), AdminError, ApiError)


def print_json(value: object) -> None:
    print(plain_json(msgspec.json.format(msgspec.json.encode(value)).decode()))


def _namespace(text: str) -> str:
    if text and not could_exist(text):
        raise argparse.ArgumentTypeError(f"{text!r} is no valid name")
    return text


def _credentials(options: argparse.Namespace) -> dict[str, str]:
    """In kubectl's order, in which a pod's own come last."""
    usual = Path.home() / ".kube/config"
    named = options.kubeconfig or os.environ.get("KUBECONFIG")
    if not named and not usual.exists() and (host := os.environ.get("KUBERNETES_SERVICE_HOST")):
        return {"KUBERNETES_SERVICE_HOST": host}
    if not any(map(os.path.isfile, (paths := named or str(usual)).split(os.pathsep))):
        raise AdminError(f"no cluster: the kubeconfig {paths} does not exist")
    return {"KUBECONFIG": paths}

"""`npukube cordon`."""

import argparse
from collections.abc import Awaitable, Callable

from npukube.admin.cordon import Switchboard
from npukube.admin.names import bare_node_name
from npukube.admin.terminal import plain
from npukube.cli.asking import ask, cluster_parser
from npukube.cli.flags import between
from npukube.kube.client import Client
from npukube.wire.cordon import LONGEST_REASON

CHIP_TIMEOUT = 10
# Loading a driver talks to every card.
MAINTENANCE_TIMEOUT = 60


def main(arguments: list[str]) -> int:
    parser = switch_parser(
        "cordon", "Give a chip no new work, or release a node's driver. Pods keep running."
    )
    parser.add_argument("--reason", metavar="TEXT", type=_reason, help="required for a chip")
    options = parse_switch(parser, arguments)
    if options.maintenance:
        return switch(parser, options, lambda board: board.begin_maintenance(options.reason or ""))
    if not options.reason:
        parser.error("say why with --reason")
    return switch(parser, options, lambda board: board.cordon(options.chip, options.reason))


def switch_parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = cluster_parser(command, description, reports=False)
    parser.add_argument("node", type=bare_node_name, metavar="NODE")
    parser.add_argument("chip", metavar="CHIP", nargs="?", help="its physical id, as 3 or Ascend910-3")
    parser.add_argument("--maintenance", action="store_true", help="the whole driver, in place of a chip")
    parser.add_argument(
        "--timeout", type=between(0.0, 3600.0), metavar="SECONDS",
        help=f"to wait for the plugin, if not 0 ({CHIP_TIMEOUT}; for maintenance {MAINTENANCE_TIMEOUT})",
    )  # fmt: skip
    return parser


def parse_switch(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    options = parser.parse_intermixed_args(arguments)
    if options.maintenance == (options.chip is not None):
        parser.error("give either CHIP or --maintenance")
    if options.timeout is None:
        options.timeout = MAINTENANCE_TIMEOUT if options.maintenance else CHIP_TIMEOUT
    return options


def switch(
    parser: argparse.ArgumentParser,
    options: argparse.Namespace,
    action: Callable[[Switchboard], Awaitable[None]],
) -> int:
    async def command(client: Client) -> int:
        await action(Switchboard(client, options.node, options.timeout, _say))
        return 0

    return ask(parser.prog, options, command)


def _say(line: str) -> None:
    print(plain(line), flush=True)


def _reason(text: str) -> str:
    if len(text) > LONGEST_REASON or not text.isprintable():
        raise argparse.ArgumentTypeError(f"must be one line of at most {LONGEST_REASON} characters")
    return text.strip()

"""`npukube status`."""

import argparse
import contextlib
import os
import sys
import time
from functools import partial

from npukube.admin.names import bare_node_name
from npukube.admin.status.model import Report
from npukube.admin.status.survey import Survey
from npukube.admin.status.text import render
from npukube.admin.terminal import screenful, style_for
from npukube.cli.asking import ask, cluster_parser, print_json
from npukube.kube.client import Client


def main(arguments: list[str]) -> int:
    parser = cluster_parser(
        "status", "Show every node's chips, and who has them. Pods of all namespaces count."
    )
    parser.add_argument(
        "nodes", nargs="*", type=bare_node_name, metavar="NODE", help="default: all that have NPUs"
    )
    parser.add_argument("-l", "--selector", default="", metavar="LABELS", help="of nodes, as for kubectl")
    parser.add_argument("--all", action="store_true", help="give every node its own row, with its pods")
    parser.add_argument("-w", "--watch", action="store_true", help="show it anew at each change")
    options = parser.parse_intermixed_args(arguments)
    return ask(parser.prog, options, partial(_status, options))


async def _status(options: argparse.Namespace, client: Client) -> int:
    survey = Survey(client, options.nodes, options.selector)
    await survey.load()
    is_redrawn = options.watch and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"

    def show(report: Report) -> None:
        if options.output == "json":
            return print_json(report)
        style = style_for(sys.stdout, os.environ)
        text = render(report, style, time.time(), is_unfolded=options.all or bool(options.nodes))
        if is_redrawn:
            return print(screenful(text, os.get_terminal_size()), end="")
        return print(text, end="\n\n" if options.watch else "\n")

    if not options.watch:
        show(survey.report(time.time()))
        return 0
    shown = None
    async with contextlib.aclosing(survey.changes()) as changes:
        async for _ in changes:
            if (report := survey.report(time.time())) != shown or (is_redrawn and options.output == "text"):
                show(shown := report)
                sys.stdout.flush()
    return 0

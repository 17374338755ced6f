"""`npukube explain`."""

import os
import sys
import time

from npukube.admin.causes import command
from npukube.admin.explain import targets
from npukube.admin.explain.answer import render, with_flags
from npukube.admin.explain.inquiry import Inquiry
from npukube.admin.terminal import style_for
from npukube.cli.asking import ask, cluster_parser, print_json
from npukube.kube.client import Client


def main(arguments: list[str]) -> int:
    parser = cluster_parser(
        "explain", "Say why a pod or job waits, or a chip is not offered, and what to do."
    )
    kinds = ", ".join(targets.PLURALS)
    parser.add_argument("what", nargs="+", metavar="WHAT", help=f"KIND/NAME ({kinds}), NAME, or chip NODE N")
    options = parser.parse_intermixed_args(arguments)
    try:
        query = targets.parse(options.what)
    except ValueError as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    flags = (f"--{name}={value}" for name in ("kubeconfig", "context") if (value := getattr(options, name)))

    async def explain(client: Client) -> int:
        inquiry = Inquiry(client, options.namespace or await client.default_namespace(), time.time)
        answer = with_flags(await inquiry.explain(query), command(*flags))
        if options.output == "json":
            print_json(answer)
        else:
            print(render(answer, style_for(sys.stdout, os.environ)))
        return 0

    return ask(parser.prog, options, explain)

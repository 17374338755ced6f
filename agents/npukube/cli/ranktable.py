"""`npukube ranktable generate`."""

import argparse
import os
import socket
from pathlib import Path

from npukube.cli.onhost import CommandError, read_chips, reporting_errors
from npukube.domain.ranks import RankedChip, Server, Setting, Table
from npukube.host.files import replace_file
from npukube.runtime.variables import parse_devices
from npukube.wire.ranktable import RankError, encode_table


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="npukube ranktable")
    generate = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "generate", help="write an hccl.json for a job on this host alone"
    )
    generate.add_argument(
        "chips", metavar="CHIPS", help="physical ids, in the order of their ranks: 4,7 or 0-3"
    )
    generate.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    generate.add_argument("--server-id", default=socket.gethostname(), help="default: the host's name")
    generate.add_argument(
        "--roce", action="store_true", help="insist on chip addresses, as HCCL_INTRA_ROCE_ENABLE=1 does"
    )
    chosen = parser.parse_args(arguments)
    return reporting_errors(generate.prog, lambda: _generate(chosen))


def _generate(chosen: argparse.Namespace) -> int:
    chips = read_chips(parse_devices(chosen.chips, "CHIPS"))
    if split := [number for number, chip in chips.items() if chip.vnpus]:
        raise CommandError(f"chip {split[0]} is split into vNPUs, and a rank needs a whole chip")
    ranked = [RankedChip(number, chip.spec.ip, rank) for rank, (number, chip) in enumerate(chips.items())]
    try:
        table = encode_table(
            Table([Server(chosen.server_id, ranked)]), Setting(roce_within_server=chosen.roce)
        )
    except RankError as error:
        raise CommandError(str(error)) from error
    if chosen.output is None:
        print(table.decode())
    elif chosen.output.exists() and not chosen.output.is_file():
        # Renaming would put a file in the place of /dev/null.
        raise CommandError(f"{chosen.output} is not a regular file")
    else:
        replace_file(os.path.realpath(chosen.output), table + b"\n", 0o644, durable=True)
    return 0

"""`npukube ranktable check` and `generate`."""

import argparse
import json
import os
from pathlib import Path

from npukube.admin import tablecheck, tablecheck_output
from npukube.admin.errors import AdminError
from npukube.admin.tablecheck_syntax import MOST_BYTES
from npukube.cli.ending import finish
from npukube.domain.families import ASCEND_310P, ASCEND_910A, ASCEND_A2, ASCEND_A3
from npukube.domain.ranks import RankedChip, Server, Setting, Table

_FAMILIES = {"910a": ASCEND_910A, "a2": ASCEND_A2, "a3": ASCEND_A3, "310p": ASCEND_310P}
_STANDARD_INPUT = 0


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="npukube ranktable")
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    check = commands.add_parser(
        "check",
        help="list what HCCL would refuse in an hccl.json",
        description=f"Exits with 1 if the table breaks a rule. It may have {MOST_BYTES // 2**20} MiB.",
    )
    check.add_argument("file", metavar="FILE", help="- for standard input")
    check.add_argument("-o", "--output", choices=("text", "json"), default="text")
    check.add_argument(
        "--family", type=str.lower, choices=_FAMILIES, help="default: only the rules that hold for all chips"
    )
    check.add_argument("--unequal-super-pods", action="store_true", help="allow them, as newer CANN does")
    generate = commands.add_parser("generate", help="write an hccl.json for a job on this host alone")
    generate.add_argument(
        "chips", metavar="CHIPS", help="physical ids, in the order of their ranks: 4,7 or 0-3"
    )
    generate.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    generate.add_argument("--server-id", default=os.uname().nodename, help="default: the host's name")
    for command in check, generate:
        command.add_argument(
            "--roce", action="store_true", help="insist on chip addresses, as HCCL_INTRA_ROCE_ENABLE=1 does"
        )
    chosen = parser.parse_args(arguments)
    if chosen.command == "check":
        return finish(check.prog, lambda: _check(chosen), AdminError)
    # Only this command needs the driver, whose modules would double the other's time.
    from npukube.cli.onhost import reporting_errors

    return reporting_errors(generate.prog, lambda: _generate(chosen))


def _check(chosen: argparse.Namespace) -> int:
    is_piped = chosen.file == "-"
    name = "(standard input)" if is_piped else chosen.file
    try:
        with open(_STANDARD_INPUT if is_piped else name, "rb", closefd=not is_piped) as file:
            raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise AdminError(f"cannot read {name}: {error.strerror}") from error
    setting = Setting(_FAMILIES.get(chosen.family), chosen.roce, chosen.unequal_super_pods)
    verdict = tablecheck.check(raw, setting)
    if chosen.output == "json":
        print(json.dumps(tablecheck_output.as_data(name, verdict), indent=2))
    else:
        print(tablecheck_output.as_text(name, verdict))
    return int(bool(verdict.findings))


def _generate(chosen: argparse.Namespace) -> int:
    from npukube.cli.onhost import CommandError, read_chips
    from npukube.host.files import replace_file
    from npukube.runtime.variables import parse_devices
    from npukube.wire.ranktable import RankError, encode_table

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

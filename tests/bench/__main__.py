"""`python -m tests.bench`: progress on standard error, then the tables on standard output."""

import argparse
import asyncio
import itertools
import os
import sys
import time
import traceback
from fnmatch import fnmatchcase
from pathlib import Path

from tests.bench import chart, table
from tests.bench.deviceplugin.sandbox import vendor_binary
from tests.bench.rows import Setting, Variant, discover
from tests.testbed import tools

PROFILES = ("910b", "910a", "910b-box16", "a3")
# Names for sets of rows.
SETS = {
    "node": [
        "allocate*",
        "annotate",
        "fault-*",
        "kubelet-*",
        "start-*",
        "idle-*",
        "noded-alarm",
        "container-*",
        "hook-*",
    ],
    "cluster": ["rank-table*", "clusterd-*", "job-*"],
    "commands": ["cli-*", "fleet-*"],
}


def main():
    benchmarks = discover()
    arguments = _parse_arguments(benchmarks)
    if obstacle := tools.obstacle():
        sys.exit(f"the test bed cannot run: {obstacle}")
    results = {row: {} for each in benchmarks for row in each.rows if _matches(row, arguments.rows)}
    chosen = [each for each in benchmarks if results.keys() & set(each.rows)]
    loads, failures = [os.getloadavg()[0]], 0
    for make_stage in dict.fromkeys(each.stage for each in chosen):
        with make_stage() as stage:
            for each in (each for each in chosen if each.stage is make_stage):
                failures += _run(each, stage, arguments, results)
                loads.append(os.getloadavg()[0])
    results = {row: by_variant for row, by_variant in results.items() if by_variant}
    print(*table.render(results, chosen), table.describe_machine(loads), sep="\n\n")
    if arguments.chart:
        arguments.chart.write_text(chart.render(results))
    if failures:
        sys.exit(f"{failures} measurements failed, and are in no table")


def _run(benchmark, stage, arguments, results) -> int:
    """Returns the number of failures. One of them must not cost a long run its other figures."""

    async def measure(variants):
        start_line = asyncio.Barrier(len(variants))
        settings = [Setting(stage, each, arguments.idle_minutes, start_line) for each in variants]
        return await asyncio.gather(*map(benchmark.measure, settings))

    variants, failures = _variants(benchmark, arguments), 0
    for group in [variants] if benchmark.at_once else [[each] for each in variants]:
        print(f"{benchmark.rows[0].name}: {'; '.join(map(table.describe, group))}", file=sys.stderr)
        start = time.monotonic()
        try:
            for variant, measured in zip(group, asyncio.run(measure(group)), strict=True):
                for row, samples in zip(benchmark.rows, measured, strict=True):
                    if samples and row in results:
                        results[row][variant] = samples
        except Exception:
            traceback.print_exc()
            failures += 1
        print(f"  took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return failures


def _variants(benchmark, arguments) -> list[Variant]:
    profiles = list(dict.fromkeys(arguments.profile or PROFILES[:1]))
    if benchmark.compared:
        delays, plugins = (
            dict.fromkeys(arguments.driver_delay or [0]),
            [False, True] if vendor_binary() else [False],
        )
        return list(itertools.starmap(Variant, itertools.product(profiles, [""], delays, plugins)))
    if any(benchmark.sizes):
        return [Variant(profiles[0], size) for size in benchmark.sizes if size in (arguments.size or [size])]
    return [Variant(profile) for profile in profiles]


def _matches(row, patterns) -> bool:
    return any(fnmatchcase(row.name, glob) for each in patterns for glob in SETS.get(each, [each]))


def _parse_arguments(benchmarks):
    rows = [row for each in benchmarks for row in each.rows]
    names = ", ".join(row.name for row in rows)
    sizes = list(dict.fromkeys(size for each in benchmarks for size in each.sizes if size))
    parser = argparse.ArgumentParser(prog="python -m tests.bench", epilog=f"rows: {names}")
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        default=["node", "cluster"],
        metavar="ROW",
        help="a name, a glob, or a set: node, cluster (the default is both) or commands",
    )
    add("--profile", action="append", choices=PROFILES, help=f"repeatable; default {PROFILES[0]}")
    add(
        "--driver-delay",
        action="append",
        type=int,
        metavar="MS",
        help="added to each driver call; repeatable",
    )
    add("--size", action="append", choices=sizes, help="of the commands' rows; repeatable; default all")
    add("--idle-minutes", type=int, default=1, metavar="N", help="6 covers the slow timers")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios to the vendor's figures there, as SVG")
    arguments = parser.parse_args()
    if arguments.idle_minutes < 1:
        parser.error("--idle-minutes must be at least 1")
    if min(arguments.driver_delay or [0]) < 0:
        parser.error("--driver-delay cannot be negative")
    if arguments.chart and not arguments.chart.parent.is_dir():
        parser.error(f"--chart: {arguments.chart.parent} is not a directory")
    if (binary := vendor_binary()) and not (
        binary.is_file() and binary.with_name("faultCode.json").is_file()
    ):
        parser.error(f"NPUKUBE_VENDOR_PLUGIN: {binary} must be a program with faultCode.json beside it")
    for pattern in arguments.rows:
        if not any(_matches(row, [pattern]) for row in rows):
            parser.error(f"no row matches {pattern!r}; the rows are {names}")
    return arguments


if __name__ == "__main__":
    main()

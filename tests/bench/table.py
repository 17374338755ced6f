"""The results, in the Markdown of docs/performance.md. They map each row to its samples by variant."""

import math
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from tests.bench.deviceplugin.idle import FAKE_ROWS


def render(results, benchmarks) -> Iterator[str]:
    sized = {row: each.sizes for each in benchmarks for row in each.rows if any(each.sizes)}
    plain = {row: found for row, found in results.items() if row not in sized and row not in FAKE_ROWS}
    for variant in our_variants(plain):
        yield f"### {describe(variant)}"
        yield _comparison({row: found for row, found in plain.items() if variant in found}, variant)
    if fake := {row: results[row] for row in FAKE_ROWS if row in results}:
        yield "### The fake driver's cost, which is taken out of the vendor's figures and left in ours"
        yield _by_variant(fake, describe)
    for sizes in dict.fromkeys(sized.values()):
        if rows := {row: found for row, found in results.items() if sized.get(row) == sizes}:
            yield f"### From {sizes[0]} to {sizes[-1]}: median (max)"
            yield _by_variant(rows, lambda variant: variant.size)


def our_variants(results) -> list:
    return list(dict.fromkeys(each for found in results.values() for each in found if not each.is_vendor))


def ratio(row, found, variant) -> float | None:
    """The vendor's median divided by ours, so that below 1 we lose."""
    samples = found.get(variant._replace(is_vendor=True))
    theirs, ours = median(samples) if samples else row.recorded, median(found.get(variant, [0]))
    return theirs / ours if theirs and min(theirs, ours) > 0 else None


def describe(variant) -> str:
    delay = f", driver calls of {variant.driver_delay} ms" if variant.driver_delay else ""
    return variant.size or ("Vendor, " if variant.is_vendor else "") + f"`{variant.profile}`{delay}"


def describe_machine(loads) -> str:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"Python {platform.python_version()}. "
        f"Load average during the run: {min(loads):.1f} to {max(loads):.1f}."
    )


def _comparison(results, variant) -> str:
    lines = []
    for row, found in results.items():
        ours, theirs = found[variant], found.get(variant._replace(is_vendor=True))
        is_figure = any(map(str.isdigit, row.vendor)) and "published" not in row.vendor
        vendor = _spread(row, theirs) if theirs else row.vendor + (", recorded" if is_figure else "")
        ours_cell = _spread(row, ours) + _verdict(row.is_met_by(median(ours)))
        times = ratio(row, found, variant)
        times_cell = f"{number(times)}x{_verdict(times >= (row.ratio or 0))}" if times else ""
        counts = str(len(ours)) + (f"; {len(theirs)}" if theirs else "")
        lines.append([row.title, ours_cell, vendor, times_cell, _target(row), counts])
    header = [
        "Measurement",
        "Ours: median (p95, max)",
        "Vendor",
        "Vendor / ours",
        "Target",
        "n: ours; vendor",
    ]
    return _markdown(header, lines)


def _by_variant(results, heading) -> str:
    variants = list(dict.fromkeys(each for found in results.values() for each in found))
    lines = []
    for row, found in results.items():
        counts = "; ".join(dict.fromkeys(str(len(samples)) for samples in found.values()))
        cells = [
            _spread(row, found[each], [1]) + _verdict(row.is_met_by(median(found[each])))
            if each in found
            else ""
            for each in variants
        ]
        lines.append([row.title, *cells, counts])
    return _markdown(["Measurement", *map(heading, variants), "n"], lines)


def _markdown(header, lines) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))


def _spread(row, samples, quantiles=(0.95, 1)) -> str:
    tails = (sorted(samples)[math.ceil(each * len(samples)) - 1] for each in quantiles)
    return _quantity(median(samples), row) + (f" ({', '.join(map(number, tails))})" if samples[1:] else "")


def _target(row) -> str:
    absolute = "" if row.target is None else ("under " if row.strict else "") + _quantity(row.target, row)
    return f"{absolute}; {row.ratio:g}x" if row.ratio else absolute


def _verdict(is_met) -> str:
    return "" if is_met else " **missed**"


def _quantity(value, row) -> str:
    return f"{number(value)} {row.unit}".strip()


def number(value) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3):.3g}"

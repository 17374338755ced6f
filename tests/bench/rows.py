"""What a benchmark is. Any module below this package adds one with the `benchmark` decorator."""

import asyncio
import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.testbed.cluster import Cluster


class Row(NamedTuple):
    name: str  # For the command line.
    title: str
    unit: str
    vendor: str = ""  # Recorded once, and not measured by this run.
    target: float | None = None  # For the median.
    strict: bool = False  # The median must be under the target, not merely reach it.
    ratio: float | None = None  # The target for the vendor's median divided by ours.
    recorded: float | None = None  # `vendor` in this row's unit, if the vendor's program is never run.

    def is_met_by(self, median) -> bool:
        return self.target is None or (median < self.target if self.strict else median <= self.target)


class Variant(NamedTuple):
    """One of the ways in which a run repeats a benchmark."""

    profile: str
    size: str = ""
    driver_delay: float = 0  # Milliseconds.
    is_vendor: bool = False


class Setting(NamedTuple):
    stage: object
    variant: Variant
    idle_minutes: int
    start_line: asyncio.Barrier  # Of the variants that run at once.

    @property
    def cluster(self) -> Cluster:
        return self.stage if isinstance(self.stage, Cluster) else self.stage.cluster

    @property
    def profile(self) -> str:
        return self.variant.profile


def control_plane() -> Cluster:
    return Cluster(nodes=0)


class Benchmark(NamedTuple):
    rows: tuple[Row, ...]
    # A coroutine function of a Setting. It returns a list of samples for each row, empty if it has none.
    measure: Callable
    stage: Callable = control_plane  # Makes a context, which all benchmarks that name it share.
    sizes: tuple[str, ...] = ("",)
    compared: bool = False  # It runs on both plugins, and at each speed of the driver.
    at_once: bool = False  # It mostly waits, so its variants run at the same time.


_benchmarks = []


def benchmark(*rows, **how):
    def register(measure):
        _benchmarks.append(Benchmark(rows, measure, **how))
        return measure

    return register


def discover() -> list[Benchmark]:
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    return _benchmarks

"""Counts the calls that a process makes to the fake libdcmi.so, and what they cost it."""

import ctypes
import mmap
import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from string import Template
from typing import NamedTuple

from fakedev.shim import find_compiler
from npukube.driver import abi

_COUNTERS = struct.Struct("=4q")
_SOURCE = Template(r"""
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct filter { unsigned long long words[$filter_words]; };
static struct { long long calls, cpu, first_cpu, first_bytes; } *counters;
static void *fake;

static long long cpu(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long resident(void) {
    long long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || fscanf(file, "%*d %lld", &pages) != 1) abort();
    fclose(file);
    return pages * getpagesize();
}

__attribute__((constructor)) static void load(void) {
    int file = open(getenv("METER_COUNTERS"), O_RDWR);
    counters = mmap(NULL, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    fake = dlopen(getenv("METER_LIBRARY"), RTLD_NOW);
    if (counters == MAP_FAILED || !fake) abort();
    close(file);
}

#define METERED(name, parameters, arguments) int name parameters { \
    int is_first = !__sync_fetch_and_add(&counters->calls, 1); \
    long long bytes = is_first ? resident() : 0, start = cpu(); \
    int result = ((int (*) parameters)dlsym(fake, #name)) arguments; \
    long long spent = cpu() - start; \
    __sync_fetch_and_add(&counters->cpu, spent); \
    if (is_first) counters->first_cpu = spent, counters->first_bytes = resident() - bytes; \
    return result; \
}
""")


class Reading(NamedTuple):
    calls: int
    cpu_ms: float
    # The first call starts an interpreter in a process that has none.
    first_ms: float
    first_mib: float


class Meter:
    """It takes the library's place, and passes every call on to it."""

    def __init__(self, library: Path, directory: Path):
        fake, counters = library.rename(directory / "fake.so"), directory / "counters"
        library.write_bytes(_front())
        counters.write_bytes(bytes(_COUNTERS.size))
        self.environ = {"METER_LIBRARY": fake, "METER_COUNTERS": counters}
        with counters.open("r+b") as file:
            self._counters = mmap.mmap(file.fileno(), 0)

    def reset(self):
        self._counters[:] = bytes(_COUNTERS.size)

    def read(self) -> Reading:
        calls, cpu, first_cpu, first_bytes = _COUNTERS.unpack(self._counters)
        return Reading(calls, cpu / 1e6, first_cpu / 1e6, first_bytes / 2**20)


@cache
def _front() -> bytes:
    c_types = {ctypes.c_int: "int", ctypes.c_uint32: "unsigned", abi.EventFilter: "struct filter"}
    source = _SOURCE.substitute(filter_words=ctypes.sizeof(abi.EventFilter) // 8)
    for name, types in abi.FUNCTIONS.items():
        parameters = ", ".join(f"{c_types.get(each, 'void *')} a{n}" for n, each in enumerate(types))
        arguments = ", ".join(f"a{n}" for n in range(len(types)))
        source += f"METERED({name}, ({parameters or 'void'}), ({arguments}))\n"
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "front.so")
        flags = ["-shared", "-fPIC", "-Wl,-z,nodelete", "-x", "c", "-", "-o", built, "-ldl"]
        subprocess.run([*find_compiler(), *flags], input=source, text=True, check=True)
        return built.read_bytes()

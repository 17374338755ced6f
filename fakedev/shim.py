"""Builds a libdcmi.so: generated C that forwards every call to the Python fake."""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from string import Template
from typing import Any

import fakedev
from fakedev.errors import FakeError
from fakedev.files import replace_file
from fakedev.store import Store
from npukube.driver import abi

# Python's functions are looked up at run time. So no headers are needed to build, and a process that already
# has an interpreter never gets a second one.
_RUNTIME = Template(r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define PYTHON(name, type, ...) ((type (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, name))

struct by_value { unsigned long long words[$by_value_words]; };
static void *table[$function_count];
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void start_python(void) {
    int *isolated = dlsym(RTLD_DEFAULT, "Py_IsolatedFlag"), *no_site = dlsym(RTLD_DEFAULT, "Py_NoSiteFlag");
    if (isolated) *isolated = 1;
    if (no_site) *no_site = 1;
    if (dlsym(RTLD_DEFAULT, "Py_SetProgramName")) {
        void *program = PYTHON("Py_DecodeLocale", void *, const char *, void *)($executable, NULL);
        PYTHON("Py_SetProgramName", void, void *)(program);
    }
    PYTHON("Py_InitializeEx", void, int)(0);
    PYTHON("PyEval_SaveThread", void *, void)();
}

static void fill_table(void) {
    char *script;
    if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized") && !dlopen($libpython, RTLD_NOW | RTLD_GLOBAL)) {
        fprintf(stderr, "fakedev: libdcmi.so needs the Python that built it: %s\n", dlerror());
        return;
    }
    if (!PYTHON("Py_IsInitialized", int, void)()) start_python();
    if (asprintf(&script, "exec(%s, {'table': %p})", $script, (void *)table) < 0) return;
    int gil = PYTHON("PyGILState_Ensure", int, void)();
    PYTHON("PyRun_SimpleStringFlags", int, const char *, void *)(script, NULL);
    PYTHON("PyGILState_Release", void, int)(gil);
    free(script);
}
""")

_FORWARDER = Template("""
int $name($parameters) {
    pthread_once(&once, fill_table);
    return table[$index] ? ((int (*)($parameters))table[$index])($arguments) : $failure;
}
""")

_SCRIPT = Template("""
import os, pathlib, sys
sys.path += [root for root in map(os.fsdecode, $roots) if root not in sys.path]
import fakedev.library
fakedev.library.fill_table(pathlib.Path(os.fsdecode($directory)), table)
""")


def find_compiler() -> list[str] | None:
    command = shlex.split(os.environ.get("CC", "")) or ["cc"]
    return command if shutil.which(command[0]) else None


def build_library(directory: Path, out: Path) -> None:
    if out.is_dir():
        raise FakeError(f"{out} is a directory; name the file to write, such as {out / abi.LIBRARY_NAME}")
    replace_file(out, compile_library(directory), 0o755)


def compile_library(directory: Path) -> bytes:
    """A libdcmi.so bound to this node, this Python and this copy of the package."""
    store = Store(directory)
    store.read()
    compiler = find_compiler()
    if compiler is None:
        raise FakeError("building libdcmi.so needs a C compiler: install gcc or clang, or name one in CC")
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, abi.LIBRARY_NAME)
        # nodelete: the vendor's programs unload the library and load it again, and Python cannot follow.
        flags = ["-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete", f"-Wl,-soname,{abi.LIBRARY_NAME}"]
        command = [*compiler, *flags, "-x", "c", "-", "-o", str(built), "-ldl"]
        result = subprocess.run(command, input=_source(store.directory), capture_output=True, text=True)
        if result.returncode:
            raise FakeError(f"{compiler[0]} could not build libdcmi.so: {result.stderr.strip()}")
        return built.read_bytes()


def shared_python() -> Path:
    """What a C or Go process must load. Some builds of Python come without it."""
    return Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))


def _source(directory: Path) -> str:
    # One directory in a wheel, two in a checkout.
    roots = [Path(fakedev.__file__).parents[1], Path(abi.__file__).parents[2]]
    script = _SCRIPT.substitute(roots=[bytes(root) for root in roots], directory=bytes(directory))
    runtime = _RUNTIME.substitute(
        by_value_words=ctypes.sizeof(abi.EventFilter) // 8,
        function_count=len(abi.FUNCTIONS),
        executable=_c_string(os.path.realpath(sys.executable)),
        libpython=_c_string(str(shared_python())),
        script=_c_string(repr(script)),
    )
    return runtime + "".join(_forwarder(index, name) for index, name in enumerate(abi.FUNCTIONS))


def _forwarder(index: int, name: str) -> str:
    types = abi.FUNCTIONS[name]
    return _FORWARDER.substitute(
        name=name,
        index=index,
        parameters=", ".join(f"{_c_type(ctype)} a{n}" for n, ctype in enumerate(types)) or "void",
        arguments=", ".join(f"a{n}" for n in range(len(types))),
        failure=abi.Code.INTERNAL_ERROR.value,
    )


def _c_type(ctype: Any) -> str:
    by_value = {ctypes.c_int: "int", ctypes.c_uint32: "unsigned", abi.EventFilter: "struct by_value"}
    return by_value.get(ctype, "void *")


def _c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'

"""Input far past a limit, in a process whose address space could not hold it."""

import subprocess
import sys
from pathlib import Path

_CAP = """
import resource, sys, psutil
from npukube.cli.main import main
from npukube.daemon.config import WatchedConfig
from npukube.host import mountlists
from tests.inputs.parsers import *
cap = psutil.Process().memory_info().vms + 192 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
"""
_SCRIPT = """
from pathlib import Path
from types import SimpleNamespace
from fakedev import recorded
from npukube.runtime.machine import Machine
from npukube.runtime.main import rewrite

def say(name, read):
    try:
        print(name, "->", read())
    except (ValueError, HookError, mountlists.MountListError, recorded.FakeError, LayoutError) as error:
        print(name, "->", error)

huge = Path(sys.argv[1])
absent = SimpleNamespace(object=None, synced=True)
say("config", lambda: WatchedConfig(absent, huge, faultconfig.parse_levels, {}, None).problem.value)
say("list", lambda: mountlists.read_list(str(huge.parent), huge.stem))
say("bundle", lambda: rewrite(str(huge), Machine(), "", ""))
say("profile", lambda: recorded.load(huge, 0))
say("layout", lambda: layouts.parse_layout("- a\\n" * 2**18))
aliases = "".join(f"- &a{n + 1} [{f'*a{n},' * 9}]\\n" for n in range(30))
say("aliases", lambda: layouts.parse_layout("- &a0 x\\n" + aliases))
say("variable", lambda: variables.parse_devices("0-128," * 2**17))
for name in ("AscendJob", "Volcano job", "Deployment"):
    text = PARSERS[name].sample.replace('"replicas": 2', '"replicas": 2147483646')
    say(name, lambda: PARSERS[name].read(text))
sys.stderr, sys.argv = sys.stdout, ["npukube", "ranktable", "check", str(huge)]
print("table -> ", end="")
main()
"""


def test_each_is_refused_with_its_limit(tmp_path):
    huge = tmp_path / "huge.list"
    with huge.open("wb") as file:
        file.truncate(4 * 2**30)
    huge.chmod(0o644)
    command = [sys.executable, "-c", _CAP + _SCRIPT, huge]
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=Path(__file__).parents[2], timeout=120
    )
    assert "Error" not in result.stderr + result.stdout
    said = dict(line.split(" -> ", 1) for line in result.stdout.splitlines() if " -> " in line)
    limits = {
        "config": "1048576",
        "list": "65536",
        "bundle": "16777216",
        "profile": "1048576",
        "layout": "16384",
        "aliases": "expected a YAML list",
        "variable": "4096",
        "AscendJob": "20000",
        "Volcano job": "20000",
        "Deployment": "20000",
        "table": "64 MiB",
    }
    assert {name: said.get(name) for name, limit in limits.items() if limit not in said.get(name, "")} == {}

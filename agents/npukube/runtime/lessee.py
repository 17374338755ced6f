"""Asks for a vNPU on a container's behalf. The driver is loaded in another process, never in the hook."""

from __future__ import annotations

import os
import sys

from npukube.runtime import oci
from npukube.runtime.errors import HookError

# Beyond the plugin's longest answer, and a driver that has to turn SR-IOV on.
TIMEOUT = 100

_PROGRAM = (
    "import sys; sys.path.insert(0, sys.argv[1]); from npukube.cli.leases import main; main(sys.argv[2:])"
)


def command(*arguments: object) -> list[str]:
    packages = os.path.abspath(__file__).rsplit("/", 3)[0]
    return [sys.executable, "-I", "-c", _PROGRAM, packages, *map(str, arguments)]


class Lessee:
    def __init__(self, config: oci.Json, state: str, creator: str) -> None:
        """`state` is where runc will keep the container, and `creator` the process that will become runc."""
        self._config = config
        self._state = os.path.abspath(state)
        self._creator = creator

    def acquire(self, chip: int, template: str) -> int:
        if sys.hexversion < 0x030B0000:
            raise HookError(f"ASCEND_VNPU_SPECS needs Python 3.11 or later, and {sys.executable} is older")
        _refuse_in_maintenance()
        vnpu = int(_run("acquire", self._state, self._creator, chip, template))
        # Without an environment of its own, a hook would inherit the container's.
        hook = {
            "path": sys.executable,
            "args": command("release", self._state, self._creator),
            "env": [f"{name}={value}" for name, value in _environment().items()],
            "timeout": TIMEOUT,
        }
        hooks = oci.entries(self._config, "hooks", "poststop")
        others = [each for each in hooks if _PROGRAM not in (each.get("args") or ())]
        oci.put(self._config, [*others, hook], "hooks", "poststop")
        return vnpu


def _refuse_in_maintenance() -> None:
    """Before any process loads the driver, which may be half replaced."""
    from npukube.host.kubelet import kubelet_directories
    from npukube.host.maintenance import saved_maintenance

    _, plugin_dir = kubelet_directories(os.environ)
    path = saved_maintenance(plugin_dir)
    if path:
        raise HookError(
            f"ASCEND_VNPU_SPECS: this node is in maintenance. Run `npukube uncordon NODE --maintenance`, "
            f"or remove {path} if the device plugin is gone for good"
        )


def _environment() -> dict[str, str]:
    """From the engine's."""
    kept = {
        name: os.environ[name] for name in sorted(os.environ) if name.startswith(("NPUKUBE_", "LD_LIBRARY_"))
    }
    return {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **kept}


def _run(*arguments: object) -> str:
    import subprocess

    try:
        ended = subprocess.run(
            command(*arguments), env=_environment(), cwd="/", capture_output=True, text=True, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise HookError(f"ASCEND_VNPU_SPECS: the driver did not answer in {TIMEOUT} s") from None
    if ended.returncode:
        cause = ended.stderr.strip().rpartition("\n")[2] or f"exit status {ended.returncode}"
        raise HookError(f"ASCEND_VNPU_SPECS: {cause}")
    # The driver may have printed before it.
    return ended.stdout.split()[-1]

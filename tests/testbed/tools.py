"""Where the test bed's programs are kept, and whether this machine can run them."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
SCRIPTS = Path(__file__).resolve().parent / "scripts"
TOOLS = Path(os.environ.get("TESTBED_TOOLS") or Path.home() / ".cache/npukube/testbed").resolve()

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_HOST_PROGRAMS = ("bash", "dpkg", "ip", "nsenter", "openssl", "pivot_root", "setsid", "unshare")

PINS = sorted(CHECKOUT.glob("deploy/image/*requirements.txt"))
BASE_IMAGE = TOOLS / "base.tar"
_BASE_PYTHON = "3.11"
WHEELS = TOOLS / f"wheels-{hashlib.sha256(b''.join(path.read_bytes() for path in PINS)).hexdigest()[:12]}"


def wheel_download(directory: Path, python: str, machine: str) -> list:
    """The command that fetches the pinned wheels for that Python on that kind of machine."""
    platforms = (f"--platform=manylinux{glibc}_{machine}" for glibc in ("2014", "_2_17", "_2_28"))
    pip = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:")
    return [*pip, f"--python-version={python}", *platforms, "--dest", directory, *(f"-r{p}" for p in PINS)]


# Each part's mark is made last, so that an interrupted installation is repeated.
_PARTS = {
    TOOLS / "installed": [SCRIPTS / "install.sh"],
    TOOLS / "installed-packagers": [SCRIPTS / "install-packagers.sh"],
    TOOLS / "installed-proxy": [SCRIPTS / "install-proxy.sh"],
    TOOLS / "installed-base": [SCRIPTS / "install-base.sh"],
    WHEELS / "installed": wheel_download(WHEELS, _BASE_PYTHON, os.uname().machine),
}


def obstacle() -> str | None:
    """Why a cluster cannot be started here and now, if there is a reason."""
    if reason := obstacle_to_running() or obstacle_to_installing():
        return reason
    return f"programs are missing from {TOOLS}: run `make testbed`" if _missing_parts() else None


def obstacle_to_running() -> str | None:
    if sys.platform != "linux":
        return "it needs Linux"
    if os.geteuid() != 0:
        return "it needs root"
    if not Path("/sys/fs/cgroup/memory").is_dir():
        return "it needs cgroup v1 or hybrid, and this machine has only v2"
    if not os.access("/sys/fs/cgroup/memory", os.W_OK):
        return "/sys/fs/cgroup is read-only"
    if missing := [name for name in _HOST_PROGRAMS if not shutil.which(name, path=_SYSTEM_PATH)]:
        return f"it needs {', '.join(missing)}"
    probe = subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], capture_output=True)
    return "this machine does not allow new namespaces" if probe.returncode else None


def obstacle_to_installing() -> str | None:
    if not _missing_parts():
        return None
    if not Path("/usr/share/keyrings/debian-archive-keyring.gpg").exists() or not shutil.which("apt-get"):
        return "installing it needs Debian 12 or later"
    return None if shutil.which("micromamba") else "installing it needs micromamba"


def install() -> None:
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with ThreadPoolExecutor() as pool:
            list(pool.map(_install_part, _missing_parts()))


def _missing_parts() -> list[Path]:
    return [mark for mark in _PARTS if not mark.exists()]


def _install_part(mark: Path) -> None:
    subprocess.run(_PARTS[mark], env=os.environ | {"TESTBED_TOOLS": str(TOOLS)}, check=True)
    mark.touch()

"""What an installed fake driver consists of, and how to tell it from a real one. No I/O."""

import shlex
from collections.abc import Mapping
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from fakedev import network
from fakedev.state import NodeState
from npukube.domain.families import ASCEND_310B
from npukube.driver.abi import LIBRARY_NAME

# Reserved for local use, so no kernel driver has it: opening gives ENXIO, or EPERM if the cgroup forbids it.
MAJOR = 60
# Above every physical and vNPU id.
_FIRST_MANAGER_MINOR = 2000
_MANAGERS = ("davinci_manager", "devmm_svm", "hisi_hdc")
_MANAGERS_310B = ("davinci_manager", "davinci_manager_docker", "svm0", "ts_aisle", "upgrade", "log_drv")

# Paths are relative to the root of the installation.
_DRIVER = "usr/local/Ascend/driver"
_VERSION_INFO = f"{_DRIVER}/version.info"
_HCCN_CONF = "etc/hccn.conf"
_LIBRARIES = (f"{_DRIVER}/lib64/driver/{LIBRARY_NAME}", f"usr/local/dcmi/{LIBRARY_NAME}")
NPU_SMI = "usr/local/bin/npu-smi"
EMPTY_DIRECTORIES = (f"{_DRIVER}/lib64/common", f"{_DRIVER}/include")
VNPU_PATTERN = "dev/vdavinci*"
DEVICE_PATTERNS = (VNPU_PATTERN, *(f"dev/{name}" for name in ("davinci*", *_MANAGERS, *_MANAGERS_310B)))
TELLTALE_FILES = (
    *_LIBRARIES,
    _VERSION_INFO,
    _HCCN_CONF,
    f"usr/lib64/{LIBRARY_NAME}",
    "etc/ascend_install.info",
)
_SIGNATURE = b"fakedev"


class File(NamedTuple):
    path: str
    content: bytes
    mode: int


def device_minors(node: NodeState) -> dict[str, int]:
    managers = _MANAGERS_310B if node.profile.family is ASCEND_310B else _MANAGERS
    chips: dict[str, int] = {f"dev/davinci{chip.ids.physical}": chip.ids.physical for chip in node.chips}
    others = {f"dev/{name}": minor for minor, name in enumerate(managers, _FIRST_MANAGER_MINOR)}
    return chips | vnpu_minors(node) | others


def vnpu_minors(node: NodeState) -> dict[str, int]:
    """Their ids start above the last physical id. A vNPU made for a VM is no device of the host."""
    slices = () if node.vm_mode else (piece for chip in node.chips for piece in chip.slices)
    return {f"dev/vdavinci{piece.id}": piece.id for piece in slices}


def files(node: NodeState, directory: Path, python: str, library: bytes) -> list[File]:
    """In the order to write them: version.info vouches for hccn.conf if the installation is cut short."""
    hccn_tool = shlex.join([python, "-I", "-m", "fakedev.hccn_tool", str(directory)])
    return [
        File(_VERSION_INFO, f"Version={node.profile.driver_version}\nInnerversion=fakedev\n".encode(), 0o444),
        *(File(path, library, 0o555) for path in _LIBRARIES),
        File(f"{_DRIVER}/tools/hccn_tool", f'#!/bin/sh\nexec {hccn_tool} "$@"\n'.encode(), 0o555),
        File(_HCCN_CONF, _hccn_conf(node).encode(), 0o644),
    ]


def signs_of_a_real_driver(contents: Mapping[str, bytes], majors: Mapping[str, int | None]) -> list[str]:
    """Given the telltale files and device nodes that exist, those that fakedev did not make."""
    ours = {path for path, content in contents.items() if _SIGNATURE in content}
    if _VERSION_INFO in ours:
        ours.add(_HCCN_CONF)  # Its format has no room for a signature.
    return sorted((contents.keys() - ours) | {path for path, major in majors.items() if major != MAJOR})


def _hccn_conf(node: NodeState) -> str:
    lines = []
    for chip in node.chips:
        if chip.ip:
            ip = ip_address(chip.ip)
            settings = (
                {"address": ip, "netmask": network.netmask(ip), "gateway": network.gateway(ip)}
                if ip.version == 4
                else {"IPv6address": ip, "IPv6netmask": network.prefix_length(ip)}
            )
            lines += [f"{key}_{chip.ids.physical}={value}\n" for key, value in settings.items()]
    return "".join(lines)

"""Where the kubelet's directories are, for programs that have no flags for them."""

import os
from collections.abc import Mapping
from pathlib import Path

DEFAULT_ROOT = Path("/var/lib/kubelet")


def kubelet_directories(environ: Mapping[str, str]) -> tuple[Path, Path]:
    """The kubelet's root, and the directory of its device plugins."""
    root = Path(environ.get("NPUKUBE_KUBELET_ROOT") or DEFAULT_ROOT)
    if os.path.isdir(root / "pod-resources") and not os.path.isdir(root / "device-plugins"):
        return root, DEFAULT_ROOT / "device-plugins"  # The kubelet's --root-dir does not move this one.
    return root, root / "device-plugins"

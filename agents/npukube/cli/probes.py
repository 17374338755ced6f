"""What `doctor --local` learns from the device plugin's and the installer's code, which it may not import."""

from functools import partial
from pathlib import Path

import grpc

from npukube.admin.doctor.findings import UnknownError
from npukube.admin.doctor.gather_machine import Probes
from npukube.admin.doctor.machine import Engine, Plugins
from npukube.deviceplugin.directory import OUR_SOCKET, VENDOR_SOCKET
from npukube.host.sockets import is_serving
from npukube.installer import cri
from npukube.installer.engines import choose_engine
from npukube.installer.hostfiles import HostFiles
from npukube.installer.model import BINARY, RUNTIME, InstallError


def probes_of(root: Path) -> Probes:
    return Probes(_plugins, partial(_engine, HostFiles(root)))


def _plugins(directory: Path) -> Plugins:
    ours, vendors = (
        [each.name for each in directory.glob("*.sock") if pattern.fullmatch(each.name) and is_serving(each)]
        for pattern in (OUR_SOCKET, VENDOR_SOCKET)
    )
    return Plugins(ours, vendors)


def _engine(files: HostFiles) -> Engine:
    """As it runs now, whatever its config file says."""
    try:
        engine = choose_engine(files, None, None)
        socket = files.locate(engine.socket)
        if (default := engine.ask_default(socket)) is None:
            raise UnknownError(f"{engine.name} does not answer on {engine.socket}")
        status = cri.verbose_status(socket).replace(b" ", b"") if engine.is_containerd else b""
    except (InstallError, grpc.RpcError) as error:
        raise UnknownError("no container engine answers on its usual socket") from error
    has_cdi = b'"enableCDI":true' in status if b'"enableCDI"' in status else None
    has_vendors = b"ascend-docker-runtime" in status if status else default == "ascend" or None
    return Engine(
        engine.name, default, default == RUNTIME and files.locate(BINARY).exists(), has_cdi, has_vendors
    )

"""Keeps npu-smi from taking a chip or slice from under a pod."""

import contextlib
import os
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path

from npukube.domain.devices import Part
from npukube.domain.ids import PhysicalId, VnpuId
from npukube.domain.vnpus import InUseError
from npukube.host.kubelet import kubelet_directories
from npukube.wire import reservation

# The plugin answers between admissions, and one of those may wait 15 s.
PLUGIN_TIMEOUT = 30


@contextlib.contextmanager
def reserve(environ: Mapping[str, str], chip: PhysicalId, vnpu: VnpuId | None) -> Iterator[None]:
    root, plugin_dir = kubelet_directories(environ)
    part = Part(chip, vnpu)
    with contextlib.ExitStack() as held:
        if os.path.isdir(plugin_dir):
            granted = [
                held.enter_context(_reservation(path, part)) for path in reservation.sockets_in(plugin_dir)
            ]
            if not any(granted):
                # Only here does npu-smi need more than the standard library.
                import asyncio

                from npukube.deviceplugin.offline import check_with_kubelet

                asyncio.run(check_with_kubelet(part, plugin_dir, root))
        yield


@contextlib.contextmanager
def _reservation(path: Path, part: Part) -> Iterator[bool]:
    """False if the socket is a leftover."""
    with socket.socket(socket.AF_UNIX) as plugin:
        plugin.settimeout(PLUGIN_TIMEOUT)
        answer = None
        try:
            with contextlib.suppress(ConnectionRefusedError, FileNotFoundError):
                plugin.connect(str(path))
                plugin.sendall(reservation.encode_request(part))
                with plugin.makefile(encoding="utf-8") as lines:
                    answer = lines.readline()
        except OSError as error:
            raise InUseError(f"cannot ask the device plugin whether a pod has {part}: {error}") from error
        if answer and answer != "\n":
            raise InUseError(answer.strip())
        try:
            yield bool(answer)
        except BaseException:
            plugin.detach()  # A call that timed out may yet go through, so hold on until the process ends.
            raise
        with contextlib.suppress(OSError):
            plugin.shutdown(socket.SHUT_WR)
            plugin.recv(1)

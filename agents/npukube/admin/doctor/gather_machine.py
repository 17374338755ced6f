"""Looks at a host once, and changes nothing on it."""

import os
import socket
import struct
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, TypeVar

import grpc
import msgspec
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from npukube.admin.doctor.arguments import flag_value
from npukube.admin.doctor.findings import Fact, UnknownError
from npukube.admin.doctor.machine import Driver, Engine, Machine, Plugins
from npukube.domain.devices import is_npu_resource
from npukube.domain.injection import device_nodes, shared_injection
from npukube.host import mountlists
from npukube.host.files import below
from npukube.host.needs import Host
from npukube.host.presence import may_have_npus
from npukube.host.sockets import is_serving
from npukube.kube.objects import Named
from npukube.kubelet.channel import CALL_TIMEOUT, socket_address
from npukube.kubelet.registration import KUBELET_SOCKET
from npukube.kubelet.stubs.podresources_pb2 import ContainerDevices
from npukube.wire import hook

T = TypeVar("T")


class Probes(NamedTuple):
    """What other parts of the product know how to find out. Either may raise UnknownError."""

    plugins: Callable[[Path], Plugins]
    engine: Callable[[], Engine]


class _Spec(msgspec.Struct):
    devices: list[Named]


def gather_machine(root: str, kubelet_root: str, driver: Driver, probes: Probes) -> Machine:
    host, plugin_dir = Host(root), Path(below(root, f"{kubelet_root}/device-plugins"))
    plugins = _fact(lambda: probes.plugins(_enterable(plugin_dir)))
    arguments = _fact(lambda: _plugin_arguments(plugin_dir, plugins.value))
    # A kubelet with another --root-dir moves this socket, and may leave its plugin directory where it was.
    pod_resources = Path(below(root, f"{kubelet_root}/pod-resources/{KUBELET_SOCKET}"))
    if not os.path.exists(pod_resources) and (
        told := flag_value(arguments.otherwise([]), "pod-resources-socket")
    ):
        pod_resources = Path(below(root, told))
    sockets = plugin_dir / KUBELET_SOCKET, pod_resources
    needed = [*device_nodes(driver.devices).values()]
    if spec := next(iter(driver.specs.values()), None):
        needed += shared_injection(spec, host.has).nodes.values()
    return Machine(
        may_have_npus(Path(root or "/")),
        driver,
        [path for path in needed if not host.has(path)],
        *_mount_lists(root, shared_injection(spec, lambda _: True).mounts if spec else ()),
        _fact(lambda: [str(each) for each in sockets if not is_serving(_enterable(each.parent) / each.name)]),
        plugins,
        _fact(lambda: _offered(pod_resources)),
        arguments,
        _described(root),
        # An engine is asked only if something depends on it.
        _fact(probes.engine) if _needs_engine(plugins, arguments) else Fact(UnknownError("not asked")),
    )


def _fact(read: Callable[[], T]) -> Fact[T]:
    try:
        return Fact(read())
    except (OSError, UnknownError) as error:
        return Fact(UnknownError(str(error)))


def _needs_engine(plugins: Fact[Plugins], arguments: Fact[list[str]]) -> bool:
    injection = flag_value(arguments.otherwise([]), "injection", "allocate")
    return injection != "allocate" or bool(plugins.otherwise(Plugins((), ())).vendors)


def _enterable(directory: Path) -> Path:
    """To someone who may not look, every socket would seem to be absent, or to be served."""
    kubelet = directory / KUBELET_SOCKET
    try:
        os.listdir(directory)
    except FileNotFoundError:
        return directory
    except PermissionError:
        raise UnknownError(f"only root can look into {directory}") from None
    if kubelet.exists() and not os.access(kubelet, os.W_OK) and os.geteuid():
        raise UnknownError(f"only root can connect to {kubelet}")
    return directory


def _plugin_arguments(plugin_dir: Path, plugins: Plugins) -> list[str]:
    """The kernel tells which process listens on a socket."""
    if not (sockets := plugins.ours or plugins.vendors):
        raise UnknownError("no plugin is serving, and its flags choose the path")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(CALL_TIMEOUT)
        probe.connect(str(plugin_dir / max(sockets)))
        pid, _, _ = struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if not pid:
        raise UnknownError("the plugin's process cannot be seen from here")
    return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).rstrip("\0").split("\0")


def _offered(path: Path) -> int:
    """The kubelet lists only healthy devices, and calls those of a plugin that has gone unhealthy."""
    with grpc.insecure_channel(socket_address(path), [("grpc.use_local_subchannel_pool", 1)]) as channel:
        method = "/v1.PodResourcesLister/GetAllocatableResources"
        call = channel.unary_unary(method, Empty.SerializeToString, Empty.FromString)
        try:
            fields = UnknownFieldSet(call(Empty(), timeout=CALL_TIMEOUT))
        except grpc.RpcError as error:
            raise UnknownError(f"the kubelet does not list its devices: {error.code().name}") from error
    # Field 1 has the devices.
    listed = (fields[at] for at in range(len(fields)))
    entries = (ContainerDevices.FromString(each.data) for each in listed if each.field_number == 1)
    return sum(len(each.device_ids) for each in entries if is_npu_resource(each.resource_name))


def _mount_lists(root: str, optional: Collection[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """`optional` are the driver's own files, of which a healthy host may lack some."""
    directory, bad, absent = below(root, mountlists.DIRECTORY), {}, {}
    for file in sorted(Path(directory).glob("*.list")):
        path = f"{mountlists.DIRECTORY}/{file.name}"
        try:
            lacking = mountlists.absent_from_host(directory, file.stem, root)
            if entries := [each for each in lacking if each not in optional]:
                absent[path] = entries
        except mountlists.MountListError as error:
            bad[path] = str(error)
    return bad, absent


def _described(root: str) -> set[str] | None:
    for directory in hook.SPEC_DIRECTORIES:
        try:
            text = Path(below(root, f"{directory}/{hook.SPEC_FILE}")).read_bytes()
            return {each.name for each in msgspec.json.decode(text, type=_Spec).devices}
        except FileNotFoundError:
            continue
        except (OSError, msgspec.DecodeError):
            break
    return None

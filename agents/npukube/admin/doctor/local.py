"""Checks of one host."""

from collections.abc import Iterator

from npukube.admin.doctor.addresses import address_problems
from npukube.admin.doctor.agents import BOTH_PLUGINS, ONE_PLUGIN
from npukube.admin.doctor.arguments import flag_value, is_off
from npukube.admin.doctor.findings import Problem, UnknownError
from npukube.admin.doctor.machine import Machine

_HERE = "this host"
_RELOAD = "look for the cause in `dmesg`, then reset the chip or reboot"


def driver(machine: Machine) -> Iterator[Problem]:
    found = machine.driver
    if not found.is_loaded and not machine.has_npus:
        cause, fix = "There is no Ascend device or driver", "in a pod, name the host's / with --host-root"
        yield Problem(cause, fix, _HERE, breaks=("driver", "host"))
    elif not found.is_loaded:
        # The loader knows the fix best.
        cause, _, fix = found.failure.partition(". Fix: ")
        fix = fix or "install the driver, or put its directory on LD_LIBRARY_PATH"
        yield Problem("The driver's library cannot be loaded", fix, _HERE, cause, ("driver",))
    elif found.failure:
        fix = "run as root, and wait if the host has just started; otherwise " + _RELOAD
        yield Problem("The driver lists no chips", fix, _HERE, found.failure, ("driver",))
    for where, error in found.unreadable.items():
        yield Problem("A chip does not answer", _RELOAD, where, error, () if found.specs else ("driver",))
    for chip in found.unlisted:
        yield Problem("A chip has a device node, and the driver does not list it", _RELOAD, f"chip {chip}")


def nodes(machine: Machine) -> Iterator[Problem]:
    _require_chips(machine)
    for path in machine.missing_nodes:
        fix = "the driver's kernel modules make it: load them again, or reboot"
        yield Problem("A device node is missing, so containers that need it cannot start", fix, path)


def mount_lists(machine: Machine) -> Iterator[Problem]:
    for path, error in machine.bad_lists.items():
        detail, _, fix = error.partition(". Fix: ")
        cause = "A mount list is refused, and so is each container that needs it"
        yield Problem(cause, fix or "correct the list", path, detail, breaks=("spec",))
    for path, entries in machine.absent_mounts.items():
        cause = "A mount list names paths that the host lacks, so containers start without them"
        fix = "create them, or take them off the list"
        yield Problem(cause, fix, path, ", ".join(entries), needs=("driver",), is_warning=True)


def kubelet(machine: Machine) -> Iterator[Problem]:
    for path in machine.silent_sockets.value:
        fix = "start the kubelet. If it has another --root-dir, give that to the chart and to this command"
        yield Problem("No kubelet listens on its socket", fix, path, breaks=("kubelet",), needs=("host",))


def plugin(machine: Machine) -> Iterator[Problem]:
    ours, vendors = machine.plugins.value
    needs = "driver", "kubelet"
    if ours and vendors:
        yield Problem(BOTH_PLUGINS, ONE_PLUGIN, _HERE, ", ".join(sorted([*ours, *vendors])))
    elif not (ours or vendors):
        fix = "start it. If it runs, its log says what it waits for"
        yield Problem("No Ascend device plugin is serving", fix, _HERE, needs=needs)
    elif not machine.offered.value:
        yield Problem(
            "A device plugin is serving, and the kubelet has no healthy device from it",
            "its log says whether it cannot register or holds every chip back, as `npukube status` does",
            ", ".join(sorted([*ours, *vendors])),
            needs=(*needs, "spec"),
        )


def runtime(machine: Machine) -> Iterator[Problem]:
    arguments = machine.arguments.value
    if machine.plugins.value.vendors and not machine.plugins.value.ours:
        yield from _vendors_runtime(machine, arguments)
        return
    injection = flag_value(arguments, "injection", "allocate")
    if injection == "allocate":
        return  # Every engine honours the devices and mounts of an Allocate answer.
    _require_chips(machine)
    wanted = {str(device.number) for device in machine.driver.devices}
    if lacking := sorted(wanted.difference(machine.described or ())):
        yield Problem(
            "The CDI spec on the host lacks devices",
            "the plugin writes it: see that its --cdi-dir is the host's /var/run/cdi, and read its log",
            "npukube.json",
            "there is no readable one" if machine.described is None else ", ".join(lacking),
            needs=("spec",),
        )
    engine, otherwise = machine.engine.value, "; or set devicePlugin.injection=allocate"
    if injection == "hook" and not engine.has_hook:
        cause = "The plugin relies on the runtime hook, and the engine does not run it"
        detail = f"its default runtime is {engine.default_runtime}"
        yield Problem(cause, "npukube hook install --restart" + otherwise, engine.name, detail)
    elif injection == "cdi" and engine.has_cdi is None:
        raise UnknownError(f"{engine.name} does not tell whether it honours CDI")
    elif injection == "cdi" and not engine.has_cdi:
        fix = "set enable_cdi = true in its config and restart it" + otherwise
        yield Problem("The plugin relies on CDI, and the engine has that turned off", fix, engine.name)


def addresses(machine: Machine) -> Iterator[Problem]:
    _require_chips(machine)
    whole = {device.chip for device in machine.driver.devices if device.vnpu is None}
    specs = machine.driver.specs.items()
    chips = {chip: spec.ip or "" for chip, spec in specs if spec.family.has_roce_port and chip in whole}
    yield from address_problems({_HERE: chips}, [_HERE])


def _vendors_runtime(machine: Machine, arguments: list[str]) -> Iterator[Problem]:
    if is_off(arguments, "useAscendDocker"):
        return
    engine = machine.engine.value
    if engine.has_vendors_runtime is None:
        raise UnknownError(f"{engine.name} does not tell whether it runs Ascend Docker Runtime")
    if not engine.has_vendors_runtime:
        yield Problem(
            "The vendor's plugin may rely on Ascend Docker Runtime, which the engine does not have",
            "if its pods get no device, start the plugin with -useAscendDocker=false",
            engine.name,
            is_warning=True,
        )


def _require_chips(machine: Machine) -> None:
    if not machine.driver.specs:
        raise UnknownError("the driver has described no chip")

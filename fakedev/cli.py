"""The `fakedev` command."""

import argparse
import sys
from collections.abc import Callable, Sequence
from ipaddress import ip_address
from pathlib import Path

from fakedev import bmc, network
from fakedev.errors import FakeError
from fakedev.node import FakeNode
from fakedev.profiles import PROFILES
from npukube.domain.readings import Severity

_SEVERITIES = [severity.name.lower() for severity in Severity]


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        if args.command == "init":
            FakeNode.create(args.dir, args.profile, args.node_index)
        elif args.command == "provision":
            _provision(args)
        else:
            args.run(FakeNode(args.dir), args)
    except (FakeError, OSError) as error:
        print(f"fakedev: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fakedev", description="A fake Ascend node, below the driver's C ABI."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str,
        summary: str,
        run: Callable[[FakeNode, argparse.Namespace], None] | None,
        chip: bool = False,
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("dir", type=Path, metavar="DIR", help="the fake node's directory")
        if chip:
            sub.add_argument("chip", type=int, metavar="CHIP", help="a physical id")
        sub.set_defaults(run=run)
        return sub

    init = command("init", "make a node, in place of any in DIR", None)
    init.add_argument(
        "--profile", required=True, type=_profile, metavar="NAME|FILE",
        help=f"{', '.join(PROFILES)}, or a file from `npukube shadow --save-profile`",
    )  # fmt: skip
    init.add_argument("--node-index", type=int, default=0, metavar="N", help="makes addresses distinct")
    command("chips", "list the chips' ids", _chips)

    fault = command("fault", "raise or clear a fault", _fault, chip=True)
    one_off = command("one-off", "send a fault event that leaves no standing code", _one_off, chip=True)
    for sub in (fault, one_off):
        sub.add_argument("code", type=_hexadecimal, metavar="CODE", help="in hex, such as 0x80E18402")
        sub.add_argument("--severity", choices=_SEVERITIES, default="critical")
    fault.add_argument("--clear", action="store_true")
    fault.add_argument("--no-event", action="store_true", help="leave it for polling to find")
    health = command("health", "report a severity with no fault code", _health, chip=True)
    health.add_argument("severity", choices=_SEVERITIES)

    command("drop", "take a chip off the bus", lambda node, args: node.drop(args.chip), chip=True)
    command("hide", "leave a chip's card out of the list", lambda node, args: node.hide(args.chip), chip=True)
    command("restore", "undo drop and hide", lambda node, args: node.restore(args.chip), chip=True)
    ip = command("ip", "set or remove a chip's address", _ip, chip=True)
    ip.add_argument("ip", metavar="IP", help="IPv4, IPv6 or 'none'")

    command("vnpus", "list a chip's vNPUs", _vnpus, chip=True)
    create = command("create-vnpu", "split a chip, whoever has it, and print the id", _create_vnpu, chip=True)
    plant = command(
        "plant-vnpu", "the same, under a template name that is in no table", _plant_vnpu, chip=True
    )
    for sub in (create, plant):
        sub.add_argument("template", metavar="TEMPLATE")
    create.add_argument("--id", type=int)
    create.add_argument("--group", type=int, help="a vGroup of a 310P")
    plant.add_argument("--cores", type=int, default=1)
    destroy = command("destroy-vnpu", "destroy a vNPU, whoever has it", _destroy_vnpu, chip=True)
    use = command("use-vnpu", "report a vNPU as opened by a process", _use_vnpu, chip=True)
    for sub in (destroy, use):
        sub.add_argument("id", type=int, metavar="ID")
    use.add_argument("--container", type=_hexadecimal, default=0, metavar="HEX")
    use.add_argument("--closed", action="store_true", help="no process has it open")
    work_mode = command("work-mode", "set a 910A's work mode", _work_mode)
    work_mode.add_argument("mode", choices=("amp", "smp"))
    command("reboot", "end all processes, and lose the vNPUs not recovered", lambda node, _: node.reboot())
    process = command("process", "show a process on a chip, or end it", _process, chip=True)
    process.add_argument("pid", type=int, metavar="PID")
    memory = process.add_mutually_exclusive_group(required=True)
    memory.add_argument("--memory-mb", type=int, metavar="MB")
    memory.add_argument("--end", action="store_true")

    hang = command("hang", "block calls until resume", lambda node, args: node.hang(args.call, args.chip))
    slow = command("slow", "delay calls", lambda node, args: node.slow(args.seconds, args.call, args.chip))
    slow.add_argument("seconds", type=float, metavar="SECONDS")
    for sub in (hang, slow):
        sub.add_argument("--call", help="only this function, such as dcmi_get_device_health")
        sub.add_argument("--chip", type=int, help="only calls that reach this physical id")
    command("resume", "end hangs and slowness", lambda node, _: node.resume())

    ready = command("ready", "say whether the driver has started", _ready)
    ready.add_argument("answer", choices=("yes", "no"))
    subscription = command("subscription", "allow or refuse new fault subscriptions", _subscription)
    subscription.add_argument("answer", choices=("allow", "refuse"))

    alarm = command("alarm", "raise or clear an alarm of the BMC", _alarm)
    alarm.add_argument("code", type=_hexadecimal, metavar="CODE", help="in hex, such as 0x2C000031")
    alarm.add_argument("--severity", choices=_SEVERITIES, default="critical")
    alarm.add_argument("--device-type", type=_hexadecimal, metavar="HEX", help="default: CODE's first byte")
    alarm.add_argument("--device-number", type=int, metavar="N", help="default: 0, or all with --clear")
    alarm.add_argument("--clear", action="store_true")
    behaviour = command("bmc", "set how the BMC answers", _bmc)
    behaviour.add_argument("--mode", choices=bmc.MODES)
    behaviour.add_argument("--page-size", type=int, metavar="N", help="alarms in one reply")
    behaviour.add_argument("--serial", metavar="TEXT", help="the server's serial number; may be empty")

    library = command("library", "build a libdcmi.so for this node", _library)
    library.add_argument("out", type=Path, metavar="OUT", help="the file to write")
    install = command("install", "as root on a test node: make device nodes and a driver tree", _install)
    provision = command("provision", "as root: make a node unless DIR has it, and its device nodes", None)
    provision.add_argument("--profile", required=True, choices=PROFILES)
    provision.add_argument("--host-ip", type=ip_address, required=True, help="makes addresses distinct")
    for sub in (install, provision):
        sub.add_argument("--root", type=Path, default=Path("/"), help="install under this directory")
    return parser


def _profile(text: str) -> str | Path:
    if text in PROFILES:
        return text
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(
            f"invalid choice: {text!r} is no file, nor one of {', '.join(PROFILES)}"
        )
    return Path(text)


def _hexadecimal(text: str) -> int:
    try:
        return int(text, 16)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a hexadecimal number") from None


def _chips(node: FakeNode, args: argparse.Namespace) -> None:
    rows = [(ids.physical, ids.logic, *ids.address) for ids in node.chips]
    for row in [("PHYSICAL", "LOGIC", "CARD", "DEVICE"), *rows]:
        print("{:<10}{:<7}{:<6}{}".format(*row))


def _fault(node: FakeNode, args: argparse.Namespace) -> None:
    if args.clear:
        node.clear_fault(args.chip, args.code, event=not args.no_event)
    else:
        node.raise_fault(args.chip, args.code, Severity[args.severity.upper()], event=not args.no_event)


def _one_off(node: FakeNode, args: argparse.Namespace) -> None:
    node.one_off(args.chip, args.code, Severity[args.severity.upper()])


def _health(node: FakeNode, args: argparse.Namespace) -> None:
    node.set_health(args.chip, Severity[args.severity.upper()])


def _ip(node: FakeNode, args: argparse.Namespace) -> None:
    node.set_ip(args.chip, None if args.ip == "none" else args.ip)


def _vnpus(node: FakeNode, args: argparse.Namespace) -> None:
    rows = [(v.id, v.template, v.group, f"{v.container:012x}", int(v.is_open)) for v in node.vnpus(args.chip)]
    for row in [("ID", "TEMPLATE", "GROUP", "CONTAINER", "OPEN"), *rows]:
        print("{:<6}{:<17}{:<7}{:<18}{}".format(*row))


def _create_vnpu(node: FakeNode, args: argparse.Namespace) -> None:
    print(node.create_vnpu(args.chip, args.template, args.id, args.group))


def _plant_vnpu(node: FakeNode, args: argparse.Namespace) -> None:
    print(node.plant_vnpu(args.chip, args.template, args.cores))


def _destroy_vnpu(node: FakeNode, args: argparse.Namespace) -> None:
    node.destroy_vnpu(args.chip, args.id)


def _use_vnpu(node: FakeNode, args: argparse.Namespace) -> None:
    node.use_vnpu(args.chip, args.id, not args.closed, args.container)


def _work_mode(node: FakeNode, args: argparse.Namespace) -> None:
    node.set_smp_mode(args.mode == "smp")


def _process(node: FakeNode, args: argparse.Namespace) -> None:
    node.set_process(args.chip, args.pid, args.memory_mb)


def _ready(node: FakeNode, args: argparse.Namespace) -> None:
    node.set_ready(args.answer == "yes")


def _subscription(node: FakeNode, args: argparse.Namespace) -> None:
    node.refuse_subscription(args.answer == "refuse")


def _alarm(node: FakeNode, args: argparse.Namespace) -> None:
    if args.clear:
        node.bmc.clear_alarm(args.code, args.device_type, args.device_number)
    else:
        severity = Severity[args.severity.upper()]
        node.bmc.raise_alarm(args.code, severity, args.device_type, args.device_number or 0)


def _bmc(node: FakeNode, args: argparse.Namespace) -> None:
    node.bmc.configure(args.mode, args.page_size, args.serial)


def _library(node: FakeNode, args: argparse.Namespace) -> None:
    from fakedev.shim import build_library

    build_library(node.directory, args.out)


def _install(node: FakeNode, args: argparse.Namespace) -> None:
    from fakedev.install import install

    install(node.directory, args.root)


def _provision(args: argparse.Namespace) -> None:
    from fakedev.install import provision

    provision(args.dir, args.root, args.profile, network.node_index_for(args.host_ip))

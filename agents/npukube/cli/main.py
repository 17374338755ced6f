"""`npukube`: loads only the command that was asked for, since start-up time is what users wait for."""

import argparse
import importlib
import sys

COMMANDS = {
    "device-plugin": ("deviceplugin", "offer this node's NPUs to the kubelet"),
    "noded": ("noded", "report this node's hardware, storage and host faults"),
    "clusterd": ("clusterd", "gather the nodes' reports into the cluster-info ConfigMaps"),
    "operator": ("operator", "run AscendJobs, and write every job's hccl.json"),
    "scheduler": ("scheduler", "choose nodes and chips for Volcano and kube-scheduler"),
    "status": ("status", "show every node's chips, and who has them"),
    "explain": ("explain", "say why a pod, job or chip waits"),
    "doctor": ("doctor", "check a node or the cluster, and name each fix"),
    "cordon": ("cordon", "take a chip out of service, or a node's driver for maintenance"),
    "uncordon": ("uncordon", "put it back, or lift an isolation"),
    "shadow": ("shadow", "compare what we would publish with the vendor's plugin, changing nothing"),
    "cdi": ("cdi", "write the CDI spec, on a host without the device plugin"),
    "inspect": ("inspect", "print what a container would be given"),
    "ranktable": ("ranktable", "check an hccl.json, or write one for chips of this host"),
    "hook": ("hook", "install or remove the runtime hook"),
    "demo": ("demo", "watch the plugin work on a fake node"),
}


_CLUSTER_FLAGS = ("--kubeconfig", "--context", "--namespace", "-n")


def main() -> None:
    sys.argv[1:] = _command_first(sys.argv[1:])
    if len(sys.argv) > 1 and sys.argv[1] in COMMANDS:
        # structlog loads rich wherever it is installed, at 5 MiB and 50 ms, for colours that we never use.
        sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
        module, _ = COMMANDS[sys.argv[1]]
        sys.exit(importlib.import_module(f"npukube.cli.{module}").main(sys.argv[2:]))
    parser = argparse.ArgumentParser(prog="npukube", description="Huawei Ascend NPUs on Kubernetes.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if not parser.parse_args().version:
        parser.error("name a command: " + ", ".join(COMMANDS))
    print(version())


def _command_first(arguments: list[str]) -> list[str]:
    """As with kubectl, the flags that choose a cluster may stand before the command."""
    at = 0
    while at < len(arguments) and arguments[at].partition("=")[0] in _CLUSTER_FLAGS:
        at += 1 if "=" in arguments[at] else 2
    return [*arguments[at : at + 1], *arguments[:at], *arguments[at + 1 :]]


def version() -> str:
    from importlib import metadata

    return f"npukube {metadata.version('npukube')}"

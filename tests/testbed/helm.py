"""Running helm on our chart. It never sees the user's kubeconfig."""

import json
import os
import subprocess
from pathlib import Path

from tests.testbed import image
from tests.testbed.tools import CHECKOUT, TOOLS

CHART = CHECKOUT / "deploy/helm/npukube"
RELEASE, NAMESPACE = "npukube", "kube-system"
SECOND_SCHEDULER = {"secondScheduler": {"image": image.KUBE_SCHEDULER, "standInForVolcano": True}}
WAIT = ("--wait", "--timeout=180s")


class HelmError(Exception):
    pass


def helm(*arguments, values: dict | None = None, kubeconfig: Path = Path(os.devnull)) -> str:
    command = [TOOLS / "bin/helm", *arguments, "--namespace", NAMESPACE, "--kubeconfig", kubeconfig]
    if values is not None:
        command += ["--values", "-"]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if result.returncode:
        raise HelmError(result.stdout + result.stderr)
    return result.stdout


def render(values: dict, *options: str, kubernetes: str = "1.34.0") -> str:
    return helm("template", RELEASE, CHART, f"--kube-version={kubernetes}", *options, values=values)


def deploy(kubeconfig: Path, values: dict, *options: str, wait: bool = True, chart: Path = CHART) -> str:
    """Installs or upgrades, with the test bed's image. Returns what helm says."""
    ours = {"image": {"repository": image.REPOSITORY, "tag": image.TAG, "pullPolicy": "Never"}}
    options += ("--install", *(WAIT if wait else ()))
    return helm("upgrade", RELEASE, chart, *options, values=ours | values, kubeconfig=kubeconfig)

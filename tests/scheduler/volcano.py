"""Stock Volcano, from binaries that the environment names, with our extender in its configuration."""

import json
import os
from pathlib import Path

import pytest
import yaml

from tests.operator.rig import install_crd
from tests.scheduler.rig import MANAGED, VOLCANO

VARIABLES = ("NPUKUBE_VOLCANO_SCHEDULER", "NPUKUBE_VOLCANO_CONTROLLER", "NPUKUBE_VOLCANO_CRDS")


def peer_paths() -> list[str]:
    if missing := [name for name in VARIABLES if not os.environ.get(name)]:
        pytest.skip(f"needs Volcano: {', '.join(missing)} not set")
    return [os.environ[name] for name in VARIABLES]


def start_volcano(cluster, spawn, url=f"http://{VOLCANO}/volcano"):
    """`spawn` starts a program on the control plane's machine."""
    scheduler, controller, crds = peer_paths()
    for file in Path(crds).glob("*/bases/*.yaml"):
        install_crd(cluster.api, yaml.safe_load(file.read_text()))
    arguments = {
        "urlPrefix": url,
        "httpTimeout": "10s",
        **{f"{verb}Verb": verb for verb in ("predicate", "prioritize", "jobReady")},
        "managedResources": MANAGED,
    }
    extender = {"name": "extender", "arguments": {f"extender.{key}": each for key, each in arguments.items()}}
    first, second = ("priority", "gang", "conformance"), ("drf", "predicates", "proportion", "nodeorder")
    tiers = [[{"name": name} for name in first], [*({"name": name} for name in second), extender]]
    configuration = cluster.directory / "volcano/scheduler.conf"
    configuration.parent.mkdir(exist_ok=True)
    configuration.write_text(
        json.dumps({"actions": "enqueue, allocate, backfill", "tiers": [{"plugins": each} for each in tiers]})
    )
    common = f"--kubeconfig={cluster.directory / 'kubeconfig.internal'}", "--leader-elect=false"
    environ = {"DEBUG_SOCKET_DIR": configuration.parent}
    flags = f"--scheduler-conf={configuration}", "--percentage-nodes-to-find=100"
    spawn(scheduler, *common, *flags, env=environ)
    spawn(controller, *common)

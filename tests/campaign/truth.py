"""What containers really have, from the runtime's own files, and whether the cluster agrees."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from tests.cluster.pods import REAL, chip_numbers
from tests.tables.jobs import RESOURCE

_BUNDLES = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
_TABLE_MOUNT = "/user/serverid/devindex/config"


class Container(NamedTuple):
    node: object
    pod: str
    uid: str
    chips: tuple[int, ...]
    table: dict | None  # Only a completed one.

    @property
    def job(self) -> str:
        return self.pod.partition("-")[0]


def containers(nodes) -> list[Container]:
    """Those with chips that were all alive at one moment."""
    found = [
        each for node in nodes for bundle in node.path(_BUNDLES).glob("*") if (each := _read(node, bundle))
    ]
    return [container for container, process in found if process.exists()]


def violation(running: list[Container]) -> str | None:
    """What must never be, at any moment."""
    for (node, chip), count in Counter(
        (each.node.name, chip) for each in running for chip in each.chips
    ).items():
        if count > 1:
            return f"chip {chip} of {node} is in {count} containers"
    for each in running:
        if each.table:
            ranks = [
                int(device["rank_id"]) for server in each.table["server_list"] for device in server["device"]
            ]
            if (each.node.ip, each.chips) not in _seats(each.table) or ranks != list(range(len(ranks))):
                return f"{each.pod} has chips {each.chips} and the table {each.table}"
    return None


def discrepancy(world, load, running: list[Container]) -> str | None:
    """What may be, but not for long."""
    counts, wanted = (
        Counter(each.job for each in running),
        {name: job.pods for name, job in load.jobs.items()},
    )
    if counts != wanted:
        wrong = {
            job: f"{counts[job]} of {wanted.get(job, 0)}"
            for job in {*counts, *wanted}
            if counts[job] != wanted.get(job)
        }
        return f"containers that run: {wrong}"
    pods = {pod["metadata"]["uid"]: pod["metadata"].get("annotations", {}) for pod in load.tenant.pods()}
    for each in running:
        said = [tuple(chip_numbers(pods.get(each.uid, {}).get(key, ""))) for key in (REAL, RESOURCE)]
        if said != [each.chips] * 2:
            return f"{each.pod} has chips {each.chips}, and its annotations say {said}"
        seats = sorted((mate.node.ip, mate.chips) for mate in running if mate.job == each.job)
        if load.jobs[each.job].has_table and not (each.table and sorted(_seats(each.table)) == seats):
            return f"the job of {each.pod} is on {seats}, and its table is {each.table}"
    return _stale_report(world, running) or world.unready()


def _stale_report(world, running) -> str | None:
    shard = _data(world.api, "mindx-dl", "cluster-info-device-0", "cluster-info-device-0")
    for node in world.nodes:
        name = f"mindx-dl-deviceinfo-{node.name}"
        free = sorted(set(range(8)).difference(*(each.chips for each in running if each.node is node)))
        own = _data(world.api, "kube-system", name, "DeviceInfoCfg").get("DeviceInfo", {})
        for source, report in (("device-info", own), ("cluster-info", shard.get(name, {}))):
            listed = report.get("DeviceList", {}).get(RESOURCE)
            if listed is None or chip_numbers(listed) != free:
                return f"{node.name} has {free} free, and {source} says {listed!r}"
        if (
            offered := world.api.get(f"/api/v1/nodes/{node.name}")["status"]["allocatable"].get(RESOURCE)
        ) != "8":
            return f"the kubelet of {node.name} offers {offered} chips"
    return None


def _data(api, namespace, name, key) -> dict:
    found = api.find(f"/api/v1/namespaces/{namespace}/configmaps/{name}")
    return json.loads(found["data"].get(key) or "{}") if found else {}


def _seats(table) -> list[tuple[str, tuple[int, ...]]]:
    servers = table["server_list"]
    return [
        (each["host_ip"], tuple(int(device["device_id"]) for device in each["device"])) for each in servers
    ]


def _read(node, bundle):
    # The runtime may be writing or removing the bundle.
    with suppress(OSError, ValueError):
        config = json.loads((bundle / "config.json").read_text())
        process = node.path(f"/proc/{int((bundle / 'init.pid').read_text())}/exe")
        paths = (
            re.fullmatch(r"/dev/davinci(\d+)", each["path"]) for each in config["linux"].get("devices", ())
        )
        if chips := tuple(sorted(int(match[1]) for match in paths if match)):
            pod = (config["annotations"][f"io.kubernetes.cri.sandbox-{key}"] for key in ("name", "uid"))
            return Container(node, *pod, chips, _table(node, config)), process
    return None


def _table(node, config) -> dict | None:
    sources = [mount["source"] for mount in config["mounts"] if mount["destination"] == _TABLE_MOUNT]
    try:
        text = node.path(f"{sources[0]}/hccl.json").read_text()
    except (IndexError, FileNotFoundError):
        return None
    try:
        table = json.loads(text)
    except ValueError:
        raise AssertionError(f"half a table in {sources[0]}: {text!r}") from None
    return table if table["status"] == "completed" else None

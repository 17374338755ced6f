"""Rank tables: how soon one is in its containers, and what a large one costs the operator."""

import asyncio
import tempfile
import time
from datetime import datetime
from functools import partial
from pathlib import Path

import psutil

from npukube.kube.client import Client
from npukube.kube.writes import for_each
from npukube.wire import tablemap
from npukube.workloads.jobs import Kind
from tests.bench.rows import Row, benchmark
from tests.bench.timing import pause_at_random, time_of
from tests.bench.watch import watching
from tests.cluster.npu_node import VENDORS_RULES, NpuNode
from tests.operator.rig import Operator, install_crd
from tests.tables.jobs import replicated, vcjob
from tests.tables.site import VCJOB_CRD, Site, hand_made_pod
from tests.testbed.cluster import Cluster
from tests.testbed.waiting import wait_for

JOBS = 7
PODS_PER_JOB = 2
SIZES = (500, 5000)
_DELIVERY = "Last pod has its address to complete hccl.json in every container"


@benchmark(
    Row("rank-table", _DELIVERY, "ms", vendor="58-73 s", target=1000),
    Row(
        "rank-table-own-mount",
        "The same, where pods mount the ConfigMap",
        "ms",
        vendor="58-73 s",
        target=1000,
    ),
)
async def delivery(setting):
    """From a watch's news of the address until `wait-for-table` has started the last command."""
    with Cluster(nodes=1) as cluster, tempfile.TemporaryDirectory() as directory:
        NpuNode(cluster, cluster.service_account("device-plugin", VENDORS_RULES)).serve(setting.profile)
        site = Site(cluster.api)
        with Operator(cluster, Path(directory)):
            async with watching(cluster, f"{site.core}/pods") as pods:
                return [
                    [await _deliver(site, pods, f"{way}-{number}", way == "own") for number in range(JOBS)]
                    for way in ("plugin", "own")
                ]


async def _deliver(site, pods, name, mounts_config_map):
    job = replicated(name, PODS_PER_JOB, 1, Kind.STATEFUL_SET, terminationGracePeriodSeconds=0)
    job["spec"]["podManagementPolicy"] = "Parallel"
    spec = job["spec"]["template"]["spec"]
    wait = ["sh", f"{tablemap.MOUNT_PATH}/{tablemap.WAIT_FILE}", "sh", "-c", "echo complete; exec sleep inf"]
    spec["containers"][0] |= {"image": "localhost/busybox:test", "imagePullPolicy": "Never", "command": wait}
    if mounts_config_map:
        spec["volumes"] = [{"name": "table", "configMap": {"name": tablemap.PREFIX + name}}]
        spec["containers"][0]["volumeMounts"] = [{"name": "table", "mountPath": tablemap.MOUNT_PATH}]
    names = [f"{name}-{number}" for number in range(PODS_PER_JOB)]
    await pause_at_random(0, 1)
    site.submit(job)
    for pod in names:
        await time_of(pods.until(pod, lambda found: found["status"].get("podIP")))
    addressed_at = time.time()
    started_at = max(wait_for(partial(_started_at, site, pod), "the command", 120, 0.5) for pod in names)
    site.api.delete(site.path_of(job))
    for pod in names:
        await time_of(pods.until_absent(pod))
    return (started_at - addressed_at) * 1000


def _started_at(site, pod):
    """By the time that the runtime gave the command's first line."""
    if site.api.get(f"{site.core}/pods/{pod}")["status"]["phase"] != "Running":
        return None
    lines = (
        line.split() for line in site.api.get(f"{site.core}/pods/{pod}/log?timestamps=true").splitlines()
    )
    return next((datetime.fromisoformat(at).timestamp() for at, *text in lines if text == ["complete"]), None)


def _cost_rows(size):
    job = f"one table of {size:,} pods of 8 chips"
    # The same for each pod at both sizes, since the cost must be linear.
    yield Row(f"rank-table-cpu-{size}", f"Operator's CPU for each pod, {job}", "ms", "not measured", target=4)
    yield Row(
        f"rank-table-memory-{size}", f"Operator's peak memory, {job}", "MiB", "limit of 3 GiB", target=300
    )


@benchmark(*(row for size in SIZES for row in _cost_rows(size)))
async def cost(_):
    """Each pod is made, given its rank, and reported running with its chips. No node is involved."""
    return [[figure] for size in SIZES for figure in await _cost_of(size)]


async def _cost_of(size):
    with Cluster(nodes=0, audit=False) as cluster, tempfile.TemporaryDirectory() as directory:
        install_crd(cluster.api, VCJOB_CRD)
        site = Site(cluster.api)
        with Operator(cluster, Path(directory)) as operator:
            process = psutil.Process(operator.process.pid)
            before = sum(process.cpu_times()[:2])
            job = site.submit(vcjob("large", {"w": (size, 8)}))
            pods = [hand_made_pod(site.namespace, job, f"large-w-{n}", n + 1, range(8)) for n in range(size)]
            await _start(cluster, f"{site.core}/pods", pods)
            assert site.event("RankTableCompleted")["message"] == f"{8 * size} ranks in {size} pods"
            seconds = sum(process.cpu_times()[:2]) - before
            status = Path(f"/proc/{process.pid}/status").read_text()
            return seconds * 1000 / size, int(status.partition("VmHWM:")[2].split()[0]) / 1024


async def _start(cluster, collection, pods):
    client = Client({"KUBECONFIG": str(cluster.kubeconfig)}, "testbed", partial(asyncio.sleep, 0))

    def create(pod):
        return client.request("POST", collection, pod | {"metadata": pod["metadata"] | {"annotations": {}}})

    def report(pod):
        news = {"metadata": {"annotations": pod["metadata"]["annotations"]}, "status": pod["status"]}
        return client.request("PATCH", f"{collection}/{pod['metadata']['name']}/status", news)

    try:
        await for_each(pods, create)
        await for_each(pods, report)
    finally:
        await client.close()

"""From submitting jobs to every pod bound and every table complete, on simulated nodes."""

import asyncio
import sys
import time
from functools import partial
from pathlib import Path

import psutil

from npukube.kube.client import Client
from npukube.kube.writes import for_each
from tests.bench.rows import Row, benchmark
from tests.scheduler.jobs import Tenant
from tests.scheduler.rig import Stack, extended_cluster
from tests.tables.jobs import acjob, template
from tests.testbed.cluster import UNTHROTTLED, Cluster
from tests.testbed.simulated import Simulation
from tests.testbed.waiting import assert_becomes, wait_for

# By nodes: the vendor's published time to Running on real servers, which is other work, and our target.
SIZES = {100: (14, 3.5), 1000: (114, 28), 5000: (400, 100)}
SMALL_JOBS = 100
LONGEST = 900
DAEMONS = ("scheduler", "operator", "clusterd")


def _rows(nodes):
    published, target = SIZES[nodes]
    yield Row(f"job-{nodes}", f"One job of {nodes:,} one-node pods", "s", f"{published} s, published", target)
    yield Row(
        f"job-{nodes}-small", f"100 one-chip jobs at once, {nodes:,} nodes", "s", "107 s, published", 10
    )
    for name in DAEMONS if nodes == max(SIZES) else ():
        yield Row(f"job-{nodes}-{name}", f"Peak memory of `{name}` in those runs", "MiB", "1 to 3 GiB", 300)


async def with_us(nodes, _):
    with (
        extended_cluster(audit=False) as cluster,
        Simulation(cluster) as simulation,
        Stack(cluster, clusterd=True) as stack,
    ):
        simulation.add_nodes(nodes, "910b")
        free = partial(stack.metric, "npukube_scheduler_free_devices")
        assert_becomes(free, 8 * nodes, LONGEST, 0.5)
        tenant = Tenant(cluster.api)
        small = [acjob(f"small-{number}", {"Master": (1, 1)}) for number in range(SMALL_JOBS)]
        small_seconds = await _time(tenant, small)
        tenant.clear()
        assert_becomes(free, 8 * nodes, LONGEST, 0.5)
        before = _cpu_seconds(stack)
        large_seconds = await _time(tenant, [acjob("large", {"Master": (1, 8), "Worker": (nodes - 1, 8)})])
        spent = {name: round(seconds - before[name], 1) for name, seconds in _cpu_seconds(stack).items()}
        print(f"  CPU seconds for the job of {nodes} pods: {spent}", file=sys.stderr)
        assert len(tenant.bound("large")) == nodes
        peaks = [[_peak_memory(stack.processes[name].pid)] for name in DAEMONS if nodes == max(SIZES)]
        return [[large_seconds], [small_seconds], *peaks]


async def without_us(nodes, _):
    """The same pods, made straight away, on a kube-scheduler with its default sampling and no extender."""
    with Cluster(nodes=0, scheduler=UNTHROTTLED, audit=False) as cluster, Simulation(cluster) as simulation:
        simulation.add_nodes(nodes, "910b")
        tenant = Tenant(cluster.api)
        path = f"/api/v1/namespaces/{tenant.namespace}/pods"
        started = time.perf_counter()
        await _create(cluster, path, [template(8) | {"metadata": {"name": f"p-{n}"}} for n in range(nodes)])
        pending = f"{path}?limit=1&fieldSelector=status.phase=Pending"
        wait_for(lambda: not cluster.api.items(pending), "every pod to run", LONGEST, nodes / 2000)
        return [[time.perf_counter() - started]]


for _nodes, (_, _target) in SIZES.items():
    benchmark(*_rows(_nodes))(partial(with_us, _nodes))
    _title = f"The control plane alone, for those {_nodes:,} pods"
    benchmark(Row(f"job-{_nodes}-floor", _title, "s", "not published", _target))(partial(without_us, _nodes))


async def _time(tenant, jobs):
    """A table is complete only once each of its pods is bound and has an address."""
    names = [f"rings-config-{job['metadata']['name']}" for job in jobs]
    started = time.perf_counter()
    for job in jobs:
        tenant.submit(job)
    for name in names:
        wait_for(partial(_is_complete, tenant, name), name, LONGEST, 0.1)
    return time.perf_counter() - started


def _is_complete(tenant, name):
    found = tenant.api.find(f"/api/v1/namespaces/{tenant.namespace}/configmaps/{name}")
    return found and '"pods":""' not in found["metadata"]["annotations"]["npukube.io/rank-table"]


async def _create(cluster, collection, manifests):
    client = Client({"KUBECONFIG": str(cluster.kubeconfig)}, "testbed", partial(asyncio.sleep, 0))
    try:
        await for_each(manifests, partial(client.request, "POST", collection))
    finally:
        await client.close()


def _cpu_seconds(stack):
    control_plane = psutil.Process(int((stack.cluster.directory / "pid").read_text())).children(
        recursive=True
    )
    processes = {each.name(): each for each in control_plane if each.name().startswith(("kube-", "etcd"))}
    processes |= {name: psutil.Process(stack.processes[name].pid) for name in DAEMONS}
    return {
        name: sum(each.cpu_times()[:2]) for name, each in (processes | {"nodes": psutil.Process()}).items()
    }


def _peak_memory(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

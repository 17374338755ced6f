"""The flags and the life cycle that the cluster's daemons share."""

import argparse
import asyncio
import os
import socket
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import structlog
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from npukube.cli.daemons import ProbeSocket, add_daemon_flags, probes
from npukube.cli.flags import Flags, between, boolean
from npukube.daemon.cell import until
from npukube.daemon.election import Election
from npukube.daemon.links import Links
from npukube.daemon.queue import WorkQueue
from npukube.daemon.tasks import Job, termination, together
from npukube.kube.api import Api
from npukube.kube.client import Client
from npukube.kube.informer import Informer
from npukube.kube.objects import Key
from npukube.kube.writes import BoundedApi

# The API server stores custom objects that nest 10,000 deep, and any user's could be in a list.
DEEPEST_NESTING = 11_000

log = structlog.get_logger()


class Controller(Protocol):
    @property
    def informers(self) -> Sequence[Informer[Any]]:
        """They run on a standby too, so that it can take over at once."""

    @property
    def queues(self) -> Sequence[WorkQueue[Any]]: ...

    def lead(self) -> Job:
        """Starts once the informers have synced. It is cancelled with the leadership, and may start again."""

    def metrics(self) -> Iterable[Metric]: ...


C = TypeVar("C", bound=Controller)


def add_controller_flags(flags: Flags, port: int) -> None:
    flags.flag("leader-elect", type=boolean, default=True, help="work only while holding the Lease")
    flags.flag("lease-namespace", default="mindx-dl", metavar="NAME", help="default: %(default)s")
    flags.flag(
        "concurrent-writes", type=between(1, 1000), default=32, metavar="N",
        help="to the API server, at most (%(default)s)",
    )  # fmt: skip
    add_daemon_flags(flags, port)


def run_controller(
    component: str,
    options: argparse.Namespace,
    probe_socket: ProbeSocket | None,
    build: Callable[[Api, Links], C],
    serve: Callable[[C], Job] | None = None,
) -> None:
    """`serve` runs on every replica, whether it leads or not."""
    sys.setrecursionlimit(DEEPEST_NESTING)
    log.info("starting")
    asyncio.run(_run(component, options, probe_socket, build, serve))
    log.info("stopped")


async def _run(
    component: str,
    options: argparse.Namespace,
    probe_socket: ProbeSocket | None,
    build: Callable[[Api, Links], C],
    serve: Callable[[C], Job] | None,
) -> None:
    links, at_once = Links(), partial(asyncio.sleep, 0)
    client = Client(os.environ, component, at_once)
    api = BoundedApi(client, options.concurrent_writes)
    controller = build(api, links)
    is_leading = False

    async def lead() -> None:
        nonlocal is_leading
        is_leading = True
        try:
            await controller.lead()
        finally:
            is_leading = False

    async def stand() -> None:
        await until(lambda: all(each.synced for each in controller.informers), *controller.informers)
        # The Lease does not queue behind a large job's writes.
        lease = Key(options.lease_namespace, component)
        election = Election(client, lease, _identity(), links.reporter("api-server", "lease"))
        await (election.lead(lead) if options.leader_elect else lead())

    async def collect() -> Iterable[Metric]:
        return [*_metrics(controller.queues, is_leading, api.writes), *controller.metrics()]

    jobs: list[Job] = [informer.run() for informer in controller.informers]
    if serve:
        jobs.append(serve(controller))
    try:
        await together(termination(), stand(), probes(probe_socket, at_once, links, collect), *jobs)
    finally:
        await client.close()


def _identity() -> str:
    """A pod's restarted container knows that its predecessor is dead, and need not wait for the Lease."""
    return os.environ.get("POD_NAME") or f"{socket.gethostname()}_{uuid.uuid4()}"


def _metrics(queues: Iterable[WorkQueue[Any]], is_leading: bool, writes: int) -> Iterator[Metric]:
    yield GaugeMetricFamily("npukube_leader", "Whether this instance leads.", is_leading)
    yield CounterMetricFamily("npukube_api_writes", "Writes sent to the API server.", writes)
    runs = CounterMetricFamily(
        "npukube_reconciles", "Times that an object was gone through.", labels=["queue"]
    )
    failing = GaugeMetricFamily("npukube_failing_objects", "Objects that await a retry.", labels=["queue"])
    for queue in queues:
        runs.add_metric([queue.name], queue.runs)
        failing.add_metric([queue.name], len(queue.failing))
    yield from (runs, failing)

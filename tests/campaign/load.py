"""Jobs that arrive and leave. They always fit, so each must come to run."""

import itertools
from typing import NamedTuple

from tests.scheduler.jobs import Tenant
from tests.tables.jobs import acjob, replicated
from tests.testbed.waiting import wait_for

MOST_CHIPS = 12


class Job(NamedTuple):
    path: str
    pods: int
    chips: int  # Of each pod.
    has_table: bool


class Load:
    def __init__(self, api, random):
        self.tenant = Tenant(api)
        self.jobs: dict[str, Job] = {}
        self._random = random
        self._names = (f"j{number}" for number in itertools.count())

        self._await_garbage_collector()

    def _await_garbage_collector(self):
        """It looks for new kinds every 30 seconds, and until then a deleted AscendJob's pods would stay."""
        path = self.tenant.submit(acjob("probe", {"Master": (1, 0)}))
        wait_for(lambda: self.tenant.pods("probe"), "the operator to make a pod")
        self.tenant.api.delete(path)
        wait_for(lambda: not self.tenant.pods("probe"), "the garbage collector", interval=0.5)

    def change(self):
        pods, chips = self._random.choice([(1, 1), (1, 2), (2, 1), (2, 2)])
        used = sum(job.pods * job.chips for job in self.jobs.values())
        if used + pods * chips > MOST_CHIPS or self._random.random() < used / MOST_CHIPS / 2:
            self.tenant.api.delete(self.jobs.pop(self._random.choice(sorted(self.jobs))).path)
            return
        name, kind = next(self._names), self._random.choice(["acjob", "with a table", "plain"])
        path = self.tenant.submit(_manifest(name, kind, pods, chips))
        self.jobs[name] = Job(path, pods, chips, has_table=kind != "plain")


def _manifest(name, kind, pods, chips):
    # A token would be most of the cost of starting a pod.
    fields = {"terminationGracePeriodSeconds": 1, "automountServiceAccountToken": False}
    if kind == "acjob":
        job = acjob(name, {"Master": (1, chips), "Worker": (pods - 1, chips)}, **fields)
        specs = list(job["spec"]["replicaSpecs"].values())
        for spec in specs:
            spec["restartPolicy"] = "ExitCode"
    else:
        job = replicated(name, pods, chips, **fields, **({"labels": {}} if kind == "plain" else {}))
        specs = [job["spec"]]
    command = ["sh", "-c", "trap exit TERM; sleep inf & wait"]
    for spec in specs:
        (container,) = spec["template"]["spec"]["containers"]
        container |= {"image": "localhost/busybox:test", "imagePullPolicy": "Never", "command": command}
    return job

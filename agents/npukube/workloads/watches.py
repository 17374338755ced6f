"""The watches of jobs and their pods."""

from typing import Any

from npukube.daemon.links import Links
from npukube.kube.api import Api
from npukube.kube.informer import Informer
from npukube.kube.objects import Loose, Pod
from npukube.workloads.jobs import Kind, job_of
from npukube.workloads.shapes import may_use_npus


class JobWatches:
    """Of the cluster's pods and workloads, only those that have to do with NPUs are kept."""

    def __init__(self, api: Api, links: Links) -> None:
        self.pods = Informer(api, Pod, "pods", links.watching("pods"), keep=_concerns_us)
        self.jobs = {
            kind: Informer(
                api,
                Loose,
                kind.plural,
                links.watching(kind.plural),
                keep=bool if kind is Kind.ACJOB else may_use_npus,
                may_be_absent=kind.runs_to_an_end,
            )
            for kind in Kind
        }

    @property
    def informers(self) -> list[Informer[Any]]:
        return [self.pods, *self.jobs.values()]


def _concerns_us(pod: Pod) -> bool:
    return bool(pod.npu_resources) or ((job := job_of(pod)) is not None and job.kind is Kind.ACJOB)

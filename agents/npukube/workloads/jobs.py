"""Which job a pod belongs to. Owner references say so, and no label is needed."""

from enum import Enum
from typing import NamedTuple

from npukube.daemon.events import Subject
from npukube.kube.objects import Key, Object, Owner, Pod


class Kind(Enum):
    ACJOB = ("mindxdl.gitee.com/v1", "AscendJob", "ascendjobs")
    VCJOB = ("batch.volcano.sh/v1alpha1", "Job", "jobs")
    DEPLOYMENT = ("apps/v1", "Deployment", "deployments")
    STATEFUL_SET = ("apps/v1", "StatefulSet", "statefulsets")

    def __init__(self, api_version: str, title: str, plural: str) -> None:
        self.api_version = api_version
        self.title = title
        self.plural = plural

    @property
    def runs_to_an_end(self) -> bool:
        return self in (Kind.ACJOB, Kind.VCJOB)

    def subject(self, job: Object) -> Subject:
        return Subject(self.title, job.key, job.metadata.uid, self.api_version)

    def owner(self, job: Object) -> Owner:
        """For an object that goes when the job does."""
        return Owner(self.api_version, self.title, job.metadata.name, job.metadata.uid, controller=True)


class JobRef(NamedTuple):
    kind: Kind
    key: Key

    def __str__(self) -> str:
        return f"{self.kind.title} {self.key}"


def job_of(pod: Pod) -> JobRef | None:
    """By name alone: the pod may be left from an earlier job of that name. See `belongs_to`."""
    if (owner := pod.metadata.controller) is None:
        return None
    if owner.kind == "ReplicaSet":
        # A Deployment names its ReplicaSets after itself and the hash in this label.
        name, _, suffix = owner.name.rpartition("-")
        is_deployments = suffix == pod.metadata.labels.get("pod-template-hash")
        return JobRef(Kind.DEPLOYMENT, Key(pod.metadata.namespace, name)) if is_deployments else None
    for kind in Kind:
        if (kind.api_version, kind.title) == (owner.api_version, owner.kind):
            return JobRef(kind, Key(pod.metadata.namespace, owner.name))
    return None


def belongs_to(pod: Pod, job_uid: str) -> bool:
    """For a pod whose `job_of` has that job's name."""
    owner = pod.metadata.controller
    return owner is not None and (owner.uid == job_uid or owner.kind == "ReplicaSet")

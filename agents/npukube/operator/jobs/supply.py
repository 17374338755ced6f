"""Creating what a job lacks, in order: the PodGroup, the Service, the pods."""

import contextlib
from collections.abc import Iterator, Sequence

from npukube.kube.api import ApiError
from npukube.kube.objects import Key, Loose
from npukube.kube.writes import for_each
from npukube.operator.jobs import manifests
from npukube.operator.jobs.manifests import Placement
from npukube.operator.jobs.podgroup import group_key, pod_group, resizing
from npukube.operator.jobs.spec import InvalidJobError, Job, Slot
from npukube.operator.jobs.store import Store, is_owned
from npukube.operator.jobs.variables import Addresses


class BlockedError(Exception):
    """Something that may pass holds the job up. With no `failure`, a watch will tell when it has."""

    def __init__(self, reason: str, message: str, failure: ApiError | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.failure = failure


async def sync_group(store: Store, job: Job) -> None:
    key, wanted = group_key(job.source), pod_group(job)
    with _blocking("SyncPodGroupFailed"):
        if (group := store.groups.objects.get(key)) is None:
            await store.create(store.groups, "podgroups", wanted, "spec.runPolicy.schedulingPolicy")
        elif patch := resizing(group, wanted):
            await store.resize(group, patch)


def check_admitted(store: Store, job: Job) -> None:
    group = store.groups.objects.get(group_key(job.source))
    phase = group.status.get("phase") if group else None
    if phase and phase != "Pending":
        return
    queue = job.policy.scheduling_policy.queue or "default"
    if store.queues.is_served and Key("", queue) not in store.queues.objects:
        raise BlockedError(
            "QueueNotFound", f"spec.runPolicy.schedulingPolicy.queue: there is no Queue {queue}"
        )
    if phase:
        raise BlockedError("PodGroupPending", f"Volcano has no room for the job in queue {queue} yet")
    raise BlockedError(
        "PodGroupNotInitialized", "Volcano's scheduler has not looked at the job. Is it running?"
    )


async def sync_service(store: Store, job: Job) -> Addresses:
    clusterd = _cluster_ip(store.clusterd.object)
    if not job.leader:
        return Addresses(clusterd=clusterd)
    key, port = job.key_of(Slot(job.leader, 0)), manifests.leader_port(job.leader)
    if key not in store.services.objects:
        blamed = f"metadata.name, or the ports in {job.leader.path}.template"
        with _blocking("SyncServiceFailed"):
            await store.create(store.services, "services", manifests.service(job, job.leader), blamed)
    service = store.services.objects.get(key)
    if not (service and is_owned(service, job.source) and not service.metadata.deletion_timestamp):
        raise BlockedError("SyncServiceFailed", f"waiting for an earlier Service {key.name} to go")
    return Addresses(_cluster_ip(service), port, clusterd)


async def create_pods(
    store: Store, job: Job, slots: Sequence[Slot], generation: int, addresses: Addresses, placement: Placement
) -> None:
    source = job.source
    for slot in slots:
        # None is created meanwhile, lest it join the earlier job's leader.
        if (key := job.key_of(slot)) in store.pods_of[source.key] and not is_owned(
            store.pods.objects[key], source
        ):
            raise BlockedError("PodCreateFailed", "waiting for the pods of an earlier job of this name to go")
    invalid: list[InvalidJobError] = []

    async def create(slot: Slot) -> None:
        # A large job takes a while, and may be deleted or changed meanwhile.
        current = store.jobs.objects.get(source.key)
        if invalid or not current or current.metadata.deletion_timestamp:
            return
        if (current.metadata.uid, current.spec) == (source.metadata.uid, source.spec):
            try:
                body = manifests.pod(job, slot, generation, addresses, placement)
                await store.create(store.pods, "pods", body, f"{slot.role.path}.template")
            except InvalidJobError as error:
                invalid.append(error)

    with _blocking("PodCreateFailed"):
        await for_each(slots, create)
    if invalid:
        raise invalid[0]


def _cluster_ip(service: Loose | None) -> str:
    address = service.spec.get("clusterIP", "") if service else ""
    return "" if address == "None" else str(address)


@contextlib.contextmanager
def _blocking(reason: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise BlockedError(reason, str(error), error) from error

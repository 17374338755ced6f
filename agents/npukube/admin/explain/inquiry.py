"""Reads what an explanation needs. Who may read only a namespace gets what that shows."""

from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from typing import TypeVar

from msgspec import Struct

from npukube.admin.causes import Cause, command
from npukube.admin.errors import AdminError
from npukube.admin.explain import chips, jobs, pods, targets
from npukube.admin.explain.answer import Answer
from npukube.admin.explain.tables import table_cause
from npukube.admin.objects import Event, FullPod, PodGroup
from npukube.admin.reading import list_of, load_all
from npukube.admin.status.survey import Survey
from npukube.daemon.links import Links
from npukube.fleet.seating import Seating
from npukube.fleet.survey import survey
from npukube.kube.api import Api, ApiError, decode
from npukube.kube.objects import ConfigMap, Key, Loose, Object
from npukube.kube.paths import collection_path
from npukube.kube.reads import find
from npukube.wire import tablemap
from npukube.wire.pod import POD_GROUP
from npukube.workloads.jobs import JobRef, belongs_to, job_of
from npukube.workloads.ranking import member_of
from npukube.workloads.shapes import Shape, ShapeError, shape_of

T = TypeVar("T")


class _Events(Struct):
    items: tuple[Event, ...] = ()


class Inquiry:
    def __init__(self, api: Api, namespace: str, clock: Callable[[], float]) -> None:
        self._api, self._namespace, self._clock = api, namespace, clock
        self._unread: list[Cause] = []

    async def explain(self, query: targets.Query) -> Answer:
        kind, key = await targets.resolve(self._api, query, self._namespace), Key(self._namespace, query.name)
        if kind == "node":
            return await self._node(query)
        answer = await (self._pod(key) if kind == "pod" else self._job(kind, key))
        answer.causes += self._unread
        return answer

    async def _node(self, query: targets.Query) -> Answer:
        nodes = Survey(self._api, [query.name])
        await nodes.load()
        (node,) = nodes.report(now := self._clock()).nodes
        return (
            chips.explain_node(node, now) if query.chip is None else chips.explain_chip(node, query.chip, now)
        )

    async def _pod(self, key: Key) -> Answer:
        pod = await self._get(FullPod, "pods", key)
        seating = await self._seating() if pod.npu_resources and not pod.has_ended else None
        groups = await self._groups() if POD_GROUP in pod.metadata.annotations else []
        causes = list(pods.pod_causes(pod, seating, _group_of(pod, groups), self._clock()))
        answer = Answer(f"pod/{key.name}", key.namespace, pods.summary_of(pod), causes)
        if pod.status.phase == "Pending":
            answer.causes += await self._warnings(pod)
        if ref := member_of(pod):
            job = await self._if_allowed("its job", find(self._api, Loose, ref.kind.plural, ref.key))
            if job and isinstance(shape := _shape(ref, job), Shape) and shape.wants_table:
                members = await self._if_allowed("its job's pods", self._members(ref, job))
                if members is not None:
                    await self._add_table(answer, shape, members)
        return answer

    async def _job(self, kind: str, key: Key) -> Answer:
        ref, name = JobRef(targets.JOBS[kind], key), f"{kind}/{key.name}"
        job = await self._get(Loose, ref.kind.plural, key)
        if isinstance(shape := _shape(ref, job), Cause):
            return Answer(name, key.namespace, "cannot be read", [shape])
        members, causes = await self._members(ref, job), list(jobs.condition_causes(job))
        if shape.has_ended:
            return Answer(name, key.namespace, "has ended", causes)
        seating, now = await self._seating() if shape.size else None, self._clock()
        has_group = ref.kind.runs_to_an_end or any(POD_GROUP in p.metadata.annotations for p in members)
        groups = await self._groups() if has_group else []
        causes += jobs.causes_of_pods(
            members, lambda pod: pods.pod_causes(pod, seating, _group_of(pod, groups), now)
        )
        ranked = [pod for pod in members if member_of(pod)]
        if len(ranked) < shape.size:
            step = command("kubectl", "describe", kind, key.name, "-n", key.namespace)
            causes.append(
                Cause("PodsMissing", f"only {len(ranked)} of its {shape.size} NPU pods exist", step)
            )
        if not members:
            causes += _before_pods(shape, seating, groups)
        running = sum(pod.status.phase == "Running" for pod in ranked)
        summary = (
            f"has {running} of {shape.size} NPU pods running"
            if shape.size
            else "has no pod that asks for NPUs"
        )
        answer = Answer(name, key.namespace, summary, causes, "unwanted" if shape.size else None)
        if shape.wants_table:
            await self._add_table(answer, shape, members)
        if answer.causes:
            answer.causes += await self._warnings(job)
        return answer

    async def _add_table(self, answer: Answer, shape: Shape, members: Sequence[FullPod]) -> None:
        key, unread = Key(self._namespace, tablemap.PREFIX + shape.ref.key.name), len(self._unread)
        config_map = await self._if_allowed("its rank table", find(self._api, ConfigMap, "configmaps", key))
        answer.rank_table = None
        if len(self._unread) == unread:
            cause = table_cause(shape, {pod.key: pod for pod in members if member_of(pod)}, config_map)
            answer.rank_table = "waiting" if cause else "completed"
            answer.causes += [cause] if cause else []

    async def _members(self, ref: JobRef, job: Loose) -> list[FullPod]:
        found = await list_of(self._api, FullPod, "pods", namespace=self._namespace)
        return [pod for pod in found if job_of(pod) == ref and belongs_to(pod, job.metadata.uid)]

    async def _seating(self) -> Seating | None:
        async def load() -> Seating:
            seating = Seating(self._api, Links())
            await load_all(seating.informers)
            return seating

        return await self._if_allowed("the cluster's chips", load())

    async def _groups(self) -> list[PodGroup]:
        listing = list_of(self._api, PodGroup, "podgroups", namespace=self._namespace)
        return await self._if_allowed("PodGroups", listing) or []

    async def _warnings(self, item: Object) -> list[Cause]:
        query = {"fieldSelector": f"type=Warning,involvedObject.uid={item.metadata.uid}"}
        asked = self._api.request("GET", collection_path("events", self._namespace), query=query)
        found = await self._if_allowed("events", asked)
        return list(jobs.event_causes(decode(found, _Events).items, self._clock())) if found else []

    async def _get(self, kind: type[T], plural: str, key: Key) -> T:
        if (found := await find(self._api, kind, plural, key)) is None:
            raise AdminError(f"{key} has just been deleted")
        return found

    async def _if_allowed(self, what: str, reading: Awaitable[T]) -> T | None:
        try:
            return await reading
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            self._unread.append(Cause("Forbidden", f"there may be more to it, but you may not read {what}"))
            return None


def _shape(ref: JobRef, job: Loose) -> Shape | Cause:
    try:
        return shape_of(ref.kind, job)
    except ShapeError as error:
        return Cause("BadSpec", str(error))


def _group_of(pod: FullPod, groups: Sequence[PodGroup]) -> PodGroup | None:
    return next((each for each in groups if each.key.name == pod.metadata.annotations.get(POD_GROUP)), None)


def _before_pods(shape: Shape, seating: Seating | None, groups: Sequence[PodGroup]) -> list[Cause]:
    """Under Volcano a job has no pods until its PodGroup is admitted."""
    uid = shape.job.metadata.uid
    own = (each for each in groups if any(owner.uid == uid for owner in each.metadata.owner_references))
    causes = [cause for each in own if (cause := pods.group_cause(each))]
    if seating and (brief := seating.brief_of_job(shape.ref)):
        for task in shape.tasks:
            if refusal := survey(seating.ledger, brief, task.template):
                causes.append(pods.no_room(seating, task.template, refusal.reason))
    return list(dict.fromkeys(causes))

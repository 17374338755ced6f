"""Admission webhooks: NPU pods as they are made, and Volcano's Bindings of them."""

import base64
from collections.abc import Mapping
from typing import Generic, TypeVar

import msgspec
from msgspec.structs import replace

from npukube.domain.fitting import Refusal
from npukube.fleet.seating import Seating
from npukube.kube.fields import Fields
from npukube.kube.objects import Key, Named, Object, Pod
from npukube.scheduler.commits import Commits
from npukube.scheduler.settings import Settings, is_gated
from npukube.scheduler.stragglers import Stragglers
from npukube.scheduler.volcano import VolcanoExtender
from npukube.wire.devicelist import join_ids
from npukube.wire.pod import GATE, NEEDS_CHIPS
from npukube.workloads.jobs import job_of

T = TypeVar("T")

DEFAULT_SCHEDULER = "default-scheduler"


class Binding(Object, frozen=True):
    target: Named = Named()


class _Request(Fields, Generic[T], frozen=True):
    uid: str
    object: T
    namespace: str = ""
    name: str = ""
    dry_run: bool = False


class Review(Fields, Generic[T], frozen=True):
    request: _Request[T]


class Webhooks:
    def __init__(
        self,
        settings: Settings,
        seating: Seating,
        commits: Commits,
        volcano: VolcanoExtender,
        stragglers: Stragglers,
    ) -> None:
        self._settings = settings
        self._seating = seating
        self._commits = commits
        self._volcano = volcano
        self._stragglers = stragglers

    async def pod(self, review: Review[Pod]) -> object:
        request = review.request
        pod = replace(request.object, metadata=replace(request.object.metadata, namespace=request.namespace))
        if not pod.npu_resources or pod.spec.node_name:
            return _answer(request.uid)
        is_routed = self._settings.route_to and pod.spec.scheduler_name == DEFAULT_SCHEDULER
        if not (is_routed or self._settings.is_for_kube_scheduler(pod)):
            return _answer(request.uid, [_annotations(pod, {NEEDS_CHIPS: "true"})])
        patch = [_set("/spec/schedulerName", self._settings.route_to)] if is_routed else []
        if self._may_be_in_a_gang(pod) and not is_gated(pod):
            patch.append(_set("/spec/schedulingGates", [*pod.spec.scheduling_gates, Named(GATE)]))
        return _answer(request.uid, patch)

    async def commit(self, review: Review[Binding]) -> object:
        """The only way to change a pod that Volcano binds."""
        request, binding = review.request, review.request.object
        pod = await self._seating.find(Key(request.namespace, request.name), binding.metadata.uid)
        if request.dry_run or pod is None or not pod.npu_resources:
            return _answer(request.uid)
        node = binding.target.name
        if isinstance(found := self._commits.commit(pod, node, self._volcano.advice(pod, node)), Refusal):
            return _answer(request.uid, refusal=f"on node {node}: {found.reason}")
        return _answer(request.uid, [_annotations(binding, found | self._stragglers.annotations(pod))])

    async def verify(self, review: Review[Binding]) -> object:
        """Stops a Binding that `commit` has not seen.

        The API server must ignore a failure of that one, since its error would quote the secret URL.
        """
        request, binding = review.request, review.request.object
        pod = await self._seating.find(Key(request.namespace, request.name), binding.metadata.uid)
        if request.dry_run or pod is None or not pod.npu_resources:
            return _answer(request.uid)
        hold = self._seating.ledger.holds.get(pod.metadata.uid)
        named = ",".join(binding.metadata.annotations.get(each, "") for each in pod.npu_resources)
        is_held = hold and hold.is_committed and hold.node == binding.target.name
        if hold and is_held and join_ids(named.split(",")) == join_ids(each.id for each in hold.devices):
            return _answer(request.uid)
        return _answer(request.uid, refusal="no chips have been chosen for this Binding")

    def _may_be_in_a_gang(self, pod: Pod) -> bool:
        if (ref := job_of(pod)) is None:
            return False
        brief = self._seating.brief_of_job(ref)
        return brief is None or brief.minimum > 1


def _set(path: str, value: object) -> dict[str, object]:
    return {"op": "add", "path": path, "value": value}


def _annotations(item: Object, added: Mapping[str, str]) -> dict[str, object]:
    return _set("/metadata/annotations", {**item.metadata.annotations, **added})


def _answer(uid: str, patch: list[dict[str, object]] | None = None, refusal: str = "") -> object:
    response: dict[str, object] = {"uid": uid, "allowed": not refusal}
    if refusal:
        response["status"] = {"code": 409, "message": refusal}
    if patch:
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(patch)).decode()}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

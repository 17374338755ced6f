"""The writes by which pods are let go, woken or taken back."""

import time
from http import HTTPStatus

from npukube.kube.api import Api, ApiError
from npukube.kube.informer import Informer
from npukube.kube.objects import Pod
from npukube.kube.paths import object_path
from npukube.scheduler.settings import is_gated
from npukube.wire.pod import GATE

ADMISSION = "npukube.io/admission"
RETRY = "npukube.io/retry"


class Gates:
    def __init__(self, api: Api, pods: Informer[Pod]) -> None:
        self._api = api
        self._pods = pods

    async def open(self, pod: Pod) -> None:
        """A pod that has no gate wakes up all the same, since its annotations change."""
        annotations = {RETRY: None if is_gated(pod) else str(time.time_ns())}
        patch: dict[str, object] = {"metadata": {"uid": pod.metadata.uid, "annotations": annotations}}
        if is_gated(pod):
            patch["spec"] = {"schedulingGates": [{"name": GATE, "$patch": "delete"}]}
        if answer := await self._write(pod, "PATCH", patch):
            self._pods.absorb(answer)

    async def nominate(self, pod: Pod, node: str | None, admission: str | None) -> None:
        """kube-scheduler tries that node before any other, and keeps its CPU and memory for the pod."""
        metadata = {"uid": pod.metadata.uid, "annotations": {ADMISSION: admission}}
        patch = {"metadata": metadata, "status": {"nominatedNodeName": node}}
        await self._write(pod, "PATCH", patch, "/status")

    async def evict(self, pod: Pod) -> None:
        await self._write(pod, "DELETE", {"preconditions": {"uid": pod.metadata.uid}})
        await self._pods.refresh(pod.key)  # Or it would still count as running for its gang.

    async def _write(self, pod: Pod, method: str, body: object, subresource: str = "") -> bytes | None:
        try:
            return await self._api.request(method, object_path("pods", pod.key) + subresource, body)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

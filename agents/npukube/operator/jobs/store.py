"""The objects that make up AscendJobs: their caches, and the writes to them."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from msgspec.structs import replace

from npukube.daemon.links import Links
from npukube.kube.api import Api, ApiError, decode
from npukube.kube.index import Index
from npukube.kube.informer import Informer
from npukube.kube.objects import Key, Loose, Object, Pod, timestamp
from npukube.kube.paths import collection_path, object_path
from npukube.operator.jobs.ledger import Ledger
from npukube.operator.jobs.manifests import OPERATOR, OPERATOR_LABEL, Json
from npukube.operator.jobs.spec import InvalidJobError
from npukube.operator.jobs.status import Status
from npukube.operator.jobs.variables import CLUSTERD
from npukube.workloads.jobs import Kind
from npukube.workloads.watches import JobWatches

# How the API server's own validation and decoding word a refusal. An admission webhook or policy uses
# the same codes, but may change its mind.
_INVALID: dict[int, str] = {
    HTTPStatus.UNPROCESSABLE_ENTITY: '" is invalid: ',
    HTTPStatus.BAD_REQUEST: " cannot be handled as a ",
}


class OvertakenError(Exception):
    """The job has changed or gone since it was read."""


class Store:
    def __init__(
        self,
        api: Api,
        links: Links,
        watches: JobWatches,
        gang_scheduling: bool,
        changed: Callable[[Key], None],
    ) -> None:
        self._api = api
        self.jobs, self.pods = watches.jobs[Kind.ACJOB], watches.pods
        # `keep` bars a stranger's Service that a direct read finds, and that this watch would never drop.
        ours = f"{OPERATOR_LABEL}={OPERATOR}"
        self.services = Informer(
            api, Loose, "services", links.watching("services"), labels=ours, keep=_job_key
        )
        self.clusterd = Informer(api, Loose, "services", links.watching("ClusterD's Services"), only=CLUSTERD)
        # With gang scheduling off these two never run, and must not keep the operator from being ready.
        watching = (links if gang_scheduling else Links()).watching
        self.groups = Informer(
            api, Loose, "podgroups", watching("podgroups"), keep=_job_key, may_be_absent=True
        )
        self.queues = Informer(api, Object, "queues", watching("queues"), may_be_absent=True)
        # By the job's name, so they may be left from an earlier job.
        self.pods_of = Index(self.pods, _job_key, changed)
        self.services_of = Index(self.services, _job_key, changed)
        self.groups_of = Index(self.groups, _job_key, changed)

    def own_pods(self, source: Loose) -> dict[Key, Pod]:
        return {key: pod for key, pod in self.pods_of[source.key].items() if is_owned(pod, source)}

    async def create(self, cache: Informer[Any], plural: str, body: Json, source_field: str) -> None:
        """`source_field` is the part of the job that is to blame if the object is invalid."""
        key = Key(body["metadata"]["namespace"], body["metadata"]["name"])
        try:
            cache.absorb(await self._api.request("POST", collection_path(plural, key.namespace), body))
        except ApiError as error:
            # The server also calls a Service invalid when it has run out of addresses.
            if (
                error.status in _INVALID
                and _INVALID[error.status] in str(error)
                and "allocate" not in str(error)
            ):
                raise InvalidJobError(
                    f"{source_field}: {str(error).partition(f': {error.status} ')[2]}"
                ) from None
            if error.status != HTTPStatus.CONFLICT:
                raise
            # An earlier attempt may have succeeded unheard.
            await cache.refresh(key)
            found = cache.objects.get(key)
            if not (found and _job_uid(found) == body["metadata"]["ownerReferences"][0]["uid"]):
                raise

    async def resize(self, group: Loose, patch: Json) -> None:
        self.groups.absorb(await self._api.request("PATCH", object_path("podgroups", group.key), patch))

    async def delete(self, plural: str, item: Object, **preconditions: str) -> bytes | None:
        """Never a later object of that name."""
        options = {
            "preconditions": {"uid": item.metadata.uid, **preconditions},
            "propagationPolicy": "Background",
        }
        try:
            return await self._api.request("DELETE", object_path(plural, item.key), options)
        except ApiError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise
            return None

    async def delete_pod(self, pod: Pod) -> None:
        if answer := await self.delete("pods", pod):
            self.pods.absorb(answer)

    async def write_ledger(self, source: Loose, ledger: Ledger) -> Loose:
        return await self._write(source, "PATCH", "", {"annotations": ledger.annotations()})

    async def write_status(self, source: Loose, status: Status, now: float) -> Loose:
        status = replace(status, last_reconcile_time=timestamp(now))
        kind = {"apiVersion": Kind.ACJOB.api_version, "kind": Kind.ACJOB.title}
        return await self._write(source, "PUT", "/status", source.key._asdict(), status=status, **kind)

    async def _write(self, source: Loose, method: str, part: str, metadata: Json, **rest: object) -> Loose:
        """The version that was read goes with it, so nothing that rests on a stale job is recorded."""
        body = {"metadata": metadata | {"resourceVersion": source.metadata.resource_version}, **rest}
        try:
            answer = await self._api.request(method, object_path(Kind.ACJOB.plural, source.key) + part, body)
        except ApiError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise
            await self.jobs.refresh(source.key)
            raise OvertakenError from error
        self.jobs.absorb(answer)
        return decode(answer, Loose)


def is_owned(item: Object, source: Loose) -> bool:
    return _job_uid(item) == source.metadata.uid


def _job_uid(item: Object) -> str | None:
    return owner.uid if (owner := item.metadata.controller) else None


def _job_key(item: Object) -> Key | None:
    owner = item.metadata.controller
    is_ours = owner and (owner.api_version, owner.kind) == (Kind.ACJOB.api_version, Kind.ACJOB.title)
    return Key(item.metadata.namespace, owner.name) if owner and is_ours else None

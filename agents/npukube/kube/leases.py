"""Leases, and their use as a heartbeat, which has one writer."""

from collections.abc import Mapping
from datetime import UTC, datetime
from http import HTTPStatus

from npukube.kube.api import Api, ApiError
from npukube.kube.fields import Fields
from npukube.kube.objects import Key, Object
from npukube.kube.paths import collection_path, object_path


class LeaseSpec(Fields, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: str | None = None


class Lease(Object, frozen=True):
    spec: LeaseSpec = LeaseSpec()


def lease_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


async def renew_lease(
    api: Api, key: Key, metadata: Mapping[str, object], holder: str, seconds: int, now: float
) -> None:
    lease = {"metadata": {"name": key.name, **metadata}, "spec": LeaseSpec(holder, seconds, lease_time(now))}
    try:
        await api.request("PATCH", object_path("leases", key), lease)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        await api.request("POST", collection_path("leases", key.namespace), lease)

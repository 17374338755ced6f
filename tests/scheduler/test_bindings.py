"""Bindings as Volcano makes them, through the real API server and our webhooks. No Volcano is needed."""

import pytest

from tests.scheduler.jobs import seat
from tests.tables.jobs import replicated
from tests.testbed.api import ApiError
from tests.testbed.waiting import assert_becomes, wait_for


def submit(stack, tenant, name, chips, free):
    assert_becomes(lambda: stack.metric("npukube_scheduler_free_devices"), free)
    tenant.submit(replicated(name, 2, chips, schedulerName="volcano"))
    return wait_for(lambda: len(pods := tenant.pods(name)) == 2 and pods, "its pods")


def bind(tenant, pod, node):
    metadata = {key: pod["metadata"][key] for key in ("name", "uid", "annotations")}
    path = f"/api/v1/namespaces/{tenant.namespace}/pods/{metadata['name']}/binding"
    tenant.api.create(path, {"metadata": metadata, "target": {"name": node}})


def uids(pods):
    return {pod["metadata"]["uid"] for pod in pods}


def test_a_gang_bound_in_part_is_taken_back_and_one_that_awaits_a_replacement_is_not(
    simulation, stack, tenant
):
    first, second = simulation.add_nodes(2, "910a")
    for pod in submit(stack, tenant, "ran", 4, free=16):
        bind(tenant, pod, first)
    lost, kept = tenant.running("ran", 2)
    assert sorted(seat(pod)[1] for pod in (lost, kept)) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    tenant.delete_pod(lost["metadata"]["name"])

    started, refused = submit(stack, tenant, "half", 8, free=12)
    bind(tenant, started, second)
    with pytest.raises(ApiError, match="fewer than 8"):
        bind(tenant, refused, second)
    assert "bound only 1 of the gang's pods" in tenant.event("GangTimedOut", "half")
    assert uids(tenant.bound()) == uids([kept])

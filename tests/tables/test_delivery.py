"""The ConfigMap and the shared directory, while users, quotas and other operators interfere."""

import json
import os
import time

from npukube.wire import tablemap
from tests.operator.rig import USER_AGENT, Operator
from tests.tables.jobs import vcjob
from tests.tables.site import INITIALIZING
from tests.testbed.waiting import assert_becomes, wait_for

SHARED = [{"name": "ranktable", "emptyDir": {}}]
OWN_MOUNT = [{"name": "table", "configMap": {"name": "rings-config-v"}}]
SEEDED = {
    "metadata": {"name": "rings-config-v"},
    "data": {"hccl.json": json.dumps(INITIALIZING), "mine": "kept"},
}


def start_job(site, **fields):
    job = site.submit(vcjob("v", {"w": (2, 1)}, **fields))
    for number in range(2):
        site.add_pod(job, f"v-w-{number}", number + 1, [0])
    return job


def status_in(path):
    try:
        return json.loads(path.read_text())["status"]
    except FileNotFoundError:
        return None


def test_the_version_is_the_time_of_the_change_and_rises_with_each(site):
    started = int(time.time())
    job = start_job(site)
    site.completed("v", 2)
    versions = [site.version("v")]
    site.api.delete(f"{site.core}/pods/v-w-1")
    assert_becomes(lambda: site.table("v"), INITIALIZING)
    versions.append(site.version("v"))
    site.add_pod(job, "v-w-1", 3, [0])
    site.completed("v", 2)
    assert started <= versions[0] < versions[1] < site.version("v")


def test_a_users_config_map_is_filled_whenever_it_is_applied_and_reset_with_the_job(site):
    job = start_job(site)
    table, path = site.completed("v", 2), site.map_path("v")
    site.api.delete(path)
    assert site.completed("v", 2) == table
    for method, kind in (("PUT", "json"), ("PATCH", "merge-patch+json")):
        site.api.request(method, path, SEEDED, f"application/{kind}")
        assert site.completed("v", 2) == table
    site.api.delete(site.path_of(job))
    assert_becomes(lambda: site.table("v"), INITIALIZING)
    assert site.config_map("v")["data"]["mine"] == "kept"


def test_a_refused_config_map_is_reported_holds_up_nothing_else_and_is_made_once_it_may_be(site, operator):
    quota = f"{site.core}/resourcequotas"
    site.api.create(quota, {"metadata": {"name": "none"}, "spec": {"hard": {"configmaps": "0"}}})
    wait_for(lambda: site.api.get(f"{quota}/none")["status"].get("used"), "the quota to be in force")
    start_job(site, volumes=SHARED)
    site.event("RankTableNotWritten", "exceeded quota")
    assert_becomes(
        lambda: status_in(operator.shared_directory / f"{site.namespace}.v/hccl.json"), "completed"
    )
    assert site.events("RankTableCompleted") == []
    site.api.delete(f"{quota}/none")
    site.completed("v", 2)
    site.event("RankTableCompleted")


def test_the_shared_file_is_replaced_whole_and_goes_with_the_volume_or_the_job(site, operator):
    job = start_job(site, volumes=SHARED, labels={})
    table, path = site.completed("v", 2), operator.shared_directory / f"{site.namespace}.v/hccl.json"
    assert_becomes(lambda: status_in(path), "completed")
    with path.open() as reader:
        site.api.delete(f"{site.core}/pods/v-w-1")
        assert_becomes(lambda: status_in(path), "initializing")
        assert json.load(reader) == table
    assert_becomes(lambda: site.table("v"), INITIALIZING)
    assert_becomes(lambda: int(path.with_name("version").read_text()), site.version("v"))
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o644, 0o755)

    for volumes, status in (([], None), (SHARED, "initializing")):
        site.api.patch(site.path_of(job), vcjob("v", {"w": (2, 1)}, volumes=volumes))
        assert_becomes(lambda: status_in(path), status)
    site.api.delete(site.path_of(job))
    assert_becomes(path.exists, False)


def test_a_shared_directory_that_cannot_be_written_is_reported_and_tried_again(site, operator):
    directory = operator.shared_directory / f"{site.namespace}.v"
    directory.touch()
    start_job(site, volumes=SHARED)
    site.event("RankTableNotWritten", f"cannot write to {directory}")
    site.completed("v", 2)
    directory.unlink()
    assert_becomes(lambda: status_in(directory / "hccl.json"), "completed")


def test_pods_that_mount_the_config_map_are_annotated_for_each_version(site):
    def seen():
        marks = (
            pod["metadata"]["annotations"].get("npukube.io/rank-table-version", "") for pod in site.pods()
        )
        return {mark.partition(".")[0] for mark in marks}

    start_job(site, volumes=OWN_MOUNT)
    site.completed("v", 2)
    assert_becomes(seen, {str(site.version("v"))})
    site.api.delete(f"{site.core}/pods/v-w-1")
    assert_becomes(lambda: site.table("v"), INITIALIZING)
    assert_becomes(seen, {str(site.version("v"))})


def test_a_table_too_large_for_its_config_map_is_published_in_parts(site):
    job = site.submit(
        vcjob(
            "v",
            {"w": (9, 1)},
            labels={"ring-controller.atlas": "", "jobID": "1", "app": "a"},
            volumes=OWN_MOUNT,
        )
    )
    for number in range(9):
        padding = {"mind-cluster/hardware-type": os.urandom(110_000).hex()}
        site.add_pod(job, f"v-w-{number}", number + 1, [0], annotations=padding)
    site.event("RankTableNotWritten", "too large for the ConfigMap that the pods mount")
    main = site.config_map("v")
    stamp = tablemap.stamp_of(main["metadata"]["annotations"], main["data"])
    parts = [site.api.get(f"{site.core}/configmaps/{name}")["binaryData"]["part"] for name in stamp.parts]
    assert (len(parts), site.table("v")) == (2, INITIALIZING)
    assert json.loads(tablemap.join_table(parts, stamp))["server_count"] == "9"
    part = f"{site.core}/configmaps/{stamp.parts[1]}"
    site.api.delete(part)
    assert (
        wait_for(lambda: site.api.find(part), "the part to be made again")["binaryData"]["part"] == parts[1]
    )


def test_a_successor_rewrites_only_what_changed_while_nobody_led(site, operator, simulation, tmp_path):
    jobs = {name: site.submit(vcjob(name, {"w": (1, 1)})) for name in ("same", "lost", "gone", "foreign")}
    for node, (name, job) in enumerate(jobs.items(), 1):
        site.add_pod(job, f"{name}-w-0", node, [0])
        site.completed(name, 1)
    site.api.patch(site.map_path("gone"), {"metadata": {"ownerReferences": None}})
    operator.stop()
    site.api.delete(f"{site.core}/pods/lost-w-0")
    site.api.delete(site.path_of(jobs["gone"]))
    site.api.patch(
        site.map_path("foreign"), {"data": {"hccl.json": '{"status":"completed"}', "version": "0"}}
    )
    audit = simulation.cluster.audit()
    with Operator(simulation.cluster, tmp_path, identity="successor"):
        assert_becomes(lambda: [site.table("lost"), site.table("gone")], [INITIALIZING] * 2)
        site.completed("foreign", 1)
    assert [seen for seen in audit.requests(USER_AGENT) if "same" in seen.uri] == []
    operator.start()
    site.add_pod(jobs["lost"], "lost-w-0", 9, [0])
    site.completed("lost", 1)

"""hccl.json, from a job's ConfigMap to its pods."""

import asyncio
import hashlib
import os
import time
from functools import partial
from urllib.parse import unquote

import pytest

from npukube.kube.client import Client
from npukube.kube.informer import Informer
from npukube.kube.objects import ConfigMap, Key, Owner
from npukube.operator.tables.publish import Publisher, next_edition
from tests.cluster.npu_node import PLUGIN_DIR, USER_AGENT
from tests.cluster.pods import Container
from tests.testbed.waiting import assert_becomes, wait_for

pytestmark = pytest.mark.usefixtures("hook_installed")

DIRECTORY = "/user/serverid/devindex/config"
LABELS = ("training.kubeflow.org/job-name", "volcano.sh/job-name", "deploy-name")
CONFIG_MAPS = "/api/v1/namespaces/{}/configmaps"


@pytest.fixture
def publish(npus):
    made = set()

    def write(job, text, namespace="default"):
        collection, name = CONFIG_MAPS.format(namespace), f"rings-config-{job}"
        body = {"metadata": {"name": name}, "data": {"hccl.json": text}}
        if (path := f"{collection}/{name}") in made:
            npus.api.patch(path, body)
        else:
            npus.api.create(collection, body)
            made.add(path)

    yield write
    for path in made:
        npus.api.delete(path)


@pytest.fixture
def publish_for(npus):
    """As the operator does, for these pods only. Returns the stamp."""
    stamps = [None]

    async def write(job, table, *pods, without_parts=False):
        client = Client({"KUBECONFIG": str(npus.cluster.kubeconfig)}, "testbed", partial(asyncio.sleep, 0))
        edition = await next_edition(table, [pod.uid for pod in pods], stamps[-1], job, time.time())
        stamps.append(edition.stamp)
        if without_parts:
            edition = edition._replace(parts=("",) * len(edition.parts))
        node = npus.node_object()["metadata"]
        publisher = Publisher(client, Informer(client, ConfigMap, "configmaps", print))
        try:
            await publisher.publish(
                Key("default", job), Owner("v1", "Node", node["name"], node["uid"]), edition
            )
        finally:
            await client.close()
        return edition.stamp

    yield lambda *arguments, **options: asyncio.run(write(*arguments, **options))
    npus.api.delete(f"{CONFIG_MAPS.format('default')}?labelSelector=npukube.io/rank-table")


def member(npus, job, label=LABELS[0], fields=None, **spec):
    return npus.pod(Container(1, fields=fields), metadata={"labels": {label: job}}, **spec).bind()


def assert_reads(pod, text):
    __tracebackhide__ = True
    assert_becomes(
        lambda: pod.run(f"cat {DIRECTORY}/hccl.json 2>/dev/null || true").lines, [text] if text else []
    )


def directory_of(npus, pod):
    return npus.node.path(PLUGIN_DIR / "npukube/ranktables" / pod.uid)


def open_watches(npus) -> int:
    """Of single ConfigMaps by anyone, according to the API server."""
    lines = npus.api.get("/metrics").splitlines()
    wanted = ("apiserver_longrunning_requests{", 'resource="configmaps"', 'scope="resource"', 'verb="WATCH"')
    return sum(int(line.split()[-1]) for line in lines if all(part in line for part in wanted))


@pytest.mark.parametrize("path", ["allocate", "hook"])
def test_each_pod_follows_its_own_jobs_table(npus, publish, path):
    plugin = npus.serve("910b", "--injection", path)
    publish("job0", "early")
    publish("job1", "another namespace's", namespace="kube-public")
    first = member(npus, "job0", LABELS[0])
    second = member(npus, "job1", LABELS[1], securityContext={"runAsUser": 1234})
    third = member(npus, "job2", LABELS[2])
    assert_reads(first, "early")
    assert second.run(f"id -u; ls -A {DIRECTORY}").lines == ["1234", "wait-for-table"]
    assert "Read-only file system" in first.run(f"touch {DIRECTORY}/hccl.json 2>&1 || true").lines[0]

    publish("job1", "late")
    publish("job2", "third")
    assert_reads(second, "late")
    assert_reads(third, "third")

    plugin.process.stop()
    publish("job0", "while it was down")
    third.delete()
    assert directory_of(npus, third).exists()
    npus.start_plugin("--injection", path)
    assert_reads(first, "while it was down")
    publish("job1", "changed")
    assert_reads(second, "changed")
    first.delete()
    assert_becomes(
        lambda: [directory_of(npus, pod).exists() for pod in (first, second, third)], [False, True, False]
    )


def test_only_a_needed_config_map_is_watched_and_only_while_needed(npus, publish):
    audit = npus.cluster.audit()
    npus.serve("910b")
    publish("own", "the job's")
    publish("shared", "the job's")
    own_mount = {"volumeMounts": [{"name": "mine", "mountPath": DIRECTORY}]}
    own = member(npus, "own", fields=own_mount, volumes=[{"name": "mine", "emptyDir": {}}])
    assert own.run(f"touch {DIRECTORY}/mine; ls {DIRECTORY}").lines == ["mine"]
    assert not directory_of(npus, own).exists()
    assert npus.pod(1).bind().run("ls /user 2>/dev/null || echo none").lines == ["none"]

    idle = open_watches(npus)
    pods = [member(npus, "shared") for _ in range(2)]
    for pod in pods:
        assert_reads(pod, "the job's")
    assert_becomes(lambda: open_watches(npus), idle + 1)
    for pod in pods:
        pod.delete()
    assert_becomes(lambda: open_watches(npus), idle)
    reads = [
        unquote(seen.uri)
        for seen in audit.requests(USER_AGENT)
        if seen.resource == "configmaps" and seen.verb in ("list", "watch")
    ]
    assert all("fieldSelector=metadata.name=" in uri for uri in reads)
    tables = [uri for uri in reads if "rings-config" in uri]
    assert tables
    assert all("/namespaces/default/" in uri and "rings-config-shared" in uri for uri in tables)


def waiting_member(npus, job, **spec):
    """Its command, process 1 of its container, prints a digest of the table that it was started with."""
    command = [
        "sh",
        f"{DIRECTORY}/wait-for-table",
        "sh",
        "-c",
        'sha256sum <"$RANK_TABLE_FILE"; exec sleep inf',
    ]
    return member(npus, job, fields={"command": command}, **spec)


def output_of(npus, pod):
    wait_for(lambda: pod.status()["phase"] != "Pending", f"{pod.name} to start")
    return npus.api.get(f"/api/v1/namespaces/default/pods/{pod.name}/log")


def test_a_large_table_comes_whole_and_only_to_the_pods_that_it_was_made_for(npus, publish_for):
    npus.serve("910b")
    listed = waiting_member(npus, "large")
    other = waiting_member(npus, "large")
    initializing = '{"status":"initializing"}'
    for pod in (listed, other):
        wait_for(lambda pod=pod: "Waiting for" in output_of(npus, pod), "the script to wait")

    table = b'{"status":"completed","padding":"%s"}' % os.urandom(2**21).hex().encode()
    assert len(publish_for("large", table, listed).parts) == 3
    wait_for(lambda: hashlib.sha256(table).hexdigest() in output_of(npus, listed), "the command to start")
    assert_reads(other, initializing)

    # While the parts of the next table cannot be had, the last one does not pass for it.
    publish_for("large", table.replace(b"padding", b"another"), listed, without_parts=True)
    assert_becomes(lambda: listed.run(f"head -c 99 {DIRECTORY}/hccl.json").lines, [initializing])
    publish_for("large", b'{"status":"completed"}', listed)
    assert_reads(listed, '{"status":"completed"}')
    assert_reads(other, initializing)

    assert len(output_of(npus, other).splitlines()) == 1
    # Unchecked, since `kill` may die with the container.
    npus.node.run("kubectl", "exec", other.name, "--", "kill", "-TERM", "1", check=False)
    assert_becomes(lambda: other.status()["phase"], "Failed")
    assert other.status()["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 143

"""Replacing the driver, and the plugin itself, under running pods."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster.commands import run_command
from tests.cluster.npu_node import DRIVER, SCHEDULER_CHOOSES
from tests.cluster.pods import Container
from tests.cluster.test_rank_tables import CONFIG_MAPS, LABELS, assert_reads
from tests.cluster.test_restarts import running_since
from tests.testbed.waiting import assert_becomes

# The fake driver opens no device node, so the plugin is started with this open, as a driver might leave one.
LEFT_OPEN = "/dev/davinci_left_open"


def driver_in_use(plugin) -> set[str]:
    process = Path(f"/proc/{plugin.process.pid}")
    files = {line.split(None, 5)[-1] for line in (process / "maps").read_text().splitlines()}
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            files.add(os.readlink(descriptor))
    return {Path(file).name for file in files if str(DRIVER) in file or "/dev/davinci" in file}


def admin(npus, command, *arguments) -> str:
    return run_command(npus.cluster.kubeconfig, command, npus.node.name, *arguments).succeeded()


def test_maintenance_releases_the_driver_and_resumes_with_the_new_one(npus):
    npus.fit()
    plugin = npus.start_plugin(SCHEDULER_CHOOSES, wrapper=("sh", "-c", f'exec "$@" 9>{LEFT_OPEN}', "sh"))
    npus.wait_until_serving(plugin)
    holder = npus.run_on(2)
    before = running_since(holder)
    admin(npus, "cordon", 5, "--reason=slow")
    npus.assert_offers_all_but(5)
    assert {"libdcmi.so", Path(LEFT_OPEN).name} <= driver_in_use(plugin)

    said = admin(npus, "cordon", "--maintenance", "--reason=new driver")
    assert driver_in_use(plugin) == set()
    assert f"chip 2 is still held by default/{holder.name}" in said
    assert_becomes(npus.kubelet.healthy_chips, [2])
    assert (npus.device_info(), npus.device_info("-Unhealthy")) == ("", "")
    assert "UnexpectedAdmissionError" in npus.run_on(0).rejection()

    # Not even a restart loads the driver.
    plugin.process.stop(signal.SIGKILL)
    plugin = npus.start_plugin(SCHEDULER_CHOOSES)
    assert_becomes(plugin.links_down, set())
    assert driver_in_use(plugin) == set()
    status, metrics = npus.node.http_get(plugin.port, "/metrics")
    assert (status, "npukube_maintenance 1" in metrics, "health_status" in metrics) == (200, True, False)

    npus.remove_driver()
    npus.install_driver()
    assert "has loaded driver" in admin(npus, "uncordon", "--maintenance")
    # A replaced file would show as "(deleted)".
    assert "libdcmi.so" in driver_in_use(plugin)
    npus.assert_offers_all_but(5)
    assert npus.run_on(0).chips == [0]
    assert running_since(holder) == before
    assert npus.warnings("ChipFault") == []


@pytest.fixture
def other_release() -> tuple[str, ...]:
    """A wrapper that runs the source in NPUKUBE_OTHER_RELEASE. Without that, this source plays both parts."""
    source = os.environ.get("NPUKUBE_OTHER_RELEASE")
    if source:
        assert Path(source, "agents/npukube").is_dir()
    return ("env", f"PYTHONPATH={source}/agents") if source else ()


def test_a_job_and_its_table_outlast_an_upgrade_and_a_rollback(npus, other_release):
    npus.fit()
    plugin = npus.start_plugin(SCHEDULER_CHOOSES, wrapper=other_release)
    npus.wait_until_serving(plugin)
    path = f"{CONFIG_MAPS.format('default')}/rings-config-lasting"
    table = {"metadata": {"name": "rings-config-lasting"}, "data": {"hccl.json": "first"}}
    npus.api.create(CONFIG_MAPS.format("default"), table)
    try:
        job = {"labels": {LABELS[0]: "lasting"}}
        pods = [npus.pod(Container(2), metadata=job).bind(chips) for chips in ([0, 1], [4, 5])]
        before = [(running_since(pod), pod.annotations_once_served()) for pod in pods]
        text = "first"
        for wrapper, chip in ((), 2), (other_release, 3):
            older, plugin = plugin, npus.start_plugin(SCHEDULER_CHOOSES, wrapper=wrapper)
            npus.wait_until_serving(plugin)
            assert older.process.stop() == 0
            npus.wait_until_serving(plugin)
            assert pods[0].run("cat /user/serverid/devindex/config/hccl.json").lines == [text]
            npus.api.patch(path, {"data": {"hccl.json": (text := f"edition {chip}")}})
            for pod in pods:
                assert_reads(pod, text)
            assert npus.run_on(chip).chips == [chip]
        npus.assert_publishes("", [6, 7])
        assert [(running_since(pod), pod.annotations()) for pod in pods] == before
    finally:
        npus.api.delete(path)

"""vNPUs, with the plugin as a process and no API server."""

import asyncio

import grpc
import pytest

from npukube.cli.guard import reserve
from npukube.daemon.events import node_subject
from npukube.daemon.store import Store
from npukube.deviceplugin.cordons import Saved
from npukube.deviceplugin.notices import notices
from npukube.deviceplugin.slicing import reason_to_wait
from npukube.deviceplugin.snapshot import Snapshot
from npukube.domain.templates import Units
from npukube.domain.vnpus import InUseError, Vnpu
from npukube.host import leases
from npukube.runtime import lessee
from npukube.runtime.errors import HookError
from npukube.runtime.ledger import Lease, Ledger
from npukube.wire.cordon import Cordon
from tests.deviceplugin.objects import snapshot

WHOLE, SLICE = "huawei.com/Ascend310P", "huawei.com/Ascend310P-2c"


def guard(bench, chip, vnpu=None):
    return reserve({"NPUKUBE_KUBELET_ROOT": str(bench.root)}, chip, vnpu)


async def test_slices_come_and_go_and_are_packed(bench):
    fake, kubelet = bench.fake("310p"), bench.kubelet
    async with bench.plugin():
        await kubelet.wait_for(lambda: len(kubelet.healthy(WHOLE)) == 4)
        made = [(chip, fake.create_vnpu(chip, "vir02")) for chip in (2, 2, 7, 7)]
        await kubelet.wait_for(lambda: len(kubelet.healthy(SLICE)) == 4 and len(kubelet.healthy(WHOLE)) == 2)

        await kubelet.allocate(SLICE, ["Ascend310P-2c-213-7"])
        kubelet.pods["default", "first"] = {"main": (SLICE, ["Ascend310P-2c-213-7"])}
        answer = await kubelet.admit("second", SLICE, 1)
        assert dict(answer.envs) == {"ASCEND_VISIBLE_DEVICES": "212", "ASCEND_RUNTIME_OPTIONS": "VIRTUAL"}
        assert {node.container_path: node.host_path for node in answer.devices}[
            "/dev/davinci212"
        ] == "/dev/vdavinci212"
        with pytest.raises(grpc.aio.AioRpcError, match="a container can have one vNPU"):
            await kubelet.admit("greedy", SLICE, 2)

        kubelet.pods.clear()
        for chip, vnpu in made:
            fake.destroy_vnpu(chip, vnpu)
        await kubelet.wait_for(
            lambda: SLICE not in kubelet.devices.value and len(kubelet.healthy(WHOLE)) == 4
        )


async def test_a_reserved_chip_goes_to_no_pod_and_is_read_again_before_its_release(bench):
    fake, kubelet = bench.fake("310p"), bench.kubelet
    async with bench.plugin():
        await kubelet.wait_for(lambda: kubelet.healthy(WHOLE))
        reservation = guard(bench, 0)
        await asyncio.to_thread(reservation.__enter__)
        assert await kubelet.prefer(WHOLE, kubelet.healthy(WHOLE), 1) == ["Ascend310P-2"]
        with pytest.raises(grpc.aio.AioRpcError, match="being split"):
            await kubelet.allocate(WHOLE, ["Ascend310P-0"])

        fake.create_vnpu(0, "vir02")
        await asyncio.to_thread(reservation.__exit__, None, None, None)
        with pytest.raises(grpc.aio.AioRpcError, match=r"'Ascend310P-0' is no"):
            await kubelet.allocate(WHOLE, ["Ascend310P-0"])


async def test_the_guard_names_the_pod_with_and_without_the_plugin(bench):
    bench.fake("310p")

    async def assert_only_chip_0_is_refused():
        with pytest.raises(InUseError, match="chip 0 is allocated to pod default/owner"):
            await asyncio.to_thread(guard(bench, 0).__enter__)
        await asyncio.to_thread(guard(bench, 2)(lambda: None))

    async with bench.plugin():
        await bench.kubelet.wait_for(lambda: bench.kubelet.healthy(WHOLE))
        await bench.kubelet.admit("owner", WHOLE, 1)
        await assert_only_chip_0_is_refused()
    await assert_only_chip_0_is_refused()


async def test_a_slice_that_the_hook_made_before_the_plugin_started_goes_to_no_pod(bench):
    fake, kubelet = bench.fake("310p"), bench.kubelet
    leased, damaged, reused = (fake.create_vnpu(2, "vir02") for _ in range(3))
    directory = bench.root / leases.DIRECTORY.lstrip("/")
    ledger, lease = Ledger(directory), Lease(2, leased, "vir02", "/run/runc/job", 1, None)
    with ledger.locked():
        ledger.add(lease)
        ledger.add(lease._replace(vnpu=reused, template="vir04"))
    leases.record_path(directory, damaged).write_text("{")

    async with bench.plugin(f"--host-root={bench.root}"):
        await kubelet.wait_for(lambda: kubelet.healthy(SLICE) and kubelet.healthy(WHOLE))
        assert kubelet.healthy(SLICE) == {f"Ascend310P-2c-{reused}-2"}
        assert "Ascend310P-2" not in kubelet.healthy(WHOLE)
        with pytest.raises(grpc.aio.AioRpcError, match="device of this node"):
            await kubelet.allocate(SLICE, [f"Ascend310P-2c-{leased}-2"])

        ledger.remove(lease)
        await kubelet.wait_for(lambda: f"Ascend310P-2c-{leased}-2" in kubelet.healthy(SLICE))


def test_a_layout_waits_for_the_hooks_slice_and_an_event_says_why_it_is_not_offered():
    chip = snapshot().chips[0]._replace(vnpus=(Vnpu(100, "vir02"),), capacity=Units(cores=32))
    assert reason_to_wait(Snapshot({0: chip}), 0, []) is None
    leased = Snapshot({0: chip._replace(leased=frozenset({100}))})
    assert reason_to_wait(leased, 0, []) == "vNPU 100 belongs to a container outside Kubernetes"
    assert [notice.reason for notice in notices(leased, node_subject("n"))] == ["VnpuLeased"]


def test_the_hook_makes_no_slice_in_maintenance_even_while_the_plugin_is_down(tmp_path, monkeypatch):
    (plugin_dir := tmp_path / "device-plugins").mkdir()
    for name, value in {"KUBELET_ROOT": tmp_path, "LEASES": tmp_path, "FAKE": tmp_path / "no-driver"}.items():
        monkeypatch.setenv(f"NPUKUBE_{name}", str(value))
    store = Store(plugin_dir / "npukube/cordons.json", Saved, version=1)
    for saved, cause in (Saved(maintenance=Cordon("")), "is in maintenance"), (Saved(), "no-driver"):
        store.save(saved)
        with pytest.raises(HookError, match=cause):
            lessee.Lessee({}, str(tmp_path / "state"), "1").acquire(2, "vir02")

"""`npukube cordon` and `uncordon`, against a plugin that has the vendor's role and cannot watch its Node."""

import asyncio
import shutil

import grpc
import pytest

from tests.health.embedded_node import RESOURCE
from tests.health.watched_node import becomes


async def test_a_cordon_spares_the_pod_is_no_fault_and_outlasts_a_restart(node, route):
    async with node.running():
        holder = await node.run_pod(3)
        await becomes(lambda: node.listed(""), [0, 1, 2, 4, 5, 6, 7])
        said = (await node.admin("cordon", 3, "--reason", "slow")).succeeded()
        assert f"still held by default/{holder}" in said
        said = (await node.admin("cordon", "Ascend910-5", "--reason", "lent out")).succeeded()
        assert "no pod holds it" in said
        # The command returns only once this is so.
        assert (node.listed(""), node.listed("-Recovering")) == ([0, 1, 2, 4, 6, 7], [3, 5])
        assert (node.listed("-Unhealthy"), node.fault_entries()) == ([], [])
        await becomes(node.unhealthy_at_kubelet, [5])
        with pytest.raises(grpc.aio.AioRpcError, match=r"Ascend910-5 is cordoned \(lent out\)"):
            await node.run_pod(5)
        await node.event("ChipCordoned", "chip 5 is cordoned: lent out")
        scrape = await asyncio.to_thread(node.scrape)
        assert [chip for chip, is_so in scrape.by_chip("npukube_chip_cordoned").items() if is_so] == [3, 5]
        assert not any(scrape.by_chip("npukube_chip_fault_level").values())
        node.end_pod(holder)
        await becomes(node.unhealthy_at_kubelet, [3, 5])

    lists = []
    node.kubelet.devices.listeners.add(lambda: lists.append(node.unhealthy_at_kubelet()))
    with route.cut():
        async with node.running():
            assert lists == [[3, 5]]

    # One that is set while the plugin is down holds from the first allocation.
    (await node.admin("cordon", 6, "--reason=late", "--timeout=0")).succeeded()
    async with node.running():
        with pytest.raises(grpc.aio.AioRpcError, match="cordoned"):
            await node.kubelet.allocate(RESOURCE, ["Ascend910-6"])
        node.edit_isolated(2, 3, 4)
        await becomes(lambda: node.listed("-Unhealthy"), [2, 3, 4])
        assert "released from isolation" in (await node.admin("uncordon", 2)).succeeded()
        said = (await node.admin("uncordon", 3)).succeeded()
        assert "is uncordoned" in said
        assert "released from isolation" in said
        assert (node.isolated(), node.listed("")) == ([4], [0, 1, 2, 3, 7])
        await becomes(node.unhealthy_at_kubelet, [4, 5, 6])
        assert "neither cordoned nor isolated" in (await node.admin("uncordon", 3)).succeeded()


@pytest.mark.parametrize("profile", ["310p"])
async def test_a_cordon_covers_slices_and_maintenance_works_without_a_driver(node):
    resource = "huawei.com/Ascend310P"
    node.fake.create_vnpu(2, "vir02")
    async with node.running():
        await becomes(lambda: len(node.kubelet.healthy(f"{resource}-2c")), 1)
        await becomes(lambda: bool(node.data("DeviceInfoCfg")), True)
        (await node.admin("cordon", 2, "--reason=slow")).succeeded()
        await becomes(lambda: node.kubelet.healthy(f"{resource}-2c"), set())
        assert f'"{resource}-Recovering":"Ascend310P-2"' in node.data("DeviceInfoCfg")
        (await node.admin("cordon", "--maintenance")).succeeded()
        # Every device still counts in the node's capacity.
        await becomes(lambda: sorted(map(len, node.kubelet.devices.value.values())), [1, 3])
        (await node.admin("uncordon", "--maintenance")).succeeded()

    shutil.rmtree(node.fake.directory)
    async with node.plugin():
        assert "has released the driver" in (await node.admin("cordon", "--maintenance")).succeeded()

"""The command, on a real API server, after a plugin has published the node."""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

from fakedev.node import FakeNode
from npukube.demo.kubelet import EmbeddedKubelet
from npukube.demo.process import plugin_process
from tests.cluster.npu_node import CRITICAL_FAULT, VENDORS_RULES
from tests.testbed.waiting import wait_for

NAME, RESOURCE = "shadowed", "huawei.com/Ascend910"
NODE = f"/api/v1/nodes/{NAME}"
INFO = f"/api/v1/namespaces/kube-system/configmaps/mindx-dl-deviceinfo-{NAME}"
GONE = f"{RESOURCE}-5c.1cpu.16g"  # The kubelet keeps its capacity for five minutes.


@pytest.fixture
def root():
    # Not pytest's tmp_path, which is too long for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        yield Path(directory)


@pytest.fixture
def api(control_plane):
    counts = {"capacity": {RESOURCE: "8", GONE: "2"}, "allocatable": {RESOURCE: "7", GONE: "0"}}
    control_plane.api.create("/api/v1/nodes", {"metadata": {"name": NAME}, "status": counts})
    yield control_plane.api
    for path in filter(control_plane.api.find, (NODE, INFO)):
        control_plane.api.delete(path)


async def shadow(root, *flags, fake="node"):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "npukube", "shadow", "--node", NAME, "--wait=0", "--host-root", root),
        *("--plugin-dir", root / "device-plugins", "--fault-config-dir", root),
        *("--pod-resources-socket", root / "pod-resources/kubelet.sock", *flags),
        env=os.environ | {"NPUKUBE_FAKE": str(root / fake), "KUBECONFIG": str(root / "kubeconfig")},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, err = await process.communicate()
    return process.returncode, out.decode(), err.decode()


def files(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


async def test_it_agrees_then_differs_and_never_writes(control_plane, api, root):
    token = control_plane.service_account("shadow", VENDORS_RULES)
    (root / "kubeconfig").symlink_to(control_plane.write_kubeconfig(token, control_plane.server))
    fake = FakeNode.create(root / "node", "910b")
    fake.raise_fault(3, CRITICAL_FAULT)

    def is_published():
        return "Ascend910-3" in str(api.find(INFO)) and "baseDeviceInfos" in str(api.get(NODE))

    async with EmbeddedKubelet(root) as kubelet:
        environ = {
            "NPUKUBE_FAKE": str(fake.directory),
            "NODE_NAME": NAME,
            "KUBECONFIG": str(root / "kubeconfig"),
        }
        async with plugin_process(kubelet, environ, root / "plugin.log", ()):
            await asyncio.to_thread(wait_for, is_published, "the plugin to publish")
        # The plugin would set this aside.
        (kubelet.plugin_dir / "npukube").mkdir(exist_ok=True)
        (kubelet.plugin_dir / "npukube/faults.json").write_text("damaged")
        status, out, err = await shadow(root, "-volcanoType=true")
        assert (status, err) == (0, "")
        assert "Differences: 0 real" in out

        fake.set_ip(5, "192.0.2.99")
        fake.raise_fault(6, CRITICAL_FAULT, event=False)
        api.patch(NODE, {"metadata": {"annotations": {"npukube.io/cordon-0": '{"reason":"fan"}'}}})
        api.patch(f"{NODE}/status", {"status": {"allocatable": {GONE: "2"}}})
        before, registrations, audit = files(root), kubelet.registrations.value, control_plane.audit()
        status, out, _ = await shadow(root, "-o", "json")
        real = {
            each["place"]: each["ours"] for each in json.loads(out)["differences"] if not each["harmless"]
        }
        assert status == 1
        assert real[f"node > allocatable > {RESOURCE}"] == "5"
        assert real[f"node > capacity > {GONE}"] == "0"
        assert real["node > annotations > baseDeviceInfos > Ascend910-5 > IP"] == "192.0.2.99"
        unhealthy = f"configmap > DeviceInfoCfg > DeviceInfo > DeviceList > {RESOURCE}-Unhealthy"
        assert real[unhealthy] == "Ascend910-3,Ascend910-6"
        assert (files(root), kubelet.registrations.value) == (before, registrations)
        assert {request.verb for request in audit.requests("npukube-cli")} - {"watch"} == {"get", "list"}

    failures = await asyncio.gather(shadow(root), shadow(root, "--node=typo"), shadow(root, fake="absent"))
    for (status, out, err), cause in zip(
        failures, ["cannot list pods", 'node "typo" not found', "not a fake"], strict=True
    ):
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert cause in err


async def test_saving_a_profile_needs_no_cluster(root):
    FakeNode.create(root / "node", "310b")
    assert await shadow(root, "--save-profile", root / "saved.json") == (0, "", "")
    assert len(FakeNode.create(root / "replayed", root / "saved.json").chips) == 1

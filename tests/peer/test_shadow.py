"""`npukube shadow` beside the vendor's real plugin."""

import json

from tests.cluster.npu_node import CRITICAL_FAULT, PLUGIN_DIR, PROGRAMS, SCHEDULER_CHOOSES
from tests.testbed.waiting import wait_for


def test_shadow_agrees_with_the_vendor_and_changes_nothing(npus, vendor, peer_token):
    npus.fit("910b")
    npus.fake.create_vnpu(1, "vir05_1c_16g")
    npus.install_driver()
    vendor.start(SCHEDULER_CHOOSES)
    npus.assert_publishes("", [0, 2, 3, 4, 5, 6, 7])
    wait_for(lambda: len(npus.kubelet.healthy_devices()) == 8, "the vendor to offer its devices")
    pod = npus.run_on(5, 6)
    pod.annotations_once_served()
    npus.fake.raise_fault(3, CRITICAL_FAULT)
    npus.assert_publishes("-Unhealthy", [3])
    kubeconfig = npus.cluster.write_kubeconfig(peer_token, npus.link.server)

    def shadow(*flags):
        command = [PROGRAMS / "npukube", "shadow", "--kubeconfig", kubeconfig, "--node", npus.node.name]
        process = npus.spawn(*command, SCHEDULER_CHOOSES, "-o", "json", *flags)
        return process.wait(), json.loads(process.log())

    def traces():
        files = sorted(path.name for path in npus.node.path(PLUGIN_DIR).iterdir())
        subscribers = sorted((npus.fake.directory / "subscribers").iterdir())
        return files, subscribers, npus.kubelet.registrations()

    before, audit = traces(), npus.cluster.audit()
    status, report = shadow()
    assert [each for each in report["differences"] if not each["harmless"]] == []
    assert status == 0
    assert [each["id"] for each in report["devices"] if not each["healthy"]] == ["Ascend910-3"]
    holders = {each["id"]: each["holder"] for each in report["devices"] if each["holder"]}
    assert holders == dict.fromkeys(["Ascend910-5", "Ascend910-6"], f"default/{pod.name}")

    # The vendor's plugin gives a chip away although a process outside any pod uses it.
    npus.fake.set_process(7, 4242, 100)
    status, report = shadow("--wait=0")
    real = {each["place"] for each in report["differences"] if not each["harmless"]}
    assert (status, f"node > allocatable > {npus.resource}" in real) == (1, True)

    assert traces() == before
    assert {request.verb for request in audit.requests("npukube")} - {"watch"} == {"get", "list"}

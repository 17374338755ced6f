"""The kubelet restarting under the plugin, and one plugin replacing another."""

import signal

import pytest

from tests.cluster.npu_node import PLUGIN_DIR, SCHEDULER_CHOOSES
from tests.cluster.pods import REAL
from tests.testbed.waiting import assert_becomes, wait_for


def our_sockets(npus) -> set[str]:
    return {path.name for path in npus.node.path(PLUGIN_DIR).glob("npukube-*.sock")}


def running_since(pod) -> dict:
    assert_becomes(lambda: pod.status()["phase"], "Running")
    [status] = pod.status()["containerStatuses"]
    return {key: status[key] for key in ("containerID", "restartCount", "state")}


def test_the_same_chips_are_offered_after_every_kubelet_restart(npus):
    plugin = npus.serve("310p")
    pod = npus.run_on(2, 7)
    before = running_since(pod)
    for _ in range(5):
        npus.node.kubelet.restart()
        npus.assert_offers_all_but()
    # And with no time to settle in between.
    for _ in range(3):
        npus.node.kubelet.restart()
    npus.wait_until_serving(plugin)
    # Its status reaches the API server after that of the pods which the kubelet found on starting.
    running_since(npus.run_on(4))
    assert running_since(pod) == before


def test_who_holds_which_chip_is_known_after_a_kubelet_restart(npus):
    plugin = npus.serve("910b", SCHEDULER_CHOOSES)
    holder = npus.run_on(1, 6)
    running_since(holder)
    with npus.node.kubelet.stopped():
        assert_becomes(plugin.links_down, {"kubelet"})
    npus.wait_until_serving(plugin)
    assert holder.name in npus.run_on(6).rejection()
    newcomer = npus.run_on(2, 7)
    assert newcomer.chips == [2, 7]
    assert newcomer.annotations_once_served()[REAL] == "Ascend910-2,Ascend910-7"
    npus.assert_publishes("", [0, 3, 4, 5])
    holder.delete()
    npus.assert_publishes("", [0, 1, 3, 4, 5, 6])


def test_who_holds_which_chip_is_known_after_a_plugin_restart(npus):
    plugin = npus.serve("910b", SCHEDULER_CHOOSES)
    holder = npus.run_on(1, 6)
    holder.annotations_once_served()
    plugin.process.stop(signal.SIGKILL)
    npus.wait_until_serving(npus.start_plugin(SCHEDULER_CHOOSES))
    assert holder.name in npus.run_on(6).rejection()
    assert npus.run_on(7).chips == [7]
    npus.assert_publishes("", [0, 2, 3, 4, 5])


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_the_new_plugin_keeps_serving_when_the_old_one_exits_last(npus, ending):
    old = npus.serve()
    old_sockets, registrations = our_sockets(npus), npus.kubelet.registrations()
    new = npus.start_plugin()
    wait_for(lambda: npus.kubelet.registrations() > registrations, "the new plugin to register")
    npus.wait_until_serving(new)

    registrations = npus.kubelet.registrations()
    old.process.stop(ending)
    # The kubelet drops the resource when any plugin that has served it hangs up.
    wait_for(lambda: npus.kubelet.registrations() > registrations, "the survivor to register again")
    npus.wait_until_serving(new)
    assert npus.run_on(2, 5).chips == [2, 5]
    assert our_sockets(npus) - old_sockets


def test_a_stopped_plugin_exits_cleanly_and_takes_its_socket_along(npus):
    plugin = npus.serve()
    assert len(our_sockets(npus)) == 1
    assert plugin.process.stop() == 0
    assert our_sockets(npus) == set()
    assert "Traceback" not in plugin.process.log()


def test_a_deleted_socket_is_served_again_without_hanging_up_on_the_kubelet(npus):
    plugin = npus.serve()
    registrations = npus.kubelet.registrations()
    [name] = our_sockets(npus)
    for _ in range(2):
        npus.node.path(PLUGIN_DIR / name).unlink()
        assert_becomes(lambda: our_sockets(npus), {name})
    assert npus.run_on(3).chips == [3]
    assert npus.kubelet.registrations() == registrations

    npus.node.kubelet.restart()
    npus.wait_until_serving(plugin)
    assert npus.run_on(4).chips == [4]


def test_the_kubelets_sockets_may_be_elsewhere(npus):
    npus.fit()
    moved = npus.node.scratch()
    move = f'mount --bind /var/lib/kubelet {moved} && mount -t tmpfs tmpfs /var/lib/kubelet && exec "$@"'
    plugin = npus.start_plugin(
        f"--plugin-dir={moved}/device-plugins",
        f"--pod-resources-socket={moved}/pod-resources/kubelet.sock",
        wrapper=["unshare", "--mount", "sh", "-c", move, "sh"],
    )
    npus.wait_until_serving(plugin)
    assert npus.run_on(3, 6).chips == [3, 6]

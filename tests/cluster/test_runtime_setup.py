"""A runtime that is not ready for the plugin, and the installer on a containerd with running pods."""

import pytest

from tests.cluster.containerd import CONFIG, HOOK_DIR
from tests.cluster.npu_node import SCHEDULER_CHOOSES
from tests.cluster.pods import Container
from tests.cluster.probes import reachable_chips, try_every_chip


@pytest.fixture(scope="module", autouse=True)
def _quick_retries(cluster):
    fields = {
        "featureGates": {"KubeletCrashLoopBackOffMax": True},
        "crashLoopBackOff": {"maxContainerRestartPeriod": "1s"},
    }
    with cluster.nodes[0].kubelet_configured(**fields if cluster.is_at_least(32) else {}):
        yield


def test_a_pod_waits_for_a_containerd_that_ignores_cdi(npus, containerd):
    containerd.configure(containerd.original.replace("enable_cdi = true", "enable_cdi = false"))
    npus.serve("910b", SCHEDULER_CHOOSES, "--injection", "cdi")
    pod = npus.pod(1, restartPolicy="Always").bind([5])
    assert "the-container-runtime-ignores-cdi" in pod.start_error()
    containerd.configure(containerd.original)
    assert pod.chips == [5]


def test_the_hook_is_installed_late_repeated_and_undone_under_running_pods(npus, containerd):
    npus.serve("910b", SCHEDULER_CHOOSES, "--injection", "hook")
    early = npus.pod(1, restartPolicy="Always").bind([6])
    mixed = npus.pod(Container(0, "bystander"), 1).bind([5])
    for pod in early, mixed:
        assert "npukube-runtime-is-not-installed" in pod.start_error()
    mixed.run("touch /same-container", "bystander")
    assert containerd.hook("status", check=False).returncode == 1

    output = containerd.hook("install").stdout
    assert "containerd runs with the default runtime npukube" in output
    assert output.count("the kubelet renews it") == output.count("Recreate its pod") == 1
    assert early.chips == [6]
    before = containerd.pid, containerd.config.stat().st_mtime_ns
    assert containerd.hook("install").stdout == f"{CONFIG} needs no change.\n"
    assert (containerd.pid, containerd.config.stat().st_mtime_ns) == before
    assert "containers through the hook: 2\n" in containerd.hook("status").stdout

    assert "containerd runs with the default runtime runc" in containerd.hook("uninstall").stdout
    assert reachable_chips(npus, early.run(try_every_chip(npus))) == [6]
    assert mixed.run("ls /same-container", "bystander").lines == ["/same-container"]
    assert "npukube-runtime-is-not-installed" in npus.run_on(7).start_error()
    assert "2 containers still run" in containerd.hook("uninstall", "--purge", check=False).stderr

    containerd.drain()
    containerd.hook("uninstall", "--purge")
    assert containerd.config.read_text() == containerd.original
    assert not npus.node.path(HOOK_DIR).exists()


@pytest.mark.parametrize(
    ("sabotage", "cause"),
    [
        (f"sed -i '/^BinaryName/s/=/= =/' {CONFIG}", "did not come up anew"),
        (f"sed -i 's/name = .npukube./name = \"runc\"/' {CONFIG}", "came up with the default runtime runc"),
    ],
    ids=["engine-stays-down", "edit-has-no-effect"],
)
def test_the_old_config_comes_back_if_the_new_one_is_not_taken_up(containerd, sabotage, cause):
    restart = f"{sabotage}; {containerd.restart_command} || true"
    result = containerd.hook("install", "--timeout", 3, restart=restart, check=False)
    assert result.returncode == 1
    assert cause in result.stderr
    assert containerd.config.read_text() == containerd.original
    containerd.wait_until_up()
    assert "running default: runc" in containerd.hook("status", check=False).stdout

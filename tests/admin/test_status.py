import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from npukube.admin.terminal import screenful
from npukube.domain.policy import Level
from npukube.wire import clusterinfo, cordon
from tests.admin.scene import ECC_ERROR, LINK_DOWN
from tests.operator.rig import make_namespace
from tests.tables.jobs import RESOURCE, template
from tests.testbed import tools
from tests.testbed.waiting import DEADLINE, wait_for

NFD = "feature.node.kubernetes.io/pci-{}_19e5.present"
PLUGIN = {"app.kubernetes.io/name": "npukube", "app.kubernetes.io/component": "device-plugin"}


def problems(report):
    return {node["name"]: [each["reason"] for each in node["problems"]] for node in report["nodes"]}


def test_every_chip_shows_its_state_and_the_totals_add_up(simulation, scene, commands):
    (node,) = simulation.add_nodes(1, "910a")
    scene.run("train", node, 0, 1)
    faults = {2: ECC_ERROR, 3: LINK_DOWN}
    simulation.set_faults(node, {2: {faults[2]: Level.SeparateNPU}, 3: {faults[3]: Level.PreSeparateNPU}})
    scene.cordon(node, 1, "for \x1b[2Jthe lab", since=time.time() - 3 * 3600 - 5)
    scene.cordon(node, 4, "spare")

    report = commands.json("status")
    chips = report["nodes"][0]["chips"]
    assert [chip["state"] for chip in chips] == ["used", "cordoned", "fault", "network", "cordoned"] + [
        "free"
    ] * 3
    assert [chip["group"] for chip in chips] == [0] * 4 + [1] * 4
    assert chips[1]["pods"] == [f"{scene.namespace}/train"]
    assert (chips[1]["faults"], chips[2]["cordon"]) == ([], None)
    (total,) = report["totals"]
    assert (total["chips"], sum(total["states"].values()), total["fragmented"], total["free_nodes"]) == (
        8,
        8,
        3,
        0,
    )

    text = commands.text("status")
    assert "[#CXN][C...]" in text
    assert f"0-1  {scene.namespace}/train" in text
    assert "fault 80E18402 SeparateNPU for " in text
    assert r"cordoned for 3h: for \x1b[2Jthe lab" in text
    assert "\x1b" not in text


def test_slices_show_their_pods_and_maintenance_covers_a_node(simulation, scene, commands):
    split, other = simulation.add_nodes(2, "910b", slices={7: ["vir05_1c_16g"] * 2})
    scene.run_on_slice("infer", split, "huawei.com/Ascend910-5c.1cpu.16g")
    scene.annotate(other, cordon.MAINTENANCE, "new driver")
    report = commands.json("status")
    first, second = report["nodes"]
    assert sorted(each["pods"] for each in first["chips"][7]["slices"]) == [[], [f"{scene.namespace}/infer"]]
    assert {chip["state"] for chip in second["chips"]} == {"maintenance"}
    assert (report["totals"][0]["slices"], report["totals"][0]["free_slices"]) == (4, 1)
    assert "maintenance: new driver" in commands.text("status", other)


def test_npu_nodes_that_lack_an_agent_are_listed(simulation, scene, commands):
    sound, stale, unregistered = simulation.add_nodes(3)
    scene.rewrite_report(stale, update_time=int(time.time()) - 3600)
    scene.api.patch(f"/api/v1/nodes/{unregistered}/status", {"status": {"allocatable": {RESOURCE: "0"}}})
    scene.bare_node("by-pci", {NFD.format("1200"): "true"})
    scene.bare_node("by-label", {"accelerator": "huawei-Ascend910"})
    scene.bare_node("only-a-bmc", {NFD.format("0300"): "true"})
    assert problems(commands.json("status")) == {
        "by-label": ["NoAgent"],
        "by-pci": ["NoAgent"],
        sound: [],
        stale: ["StaleReport"],
        unregistered: ["NotRegistered"],
    }
    text = commands.text("status")
    assert "4 NPU nodes without an agent: by-label, by-pci" in text
    assert "[????????]" in text


def test_a_daemon_set_that_misses_the_nodes_or_cannot_start_is_named(scene, commands):
    scene.bare_node("fresh", {NFD.format("1200"): "true"})
    scene.bare_node("unknown", {})
    pod = template(0, labels=PLUGIN, nodeSelector={"npu": "yes"}, tolerations=[{"operator": "Exists"}])
    spec = {"selector": {"matchLabels": PLUGIN}, "template": pod}
    sets = f"/apis/apps/v1/namespaces/{scene.namespace}/daemonsets"
    scene.create(sets, {"metadata": {"name": "plugin", "labels": PLUGIN}, "spec": spec})
    text = commands.text("status")
    assert f"DaemonSet {scene.namespace}/plugin needs the label npu=yes" in text
    assert "has no pod on any node: it needs nodes with npu=yes" in text

    # The node has no room for the pod, which therefore is never bound.
    scene.api.patch("/api/v1/nodes/unknown", {"metadata": {"labels": {"npu": "yes"}}})
    wait_for(lambda: scene.api.items(scene.pods), "the DaemonSet's pod")
    assert problems(commands.json("status")) == {"fresh": ["NoAgent"], "unknown": ["AgentNotReady"]}


def test_many_nodes_fold_with_trouble_first(simulation, scene, commands):
    names = simulation.add_nodes(38) + simulation.add_nodes(2, labels={"rack": "b"})
    scene.run("train", names[5], 0)
    simulation.set_faults(names[20], {3: {ECC_ERROR: Level.SeparateNPU}})
    rows = [line.split() for line in commands.text("status").splitlines() if line.startswith("sim-")]
    assert [(row[0], row[-1]) for row in rows] == [
        (names[20], "[...X....]"),
        (names[0], "[........]"),
        (names[5], "[#.......]"),
    ]
    assert rows[1][1] == "+37"
    assert commands.text("status", "--all").count("\nsim-") == 40
    assert list(problems(commands.json("status", "-l", "rack in (b)"))) == names[38:]
    assert f"{scene.namespace}/train" in commands.text("status", names[5])


def test_a_watch_shows_each_change_and_ends_quietly(simulation, tmp_path):
    (node,) = simulation.add_nodes(1)
    words = [sys.executable, "-m", "npukube", "status", "-w", f"--kubeconfig={simulation.cluster.kubeconfig}"]
    output = tmp_path / "out"
    with output.open("w") as file, subprocess.Popen(words, stdout=file, stderr=subprocess.PIPE) as process:
        try:
            wait_for(lambda: "[........]" in output.read_text(), "the first map")
            simulation.set_faults(node, {0: {ECC_ERROR: Level.SeparateNPU}})
            wait_for(lambda: "[X.......]" in output.read_text(), "the second map")
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=DEADLINE)[1], process.returncode) == (b"", 130)
        finally:
            process.kill()


@pytest.mark.parametrize(("no_color", "has_colour"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_declined(
    simulation, commands, monkeypatch, no_color, has_colour
):
    simulation.add_nodes(1)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    with (
        open(ours, "rb", buffering=0) as screen,
        open(theirs, "w") as terminal,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", terminal)
        commands.text("status")
        assert (b"\x1b[" in screen.read(4096)) == has_colour


def test_it_is_a_kubectl_plugin(simulation):
    (node,) = simulation.add_nodes(1)
    words = [
        tools.TOOLS / "bin/kubectl",
        "npu",
        "--kubeconfig",
        simulation.cluster.kubeconfig,
        "status",
        "-ojson",
    ]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(words, env=os.environ | {"PATH": path}, capture_output=True, timeout=DEADLINE)
    assert (done.returncode, done.stderr) == (0, b"")
    assert problems(json.loads(done.stdout)) == {node: []}


def test_reporters_that_clusterd_finds_dead_are_shown(simulation, scene, commands):
    first, second = simulation.add_nodes(2)
    silent = {
        first: {"Silent": {"DevicePlugin": "7"}},
        second: {"Silent": {"NodeD": "7"}, "NodeStatus": "PreSeparate"},
    }
    devices = {node: {"UpdateTime": int(time.time()) - 60} for node in silent}
    maps = f"/api/v1/namespaces/{make_namespace(scene.api, clusterinfo.NAMESPACE)}/configmaps"
    for name, family, entries in (
        (clusterinfo.NODES_NAME, clusterinfo.NODES, silent),
        (clusterinfo.DEVICES.shard_name(0), clusterinfo.DEVICES, devices),
    ):
        text = json.dumps({family.entry_prefix + node: entry for node, entry in entries.items()})
        scene.create(maps, {"metadata": {"name": name, "labels": clusterinfo.LABELS}, "data": {name: text}})
    report = commands.json("status")
    assert problems(report) == {first: ["StaleReport"], second: ["ReporterSilent", "NodeUnhealthy"]}
    assert [node["chips"][0]["state"] for node in report["nodes"]] == ["unknown", "blocked"]


def test_a_watched_map_keeps_its_top_on_a_small_screen():
    shown = screenful("\n".join("abcdef"), os.terminal_size((80, 4)))
    assert shown.endswith("Ja\nb\n... 4 more lines\n")

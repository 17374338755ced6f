import json
import os
import socket
import subprocess
import sys

import pytest

from npukube.cli.asking import print_json
from npukube.cli.ending import finish
from tests.tables.jobs import replicated
from tests.testbed.waiting import DEADLINE


def assert_one_line(outcome, text, status=1):
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1), outcome
    assert text in outcome.err


@pytest.mark.parametrize("words", [("status",), ("explain", "train"), ("doctor",), ("uncordon", "a", "0")])
def test_a_cluster_that_cannot_be_used_gets_one_line(simulation, scene, commands, tmp_path, words):
    cluster = simulation.cluster
    (tmp_path / "torn").write_text("clusters: [")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = cluster.write_kubeconfig("none", f"https://127.0.0.1:{deaf.getsockname()[1]}")
        powerless = cluster.service_account(scene.namespace, {"secrets": ["get"]})
        for flag, text in (
            (f"--kubeconfig={tmp_path}/none", "does not exist"),
            (f"--kubeconfig={tmp_path}/torn", "cannot load credentials"),
            (f"--kubeconfig={down}", "Cannot connect"),
            (f"--kubeconfig={cluster.write_kubeconfig('wrong', cluster.server)}", "401"),
            (f"--kubeconfig={cluster.write_kubeconfig(powerless, cluster.server)}", "is forbidden"),
            ("--context=staging", "staging"),
        ):
            assert_one_line(commands.run(*words, flag), text)


def test_a_mistyped_name_gets_near_ones(simulation, scene, commands):
    (node,) = simulation.add_nodes(1)
    scene.pod("train", 0, schedulerName="none")
    scene.create(f"/apis/apps/v1/namespaces/{scene.namespace}/deployments", replicated("train", 0, 1))
    assert_one_line(commands.run("status", "sim-000O"), f"did you mean {node}?")
    assert_one_line(commands.run("explain", "pod/trian"), "did you mean pod/train or deployment/train?")
    assert_one_line(commands.run("explain", "train"), "ambiguous: say pod/train or deployment/train")
    assert_one_line(commands.run("explain", "chip", node, 9), "no chip 9; its chips are 0-7")
    assert_one_line(commands.run("explain", "pod/.."), 'pod ".." not found')
    assert_one_line(commands.run("status", "-l", "a b"), "400")
    assert_one_line(commands.run("explain", "service/train"), "the kinds are", status=2)
    assert_one_line(commands.run("explain", "chip", node), "chip worker-1 3", status=2)


def test_who_may_read_only_pods_learns_what_the_pod_says(simulation, scene, commands):
    cluster = simulation.cluster
    token = cluster.service_account(scene.namespace, {"pods": ["get", "list"], "events": ["list"]})
    scene.pod("train", 8, schedulingGates=[{"name": "example.com/quota"}])
    answer = commands.json(
        "explain", "train", f"--kubeconfig={cluster.write_kubeconfig(token, cluster.server)}"
    )
    assert [each["reason"] for each in answer["causes"]] == ["Gated", "Forbidden"]


def test_logs_go_to_standard_error(tmp_path):
    (tmp_path / "config").touch()
    program = """
import argparse, sys, structlog
from npukube.cli.asking import ask
async def command(client):
    structlog.get_logger().warning("odd")
    return 0
ask("test", argparse.Namespace(kubeconfig=sys.argv[1], context=None), command)
"""
    words = [sys.executable, "-c", program, tmp_path / "config"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=DEADLINE)
    assert (done.stdout, done.stderr) == ("", "event='odd'\n")


def test_json_cannot_steer_the_terminal(capsys):
    print_json(value := {"reason": "\x1b[2J \x9b2J \u202e \\\x7f"})
    printed = capsys.readouterr().out
    assert (json.loads(printed), printed.replace("\n", "").isprintable()) == (value, True)


def test_an_interrupt_ends_a_command_quietly(capsys):
    def work():
        raise KeyboardInterrupt

    assert (finish("test", work), capsys.readouterr().err) == (130, "")


def test_an_argument_that_is_not_text_gets_one_line(capsys):
    assert finish("test", lambda: len(os.fsdecode(b"\xff").encode())) == 1
    assert capsys.readouterr().err.count("\n") == 1


def test_a_reader_that_has_gone_ends_a_command_on_a_host_quietly(tmp_path_factory):
    root = tmp_path_factory.mktemp("r")  # Short, since a socket's path is limited.
    reading, writing = os.pipe()
    os.close(reading)
    words = [sys.executable, "-m", "npukube", "doctor", "--local", "--host-root", root]
    with open(writing, "wb") as pipe:
        done = subprocess.run(words, stdout=pipe, stderr=subprocess.PIPE, timeout=DEADLINE)
    assert (done.returncode, done.stderr) == (141, b"")

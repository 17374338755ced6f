"""`npukube doctor --local`, on a directory that stands for a host and on a real node."""

import json
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from fakedev.node import FakeNode
from npukube.cli import doctor
from tests.cluster.npu_node import PROGRAMS, VENDORS_RULES, NpuNode

KUBELET = "var/lib/kubelet/device-plugins/kubelet.sock"
OURS = "var/lib/kubelet/device-plugins/npukube-Ascend910-0123456789ab.sock"
LISTS = "etc/ascend-docker-runtime.d"


def findings(output):
    return [
        (each["check"], json.dumps(found))
        for each in json.loads(output)["checks"]
        for found in each["findings"]
    ]


class Host:
    """Its sockets are listened on, and nothing answers there."""

    def __init__(self, root, cleanup):
        self.root, self._cleanup, self.sockets = root, cleanup, {}
        self.fake = FakeNode.create(root / "fake", "910b")
        for name in (*(f"davinci{chip}" for chip in range(8)), "davinci_manager", "devmm_svm", "hisi_hdc"):
            self.write(f"dev/{name}", "")
        self.write(f"{LISTS}/base.list", "/var/queue_schedule")
        for path in (KUBELET, OURS):
            self.listen(path)
        self.listen("var/lib/kubelet/pod-resources/kubelet.sock")

    def write(self, path, text):
        (self.root / path).parent.mkdir(0o755, parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        (self.root / path).chmod(0o644)

    def listen(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        self.sockets[path] = self._cleanup.enter_context(socket.socket(socket.AF_UNIX))
        self.sockets[path].bind(str(self.root / path))
        self.sockets[path].listen()


@pytest.fixture
def host(monkeypatch):
    # Not pytest's tmp_path, which is too long for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as root, ExitStack() as cleanup:
        made = Host(Path(root), cleanup)
        monkeypatch.setenv("NPUKUBE_FAKE", str(made.fake.directory))
        monkeypatch.delenv("NPUKUBE_KUBELET_ROOT", raising=False)
        monkeypatch.setattr("npukube.admin.doctor.gather_machine.CALL_TIMEOUT", 0.05)
        yield made
        made.fake.resume()


FAILURES = [
    (lambda host: host.fake.set_ready(False), "driver", "lists no chips"),
    (lambda host: host.fake.drop(3), "driver", "does not answer"),
    (lambda host: host.fake.hide(3), "driver", "does not list it"),
    (lambda host: host.fake.hang(chip=3), "driver", "did not answer in 2 s"),
    (lambda host: (host.root / "dev/hisi_hdc").unlink(), "device-nodes", "/dev/hisi_hdc"),
    (lambda host: host.write(f"{LISTS}/base.list", "relative"), "mount-lists", "line 1"),
    (lambda host: host.write(f"{LISTS}/base.list", "/etc/passwd"), "mount-lists", "the host lacks"),
    (lambda host: host.sockets[KUBELET].close(), "kubelet", "No kubelet"),
    (lambda host: host.sockets[OURS].close(), "plugin", "No Ascend device plugin"),
    (lambda host: host.listen("var/lib/kubelet/device-plugins/Ascend910.sock"), "plugin", "both run"),
    (lambda host: host.fake.set_ip(3, None), "addresses", "chip 3"),
    (lambda host: [host.fake.set_ip(chip, "192.0.2.1") for chip in (1, 2)], "addresses", "same address"),
]


@pytest.mark.parametrize(("stage", "check", "words"), FAILURES, ids=[each[2] for each in FAILURES])
def test_a_failure_is_named_and_nothing_else(host, capsys, stage, check, words):
    stage(host)
    status = doctor.main(["--local", f"--host-root={host.root}", "--driver-timeout=2", "-o", "json"])
    [(name, finding)] = findings(capsys.readouterr().out)
    assert name == check
    assert words in finding
    assert status == ('"error"' in finding)


def test_a_real_kubelet_engine_and_library(cluster):
    def examine():
        return node.node.run(PROGRAMS / "npukube", "doctor", "--local", "-o", "json", check=False)

    with NpuNode(cluster, cluster.service_account("doctors-plugin", VENDORS_RULES)) as node:
        node.serve("910b", "--injection=hook")
        [(check, finding)] = findings(examine().stdout)
        assert check == "runtime"
        assert "does not run it" in finding

        node.wait_until_serving(node.start_plugin())
        ended = examine()
        assert {each["status"] for each in json.loads(ended.stdout)["checks"]} == {"passed"}, ended.stdout
        assert ended.returncode == 0

        node.node.run("chmod", "o+w", "/usr/local/Ascend/driver/lib64")
        [(check, finding)] = findings(examine().stdout)
        assert check == "driver"
        assert '"fix": "chmod go-w /usr/local/Ascend/driver/lib64"' in finding

import socket
import tempfile
from pathlib import Path

import pytest

from npukube.cli import leases
from npukube.host import kubelet
from npukube.wire import reservation


@pytest.fixture
def short_path():
    """A socket's path may have 107 bytes."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        yield Path(directory)


def test_a_serving_plugin_is_found_when_the_kubelets_root_has_moved(short_path, monkeypatch):
    usual, moved = short_path / "usual", short_path / "moved"
    (moved / "pod-resources").mkdir(parents=True)
    (sockets := usual / "device-plugins" / reservation.DIRECTORY).mkdir(parents=True)
    monkeypatch.setattr(kubelet, "DEFAULT_ROOT", usual)
    monkeypatch.setenv("NPUKUBE_KUBELET_ROOT", str(moved))
    monkeypatch.setenv("NPUKUBE_LEASES", str(short_path / "leases"))
    monkeypatch.setenv("NPUKUBE_FAKE", str(short_path / "no-driver"))
    acquire = ["acquire", str(short_path / "state"), "1", "2", "vir10_3c_32g"]
    with socket.socket(socket.AF_UNIX) as plugin:
        plugin.bind(str(sockets / "1.sock"))
        plugin.listen()
        with pytest.raises(SystemExit, match="the device plugin serves this node"):
            leases.main(acquire)
    # The socket is now a leftover, so the request gets as far as the driver.
    with pytest.raises(SystemExit, match="no-driver"):
        leases.main(acquire)

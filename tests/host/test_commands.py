"""`npukube cdi generate`, `inspect` and `ranktable generate`, on a fake node."""

import json
import subprocess
import sys

import pytest

from fakedev.node import FakeNode


@pytest.fixture
def fake(tmp_path):
    return FakeNode.create(tmp_path / "fake", "910a")


def npukube(fake, *arguments):
    command = [sys.executable, "-m", "npukube", *arguments]
    return subprocess.run(command, env={"NPUKUBE_FAKE": fake.directory}, capture_output=True, text=True)


def test_the_spec_has_every_chip_and_slice(fake, tmp_path):
    vnpu = fake.create_vnpu(3, "vir04")
    assert npukube(fake, "cdi", "generate", "--output", tmp_path / "cdi").returncode == 0
    devices = json.loads((tmp_path / "cdi/npukube.json").read_text())["devices"]
    assert [each["name"] for each in devices] == [*"01234567", str(vnpu), "proof"]
    assert devices[8]["containerEdits"]["deviceNodes"][0]["hostPath"] == f"/dev/vdavinci{vnpu}"


def test_inspect_shows_a_slice_and_what_the_host_lacks(fake):
    vnpu = fake.create_vnpu(3, "vir04")
    ended = npukube(fake, "inspect", str(vnpu))
    given, lacking = ended.stdout.split("the container would not start")
    assert f"/dev/davinci{vnpu} (the host's /dev/vdavinci{vnpu})" in given
    assert "ASCEND_RUNTIME_OPTIONS=VIRTUAL" in given
    assert f"/dev/vdavinci{vnpu}" in lacking
    assert ended.returncode == 1


def test_a_table_has_physical_ids_and_minds_no_other_chip(fake, tmp_path):
    fake.drop(1)
    npukube(fake, "ranktable", "generate", "7,4", "--server-id", "a", "-o", tmp_path / "hccl.json")
    devices = [
        {"device_id": "7", "device_ip": "192.0.2.17", "rank_id": "0"},
        {"device_id": "4", "device_ip": "192.0.2.14", "rank_id": "1"},
    ]
    assert json.loads((tmp_path / "hccl.json").read_text()) == {
        "status": "completed",
        "server_list": [{"device": devices, "server_id": "a"}],
        "server_count": "1",
        "version": "1.0",
    }


@pytest.mark.parametrize(
    ("chips", "cause"),
    [
        ("9", "no chip 9"),
        ("0,1", "chip 1: "),
        ("2 --roce", "chip 2 of a has no address"),
        ("0,3", "chip 3 of a has the address 192.0.2.10, and so has chip 0"),
        ("0,4", "chip 4 of a has an IPv6 address"),
        ("5", "chip 5 is split"),
    ],
)
def test_a_bad_chip_is_named_and_no_table_written(fake, tmp_path, chips, cause):
    fake.drop(1)
    for chip, ip in {2: None, 3: "192.0.2.10", 4: "2001:db8::4"}.items():
        fake.set_ip(chip, ip)
    fake.create_vnpu(5, "vir04")
    ended = npukube(fake, "ranktable", "generate", *chips.split(), "--server-id=a", "-o", tmp_path / "table")
    assert ended.returncode == 1
    assert cause in ended.stderr
    assert not (tmp_path / "table").exists()

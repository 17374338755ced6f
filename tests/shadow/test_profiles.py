"""A saved profile, replayed, gives the answers that were saved."""

import json
import re
from pathlib import Path

import pytest

from fakedev import cli, library
from fakedev.errors import FakeError
from fakedev.node import FakeNode
from fakedev.profiles import PROFILES
from npukube.domain.readings import Severity
from npukube.domain.templates import templates_for
from npukube.driver import abi
from npukube.driver.dcmi import Dcmi, optional
from npukube.driver.inventory import read_health, read_spec, read_vnpus
from npukube.shadow.profile import record
from tests.fakedev.rig import FAULT, PATIENCE, Rig

REPORTS = sorted((Path(__file__).parent / "reports").glob("*.json"))
CONTAINER, PID = 0x5EC2E7C0FFEE, 987654
# A chip gets ten times as long.
SHORT = 0.2


def saved(directory, timeout=PATIENCE):
    return record(Dcmi(library.load(directory)), timeout)


def replay(profile, tmp_path):
    (path := tmp_path / "profile.json").write_text(json.dumps(profile, allow_nan=False))
    return Rig(tmp_path / "replayed", path)


def seen_by_the_plugin(rig):
    """Through the plugin's own readers, less what a profile leaves out."""
    seen = {}
    for ids in rig.node.chips:
        spec, health, vnpus = (
            optional(read, rig.dcmi, ids.address) for read in (read_spec, read_health, read_vnpus)
        )
        spec = spec and spec._replace(
            ip=spec.ip and ":" in spec.ip, bus_id=None, super_pod=bool(spec.super_pod)
        )
        seen[ids] = spec, health, vnpus and [vnpu._replace(container=0) for vnpu in vnpus]
    return seen


def troubled(directory, profile):
    rig = Rig(directory, profile, node_index=4321)
    node, chips = rig.node, [ids.physical for ids in rig.node.chips]
    node.raise_fault(chips[0], FAULT, Severity.MAJOR)
    node.raise_fault(chips[0], 0x80C98008, Severity.MINOR)
    node.set_process(chips[0], PID, 100)
    if PROFILES[profile].splittable:
        template = next(iter(templates_for(read_spec(rig.dcmi, rig.address(chips[1])))))
        node.use_vnpu(chips[1], node.create_vnpu(chips[1], template), container=CONTAINER)
        node.plant_vnpu(chips[1], "vir01_new")
    if len(chips) > 1:
        node.set_health(chips[2], Severity.MINOR)
        node.drop(chips[-1])
    if PROFILES[profile].family.has_roce_port:
        node.set_ip(chips[3], "fd00:5ec2:e7::9")
        node.set_ip(chips[4], None)
    return rig


@pytest.mark.parametrize("name", PROFILES)
async def test_every_built_in_profile_makes_the_round_trip(name, tmp_path):
    original = troubled(tmp_path / "node", name)
    profile = await saved(original.node.directory)
    replayed = replay(profile, tmp_path)
    assert seen_by_the_plugin(replayed) == seen_by_the_plugin(original)
    assert await saved(replayed.node.directory) == profile
    assert [fault["code"] for fault in profile["chips"][0]["faults"]] == ["80C98008", "80E18402"]


@pytest.mark.parametrize("name", PROFILES)
async def test_a_profile_does_not_tell_whose_machine_it_is(name, tmp_path):
    original = troubled(tmp_path / "node", name)
    original.node.bmc.configure(serial="SERIAL2102")
    text = json.dumps(await saved(original.node.directory))
    assert not re.search(r"\d+\.\d+\.\d+\.\d+|[0-9a-fA-F]+:[0-9a-fA-F]*:", text)
    for secret in "SERIAL2102", str(PID), str(CONTAINER), f"{CONTAINER:x}", "4321", str(0xFA4E0000):
        assert secret not in text
    # Addresses, die ids and the place in the super pod all follow from the index.
    plain = [Rig(tmp_path / str(index), name, index).node.directory for index in (0, 4321)]
    assert await saved(plain[0]) == await saved(plain[1])


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.stem)
async def test_every_report_is_replayed_and_understood_as_it_says(path, tmp_path):
    report = json.loads(path.read_bytes())
    assert cli.main(["init", str(tmp_path), "--profile", str(path)]) == 0
    timeout = SHORT if any(chip.get("hangs") for chip in report["chips"]) else PATIENCE
    # A card whose ids could not be read is not replayed.
    assert await saved(tmp_path, timeout) == report | {"unreadable_cards": []}


def test_there_is_a_report():
    assert REPORTS


async def test_hardware_that_no_built_in_profile_has(tmp_path):
    rig = Rig(tmp_path / "node", "310p-duo")
    refusing = rig.dcmi_with(dcmi_get_device_chip_info_v2=None, dcmi_get_product_type=lambda *_: -8005)
    profile = await record(refusing, PATIENCE)
    del profile["chips"][1]
    profile["driver_version"] = "25.0.rc1"
    profile["chips"][2]["memory_mb"] = profile["chips"][2]["understood_as"]["memory_mb"] = 1234
    replayed = replay(profile, tmp_path)
    assert await saved(replayed.node.directory) == profile
    assert [replayed.dcmi.chip_count(card) for card in replayed.dcmi.cards()] == [1, 2, 2, 2]
    assert profile["chips"][0]["refused"]["dcmi_get_product_type"] == -8005
    # The controls work on it as on any other.
    vnpu = replayed.node.create_vnpu(0, "vir02")
    assert [each.id for each in read_vnpus(replayed.dcmi, replayed.address(0))] == [vnpu]


async def test_a_hung_chip_is_recorded_and_holds_up_no_other(tmp_path):
    rig = Rig(tmp_path / "node", "310p")
    rig.node.hang(chip=2)
    profile = await saved(rig.node.directory, SHORT)
    rig.node.resume()
    assert [chip.get("hangs", False) for chip in profile["chips"]] == [False, True, False, False]
    assert json.loads((replay(profile, tmp_path).node.directory / "node.json").read_text())["delays"] == [
        [None, 2, None]
    ]


async def test_only_reading_calls_are_made(tmp_path):
    rig, called = Rig(tmp_path, "a3"), set()
    await record(Dcmi(lambda symbol: called.add(symbol) or rig.resolve(symbol)), PATIENCE)
    assert {symbol for symbol in called if "_get_" not in symbol} == {"dcmi_init"}
    assert called <= abi.FUNCTIONS.keys()


@pytest.mark.parametrize(
    ("change", "of_chip", "words"),
    [
        ({"version": 2}, {}, "format version 2"),
        ({"format": None}, {}, "no file from"),
        ({"chips": []}, {}, "no chip told"),
        ({"chips": [3]}, {}, r"chips\[0\] must be an object"),
        ({"driver_version": "1\nInnerversion=x"}, {}, "driver_version must be printable"),
        ({}, {"physical": 1}, "the same id"),
        ({}, {"physical": "../0"}, r"chips\[0\].physical must be a whole number"),
        ({}, {"name": "950", "board_id": 1}, "no supported family"),
        ({}, {"faults": [{"code": "-1"}]}, "hexadecimal"),
        ({"padding": " " * 2**20}, {}, "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_profile_is_refused_with_the_cause(change, of_chip, words, tmp_path):
    profile = json.loads(REPORTS[0].read_bytes())
    profile["chips"][0] |= of_chip
    (path := tmp_path / "profile.json").write_text(json.dumps(profile | change))
    with pytest.raises(FakeError, match=words):
        FakeNode.create(tmp_path / "node", path)

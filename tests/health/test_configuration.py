"""Where the fault tables come from, and what happens when they change or are wrong."""

import os
from pathlib import Path

import pytest

from npukube.domain.readings import Severity
from tests.health.embedded_node import ESCALATIONS, LEVELS
from tests.health.vendor_tables import Tables
from tests.health.watched_node import FAULT_CONFIG, ISOLATED, becomes, frequency_rule

CODE = 0xA0000001


def listing_as(level):
    return {f"{level}Codes": [f"{CODE:X}"]}


async def test_the_config_map_overrules_the_file_and_changes_apply_to_standing_faults(node):
    node.write_config(LEVELS, listing_as("RestartNPU"))
    node.fake.raise_fault(1, CODE, Severity.MINOR)
    async with node.running():
        await becomes(node.levels, {1: "RestartNPU"})
        node.publish_config({LEVELS: listing_as("SubHealthFault")})
        await becomes(node.levels, {1: "SubHealthFault"})
        await node.assert_unhealthy()
        node.publish_config({LEVELS: listing_as("SeparateNPU")})
        await node.assert_unhealthy(1)
        node.withdraw_config()
        await becomes(node.levels, {1: "RestartNPU"})

        node.write_config(LEVELS, listing_as("NotHandleFault"))
        await node.assert_unhealthy()


async def test_a_bad_config_map_is_refused_and_the_last_good_one_outlasts_restarts(node, route):
    node.publish_config({LEVELS: listing_as("RestartNPU")})
    node.fake.raise_fault(1, CODE, Severity.MINOR)
    async with node.running():
        await becomes(node.levels, {1: "RestartNPU"})
        for file, content, field, reason in [
            (LEVELS, '{"SeparateNPUCodes": [', "line 1", "ends too early"),
            (LEVELS, {"SeperateNPUCodes": []}, "SeperateNPUCodes", "unknown field"),
            (LEVELS, {"SeparateNPUCodes": ["1", "G"]}, "SeparateNPUCodes[1]", "not a hexadecimal"),
            (ESCALATIONS, {"FaultFrequency": [frequency_rule(CODE, 0)]}, "FaultFrequency[0].Times", ">= 1"),
        ]:
            node.publish_config({file: content})
            message = await node.event("BadConfiguration", field)
            assert f"{file} in ConfigMap kube-system/{FAULT_CONFIG}" in message
            assert reason in message
            assert node.levels() == {1: "RestartNPU"}

    node.fake.raise_fault(2, CODE, Severity.MINOR)
    with route.cut():
        async with node.running():
            assert node.unhealthy_at_kubelet() == [1, 2]
    async with node.running():
        await becomes(node.levels, {1: "RestartNPU", 2: "RestartNPU"})
        node.publish_config({LEVELS: listing_as("SubHealthFault")})
        await node.assert_unhealthy()


async def test_a_file_spoilt_during_a_restart_is_refused_and_the_last_good_one_stays(node):
    node.write_config(LEVELS, listing_as("RestartNPU"))
    async with node.running():
        await node.assert_unhealthy()
    node.write_config(LEVELS, {"RestartNPUCodes": [7]})
    node.fake.raise_fault(1, CODE, Severity.MINOR)
    async with node.running():
        message = await node.event("BadConfiguration", str(node.config_dir / LEVELS))
        assert "RestartNPUCodes[0]" in message
        assert "Expected `str`" in message
        await becomes(node.levels, {1: "RestartNPU"})


@pytest.fixture
def tables():
    if not (directory := os.environ.get("NPUKUBE_VENDOR_CONFIG")):
        pytest.skip("NPUKUBE_VENDOR_CONFIG names no directory with the vendor's tables, which we do not ship")
    return Tables(Path(directory))


@pytest.mark.parametrize("source", ["config-map", "files"])
async def test_the_vendors_own_files_load_unchanged(tables, node, source):
    if source == "config-map":
        node.publish_config(tables.files)
    else:
        for name, text in tables.files.items():
            (node.config_dir / name).write_text(text)
    levels = dict(enumerate(["SubHealthFault", "RestartRequest", "RestartNPU", "PreSeparateNPU"]))
    code, times = tables.isolating_code()
    async with node.running():
        for chip, level in levels.items():
            node.fake.raise_fault(chip, tables.plain_code(level))
        await becomes(node.levels, levels)
        for _ in range(times):
            node.fake.raise_fault(7, code)
            node.fake.clear_fault(7, code)
        await becomes(node.levels, levels | {7: ISOLATED})
        assert node.events("BadConfiguration") == []

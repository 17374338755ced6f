"""docs/vendor-features.md says what the parsers do."""

import argparse
import re
from pathlib import Path

import pytest

from npukube.cli.clusterd import clusterd_flags
from npukube.cli.deviceplugin import plugin_flags
from npukube.cli.noded import noded_flags
from npukube.cli.operator import operator_flags

PAGE = Path(__file__).parents[2] / "docs/vendor-features.md"
PARSERS = {
    "Plugin": plugin_flags,
    "NodeD": noded_flags,
    "ClusterD": clusterd_flags,
    "Operator": operator_flags,
}


def treatment(action):
    if action.help != argparse.SUPPRESS:
        return "supported"
    for value in "true", "false", "2", "8":
        try:
            action.type(value)
        except (argparse.ArgumentTypeError, ValueError) as error:
            if "does not support" in str(error):
                return "refused"
    return "no effect"


@pytest.mark.parametrize("component", PARSERS)
def test_every_vendor_flag_is_listed_once_as_it_is_treated(component):
    rows = [line.strip("| ").split(" | ") for line in PAGE.read_text().splitlines() if line.startswith("| ")]
    listed = [
        (flag, status)
        for name, flags, status, *_ in rows
        if name in (component, "All four")
        for flag in re.findall(r"`(-[-\w]+)`", flags)
    ]
    parsed = [
        (flag, treatment(action))
        for action in PARSERS[component]()._actions
        for flag in action.option_strings
        if not flag.startswith("--") and flag != "-h"
    ]
    assert sorted(listed) == sorted(parsed)

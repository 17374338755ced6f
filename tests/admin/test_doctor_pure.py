"""The doctor's parts that need neither a cluster nor a host."""

import pytest

from fakedev.profiles import PROFILES
from npukube.admin.doctor.addresses import address_problems
from npukube.admin.doctor.arguments import flag_value
from npukube.admin.doctor.checks import CLUSTER_CHECKS, LOCAL_CHECKS
from npukube.admin.doctor.findings import Problem, UnknownError, examine, is_well
from npukube.admin.doctor.hardware import contradictions
from npukube.admin.doctor.text import render
from npukube.admin.terminal import Style
from npukube.wire.node import selector_labels
from tests.testbed.simulated_node import SimulatedNode
from tests.testbed.tools import CHECKOUT


def test_a_thousand_bad_nodes_take_a_few_lines_and_cannot_steer_the_terminal():
    nodes = {f"n\x1b[2J{number}": {0: "10.0.0.1", 1: ""} for number in range(1000)}
    text = render(examine({"addresses": lambda _: address_problems(nodes, nodes)}, None), Style(False))
    assert "and 997 more" in text
    assert len(text.splitlines()) < 15
    assert len(text) < 2000
    assert "\x1b" not in text


def test_no_address_anywhere_and_mixed_versions_only_warn():
    for chips in ({0: "", 1: ""}, {0: "10.0.0.1", 1: "2001:db8::1"}):
        [problem] = address_problems({"a": chips}, ["a"])
        assert problem.is_warning


def test_a_check_keeps_what_it_found_before_a_fact_was_missing():
    def check(problems):
        yield from problems
        raise UnknownError("forbidden")

    [result] = examine({"a": check}, [Problem("cause", "fix", "here")])
    assert (result.status, result.skipped) == ("failed", "forbidden")
    assert not is_well(examine({"a": check}, []))
    assert is_well(examine({"a": check, "b": iter}, []))


@pytest.mark.parametrize("profile", PROFILES)
def test_the_plugins_own_labels_contradict_nothing(profile):
    node = SimulatedNode(0, profile, {}, None)
    spec, count = node.snapshot.spec, len(node.snapshot.chips)
    labels = node.node_object({"kubernetes.io/arch": "arm64"})["metadata"]["labels"]
    for left in range(1, count + 1):
        for key, derived in selector_labels(spec, left, labels).items():
            for value in derived.possible:
                assert not list(contradictions(labels | {key: value}, spec.family, left))
    wrong = labels | {"accelerator-type": "module-a3-8-super-pod" if count > 8 else "module-a3-16"}
    assert [key for key, _ in contradictions(wrong, spec.family, count)] == ["accelerator-type"]
    assert [key for key, _ in contradictions({"servertype": "Ascend1-8"}, spec.family, count)] == [
        "servertype"
    ]


@pytest.mark.parametrize(
    ("arguments", "value"),
    [("--a=1 -a 2", "2"), ("--a --b", "true"), ("-a", "true"), ("--ab=1", ""), ("", "")],
)
def test_flags_are_read_in_every_spelling(arguments, value):
    assert flag_value(arguments.split(), "a") == value


def test_the_manual_lists_every_check():
    manual = (CHECKOUT / "docs/troubleshooting.md").read_text()
    assert [name for name in (*CLUSTER_CHECKS, *LOCAL_CHECKS) if f"| `{name}` |" not in manual] == []

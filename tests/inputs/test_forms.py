"""Text as people save and type it."""

from types import SimpleNamespace

import msgspec
import pytest

from npukube.daemon.config import WatchedConfig
from npukube.daemon.events import node_subject
from npukube.deviceplugin.notices import edit_notices
from npukube.fleet.briefs import brief_of
from npukube.kube.objects import ConfigMap, Loose, Node, WholeMetadata
from npukube.operator.jobs.spec import InvalidJobError
from npukube.wire import cordon
from npukube.wire.faultconfig import parse_levels
from npukube.workloads.jobs import Kind
from tests.deviceplugin.objects import snapshot
from tests.inputs.parsers import PARSERS
from tests.operator.jobs import acjob, read, role

FILES = ("faultCode.json", "faultCustomization.json", "NodeDConfiguration.json", "layout", "isolated chips")
SPACING = {
    "block scalar": lambda text: text + "\n",
    "CRLF": lambda text: (text + "\n").replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n") + "\n\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n") + " ",
}


@pytest.mark.parametrize("form", SPACING)
def test_spacing_changes_nothing(form):
    for name in (*FILES, "cordon", "storage status", *filter(str.isupper, PARSERS)):
        parser = PARSERS[name]
        assert parser.read(SPACING[form](parser.sample)) == parser.read(parser.sample), name


@pytest.mark.parametrize("form", ["\ufeff{}".format, str.upper, str.lower], ids=["BOM", "upper", "lower"])
def test_a_mark_or_letter_case_changes_no_file(form):
    for name in FILES:
        parser = PARSERS[name]
        assert parser.read(form(parser.sample)) == parser.read(parser.sample), name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n// why\n"a": 1}', "line 2 column 1: comments are not allowed"),
        ('{"a": [1],\n}', "comma"),
        ("{\u201ca\u201d: 1}", "plain double quotes"),
        ('{\u00a0"a": 1}', r"found '\\xa0'"),
    ],
)
def test_json_as_people_type_it_is_refused_with_the_cause(text, cause):
    for name in (*FILES[:3], "daemon.json"):
        with pytest.raises(PARSERS[name].errors, match=cause):
            PARSERS[name].read(text)


@pytest.mark.parametrize(
    ("chip", "is_known"), [("3", True), ("03", True), ("9", False), ("Ascend910-3", False), ("0-3", False)]
)
def test_a_cordon_that_names_no_chip_of_the_node_raises_an_event(chip, is_known):
    key = cordon.CHIP_PREFIX + chip
    node = msgspec.convert({"metadata": {"annotations": {key: "slow", cordon.MAINTENANCE: ""}}}, Node)
    said = [notice.message for notice in edit_notices(snapshot(), node, None, node_subject("n"))]
    assert [key in message for message in said] == ([] if is_known else [True])


def test_utf16_is_named_in_a_file_and_in_a_config_map(tmp_path):
    file = tmp_path / "faultCode.json"
    file.write_text("{}", encoding="utf-16")
    watched = SimpleNamespace(object=None, synced=True)
    config = WatchedConfig(watched, file, parse_levels, {}, None)
    assert "it is not UTF-8" in config.problem.value

    file.unlink()
    watched.object = ConfigMap(WholeMetadata("c", "ns"), binary_data={file.name: "//57AH0A"})
    config.refresh()
    assert "ConfigMap ns/c is refused" in config.problem.value
    assert "save the file as UTF-8" in config.problem.value


def _brief(job):
    return brief_of(Kind.ACJOB, msgspec.convert(job, Loose))


def test_a_label_that_chooses_may_have_capitals():
    labels = {"duo": "True", "distributed": "TRUE", "super-pod-affinity": "Soft", "npu-310-strategy": "Card"}
    brief = _brief(acjob(labels=labels | {"subHealthyStrategy": "Ignore"}))
    assert (brief.is_soft, brief.style.needs_whole_cards, brief.style.needs_one_card) == (True, True, True)
    assert not brief.style.avoids_sub_healthy


@pytest.mark.parametrize("limit", [8, "8", " 8", "08"])
def test_the_operator_and_the_scheduler_count_the_same_chips(limit):
    job = acjob(roles={"Master": role(chips=limit)})
    assert read(job).chips == _brief(job).shape.chips == 8


def test_digits_that_the_api_server_would_refuse_are_named():
    with pytest.raises(InvalidJobError, match="not a whole number"):
        read(acjob(roles={"Master": role(chips="\uff18")}))

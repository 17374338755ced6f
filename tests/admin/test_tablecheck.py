import copy
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npukube.admin.tablecheck import MOST_FINDINGS, check
from npukube.admin.tablecheck_syntax import MOST_BYTES
from npukube.domain.families import ASCEND_910A, ASCEND_A2
from npukube.domain.ranks import Block, RankedChip, Server, Setting, Table
from npukube.wire.ranktable import encode_table

ANY_CHIPS = Setting()
GONE = object()


def table(servers=2, version="1.0"):
    def chips(at):
        sdid = (lambda n: str(2 * at + n)) if version == "1.2" else (lambda n: None)
        return [RankedChip(n, f"10.{at // 256}.{at % 256}.{n + 1}", 2 * at + n, sdid(n)) for n in (0, 1)]

    blocks = [Block(str(at), [f"s{at}"]) for at in range(servers)] if version == "1.2" else None
    return json.loads(
        encode_table(Table([Server(f"s{at}", chips(at)) for at in range(servers)], blocks), ANY_CHIPS)
    )


def edited(fields, path, value):
    *parents, last = (int(part) if part.isdecimal() else part for part in path.split("/"))
    fields = inner = copy.deepcopy(fields)
    for part in parents:
        inner = inner[part]
    if value is GONE:
        del inner[last]
    else:
        inner[last] = value
    return fields


def findings(fields, setting=ANY_CHIPS):
    return [(each.place, each.message) for each in check(json.dumps(fields).encode(), setting).findings]


def run(*arguments, text=b""):
    command = [sys.executable, "-m", "npukube", "ranktable", "check", *arguments]
    done = subprocess.run(command, input=text, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.mark.parametrize("version", ["1.0", "1.2"])
def test_the_operators_tables_pass(version):
    verdict = check(json.dumps(table(version=version)).encode(), Setting(ASCEND_910A, True))
    assert verdict == ([], [], False, version, 2, 4)


def test_other_tools_may_add_keys_and_leave_out_what_is_optional():
    server = {"server_id": "10.0.0.1", "host_nic_ip": "reserve", "container_ip": "10.0.0.2"}
    chips = [{"device_id": "4", "rank_id": "0"}, {"device_id": "5", "device_ip": "", "rank_id": "1"}]
    fields = {"version": "1.0", "server_list": [server | {"device": chips}], "status": "completed"}
    assert findings(fields) == []
    assert [place for place, _ in findings(fields, Setting(roce_within_server=True))] == [
        "server_list[0].device[0].device_ip",
        "server_list[0].device[1].device_ip",
    ]


CHIP, AT_CHIP = "server_list/1/device/0", "server_list[1].device[0]"


@pytest.mark.parametrize(
    ("path", "value", "place", "words"),
    [
        ("status", "initializing", "status", "usable only when"),
        ("status", GONE, "status", "is missing"),
        ("version", "2.0", "version", "only 1.0 and 1.2"),
        ("version", 1.2, "version", 'write "1.2"'),
        ("server_count", "3", "server_count", "server_list has 2"),
        ("server_count", 2, "server_count", 'write "2"'),
        ("server_list", {}, "server_list", "must be a list, not an object"),
        ("server_list/1/host_ip", "10.9.9.9", "server_list[1].host_ip", "only one of"),
        (f"{CHIP}/rank_id", "0", f"{AT_CHIP}.rank_id", "and so has chip 0 of s0"),
        (f"{CHIP}/rank_id", "4", f"{AT_CHIP}.rank_id", "from 0 to 3"),
        (f"{CHIP}/rank_id", 2, f"{AT_CHIP}.rank_id", 'write "2"'),
        (f"{CHIP}/rank_id", "\uff12", f"{AT_CHIP}.rank_id", "digits"),
        (f"{CHIP}/rank_id", "9" * 5000, f"{AT_CHIP}.rank_id", "digits"),
        (f"{CHIP}/device_id", GONE, f"{AT_CHIP}.device_id", "is missing"),
        (f"{CHIP}/device_id", True, f"{AT_CHIP}.device_id", "not true"),
        (f"{CHIP}/device_ip", "10.0.0.1", f"{AT_CHIP}.device_ip", "and so has"),
        (f"{CHIP}/device_ip", "2001:db8::1", f"{AT_CHIP}.device_ip", "IPv6"),
        (f"{CHIP}/device_ip", "fe80::1%eth0", f"{AT_CHIP}.device_ip", "unusable"),
        (f"{CHIP}/device_ip", None, f"{AT_CHIP}.device_ip", "not null"),
        (f"{CHIP}/super_device_id", GONE, f"{AT_CHIP}.super_device_id", "no decimal"),
        (
            "server_list/1/device/1/super_device_id",
            "02",
            "server_list[1].device[1].super_device_id",
            "so has",
        ),
        (CHIP, "x", AT_CHIP, "must be an object"),
        ("super_pod_list/1/super_pod_id", "0", "super_pod_list[1].super_pod_id", "unique"),
        ("super_pod_list/1", GONE, "server_list[1]", "in no super pod"),
    ],
)
def test_one_mistake_gives_one_finding_at_its_place(path, value, place, words):
    ((found_at, message),) = findings(edited(table(version="1.2"), path, value))
    assert found_at == place
    assert words in message


def test_the_family_decides_on_sizes_and_ids():
    uneven = edited(edited(table(), "server_list/1/device/1", GONE), f"{CHIP}/device_id", "8")
    assert findings(uneven) == findings(uneven, Setting(ASCEND_A2)) == []
    places = [place for place, _ in findings(uneven, Setting(ASCEND_910A))]
    assert places == ["server_list[1].device", f"{AT_CHIP}.device_id"]


def test_super_pods_in_version_1_0_are_only_remarked_on():
    verdict = check(json.dumps(table(version="1.2") | {"version": "1.0"}).encode(), ANY_CHIPS)
    assert (verdict.findings, [note.place for note in verdict.notes]) == ([], ["super_pod_list"])


@pytest.mark.parametrize(
    ("raw", "words", "line", "column"),
    [
        (b" \n", "empty", None, None),
        (b'{\r\n "a": 1 // why\r\n}', "comments are not", 2, 9),
        ('{\n\u201cstatus": 1}'.encode(), "plain double quotes", 2, 1),
        (b'{"a": [', "ends too early", 1, 8),
        (b'{\n"a": "\xd6\xd0\xce"}', "save it as UTF-8", 2, None),
        (b"[" * 100_000, "nested too deeply", None, None),
        (b'{"a": NaN}', "no NaN", None, None),
        (b"[]", "must be an object", None, None),
        (b'{"status":"initializing"}', "usable only when", None, None),
        (b'{"status":"completed","group_count":"1","group_list":[]}', "old group_list form", None, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_table_names_the_cause(raw, words, line, column):
    (finding,) = check(raw, ANY_CHIPS).findings
    assert words in finding.message
    assert (finding.line, finding.column) == (line, column)


def test_a_repeated_key_is_found():
    text = json.dumps(table()).replace('"rank_id": "2"', '"rank_id": "7", "rank_id": "2"')
    assert check(text.encode(), ANY_CHIPS).findings == [
        (f"{AT_CHIP}.rank_id", "is given more than once", None, None)
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_from_windows_are_read_and_only_utf_16_is_faulted(encoding):
    text = json.dumps(edited(table(), "server_count", "3"), indent=2).replace("\n", "\r\n")
    *first, last = check(text.encode(encoding), ANY_CHIPS).findings
    assert last.place == "server_count"
    assert ["UTF-16" in each.message for each in first] == [True] * ("16" in encoding)


def test_limits():
    assert "64 MiB" in check(bytes(MOST_BYTES + 1), ANY_CHIPS).findings[0].message
    verdict = check(json.dumps(table() | {"server_list": [0] * 5000}).encode(), ANY_CHIPS)
    assert (len(verdict.findings), verdict.is_cut_short) == (MOST_FINDINGS, True)


def paths(value, path=""):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield f"{path}{key}"
        if not isinstance(item, str):
            yield from paths(item, f"{path}{key}/")


@given(
    st.sampled_from(list(paths(table(version="1.2")))),
    st.sampled_from([None, True, 0, 1.5, [], [[]], {}, [{}]]),
)
def test_nothing_of_the_wrong_type_passes(path, value):
    assert findings(edited(table(version="1.2"), path, value))


def test_the_command(tmp_path):
    good = json.dumps(table()).encode()
    assert run("-", text=good) == (0, "(standard input): valid, version 1.0, 4 ranks on 2 servers\n", "")
    (path := tmp_path / "hccl.json").write_text(json.dumps(edited(table(), "status", "\x1b[2J\ud800")))
    status, text, _ = run(path)
    assert (status, text.split(", and")[0]) == (1, f'{path}: status: is "\\x1b[2J\\ud800"')
    status, text, _ = run("-", "-o", "json", "--family", "910A", text=b"{\n  nope")
    (violation,) = json.loads(text)["violations"]
    assert (status, violation["line"], violation["column"]) == (1, 2, 3)
    assert run(tmp_path) == (1, "", f"npukube ranktable check: cannot read {tmp_path}: Is a directory\n")

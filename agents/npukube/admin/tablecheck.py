"""Everything that HCCL would refuse in an hccl.json. The rules are those that the operator obeys."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from npukube.admin.tablecheck_syntax import Finding, UnreadableError, WithRepeats, parse
from npukube.domain.ranks import Block, RankedChip, Server, Setting, Table, violations

MOST_FINDINGS = 1000
VERSIONS = ("1.0", "1.2")

_LONGEST_QUOTE = 40
_MOST_DIGITS = 10
# Stands for a number that could not be read, so that the rest of its entry is still checked.
_UNREAD = -1
# By the key that gives them away.
_OTHER_FORMS = {
    "group_list": "this is the old group_list form; only the server_list form is checked",
    "rank_list": "this is the rank_list form of version 2.0; only 1.0 and 1.2 are checked",
    "server_group_list": "this is MindIE's table of several groups; check each group's own hccl.json",
    "apiVersion": "this is a Kubernetes object; give the hccl.json that is in its data",
}
_KINDS: dict[type, str] = {dict: "an object", WithRepeats: "an object", list: "a list"}

Fields = dict[str, Any]


class Verdict(NamedTuple):
    findings: list[Finding]
    notes: list[Finding]  # HCCL accepts these, but they may not be meant.
    is_cut_short: bool = False
    version: str | None = None
    servers: int = 0
    ranks: int = 0


class _EnoughError(Exception):
    pass


def check(raw: bytes, setting: Setting) -> Verdict:
    try:
        root, findings = parse(raw)
    except UnreadableError as error:
        return Verdict([error.finding], [])
    reader, table = _Reader(findings), None
    with contextlib.suppress(_EnoughError):
        if table := reader.table(root):
            for place, message in violations(table, setting):
                if not reader.could_not_read(place):
                    reader.report(place, message)
    servers = table.servers if table else ()
    ranks = sum(len(server.chips) for server in servers)
    return Verdict(findings, reader.notes, reader.is_cut_short, reader.version, len(servers), ranks)


class _Reader:
    """Goes on after each mistake, and keeps every entry in its position so that places stay right."""

    def __init__(self, findings: list[Finding]) -> None:
        self._findings = findings
        self._unread: set[str] = set()
        self.notes: list[Finding] = []
        self.version: str | None = None
        self.is_cut_short = False

    def report(self, place: str, message: str) -> None:
        if len(self._findings) == MOST_FINDINGS:
            self.is_cut_short = True
            raise _EnoughError
        self._findings.append(Finding(place, message))

    def could_not_read(self, place: str) -> bool:
        """Then a rule's complaint would be about our stand-in."""
        parents = (place[:at] for at, char in enumerate(place) if char in ".[")
        return place in self._unread or not self._unread.isdisjoint(parents)

    def table(self, root: object) -> Table | None:
        if (fields := self._object(root, "")) is None:
            return None
        if "server_list" not in fields and (key := next(filter(fields.__contains__, _OTHER_FORMS), None)):
            self.report(key, _OTHER_FORMS[key])
            return None
        status = self._text(fields, "", "status")
        if status not in (None, "completed"):
            self.report("status", f'is {_quote(status)}, and a table is usable only when "completed"')
            if not fields.get("server_list"):
                return None
        self.version = self._text(fields, "", "version")
        if self.version not in (None, *VERSIONS):
            self.report("version", f"is {_quote(self.version)}; only {' and '.join(VERSIONS)} are checked")
        servers = [self._server(*entry) for entry in self._entries(fields, "", "server_list")]
        if "server_count" in fields:
            count = self._number(fields, "", "server_count")
            if count not in (_UNREAD, len(servers)) and not self.could_not_read("server_list"):
                self.report("server_count", f"is {count}, but server_list has {len(servers)}")
        return Table(servers, self._blocks(fields))

    def _server(self, place: str, fields: Fields | None) -> Server:
        if fields is None:
            return Server("", [], known_as=place)
        server_id = self._text(fields, place, "server_id") or ""
        chips = [self._chip(*entry) for entry in self._entries(fields, place, "device")]
        host_ip = self._text(fields, place, "host_ip", is_needed=False) or ""
        return Server(server_id, chips, host_ip, known_as="" if server_id else place)

    def _chip(self, place: str, fields: Fields | None) -> RankedChip:
        if fields is None:
            return RankedChip(_UNREAD, None, _UNREAD)
        return RankedChip(
            self._number(fields, place, "device_id"),
            self._text(fields, place, "device_ip", is_needed=False) or None,
            self._number(fields, place, "rank_id"),
            self._text(fields, place, "super_device_id", is_needed=False) if self.version == "1.2" else None,
        )

    def _blocks(self, fields: Fields) -> list[Block] | None:
        if "super_pod_list" not in fields:
            return None
        if self.version != "1.2":
            self.notes.append(Finding("super_pod_list", 'is read only when version is "1.2"'))
            return None
        blocks = [self._block(*entry) for entry in self._entries(fields, "", "super_pod_list")]
        return None if self.could_not_read("super_pod_list") else blocks

    def _block(self, place: str, fields: Fields | None) -> Block:
        if fields is None:
            return Block("", [])
        block_id, members = self._text(fields, place, "super_pod_id"), []
        for at, member in self._entries(fields, place, "server_list"):
            if (server_id := None if member is None else self._text(member, at, "server_id")) is None:
                self._unread.add(at)
            members.append(server_id or "")
        return Block(block_id or "", members)

    def _entries(self, fields: Fields, parent: str, key: str) -> Iterator[tuple[str, Fields | None]]:
        place = _join(parent, key)
        if not isinstance(items := fields.get(key), list):
            self._give_up(place, f"must be a list, not {_quote(items)}" if key in fields else "is missing")
            return
        for at, item in enumerate(items):
            yield (inner := f"{place}[{at}]"), self._object(item, inner)

    def _object(self, value: object, place: str) -> Fields | None:
        if not isinstance(value, dict):
            self._give_up(place, f"{'' if place else 'the table '}must be an object, not {_quote(value)}")
            return None
        if isinstance(value, WithRepeats):
            for key in value.repeated:
                self.report(_join(place, key[:_LONGEST_QUOTE]), "is given more than once")
        return value

    def _text(self, fields: Fields, parent: str, key: str, is_needed: bool = True) -> str | None:
        if isinstance(value := fields.get(key), str):
            return value
        if type(value) in (int, float):
            self.report(_join(parent, key), f"must be a string: write {_quote(str(value))}")
            return str(value)
        if key in fields:
            self._give_up(_join(parent, key), f"must be a string, not {_quote(value)}")
        elif is_needed:
            self._give_up(_join(parent, key), "is missing")
        return None

    def _number(self, fields: Fields, parent: str, key: str) -> int:
        if (text := self._text(fields, parent, key)) is None:
            return _UNREAD
        if text.isascii() and text.isdecimal() and len(text) <= _MOST_DIGITS:
            return int(text)
        self._give_up(_join(parent, key), f"must be 1 to {_MOST_DIGITS} digits, not {_quote(text)}")
        return _UNREAD

    def _give_up(self, place: str, message: str) -> None:
        self._unread.add(place)
        self.report(place, message)


def _join(parent: str, key: str) -> str:
    return f"{parent}.{key}" if parent else key


def _quote(value: object) -> str:
    if isinstance(value, str):
        return f'"{value[:_LONGEST_QUOTE]}"'
    return _KINDS.get(type(value)) or ("null" if value is None else str(value).lower()[:_LONGEST_QUOTE])

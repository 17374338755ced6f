"""Decides what a file becomes, and what is noted on the host so that it can be undone."""

import difflib
import re
from typing import NamedTuple

import msgspec

from npukube.installer.model import RUNTIME, Editor, InstallError, Reader

RECORD_VERSION = 1


class Record(msgspec.Struct, frozen=True):
    version: int
    path: str
    previous_default: str | None
    original: str | None  # None if there was no file.
    installed: str

    def encode(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"


class Plan(NamedTuple):
    path: str
    before: str | None
    after: str | None
    record: Record | None
    notes: tuple[str, ...] = ()

    @property
    def changes(self) -> bool:
        return self.before != self.after

    def diff(self) -> str:
        before, after = ((text or "").splitlines() for text in (self.before, self.after))
        lines = "\n".join(difflib.unified_diff(before, after, self.path, self.path, lineterm=""))
        # This ends up in a pod's log.
        return re.sub(r"(?i)((?:password|token|auth|authorization)\"?\s*[=:]\s*).+", r"\1(hidden)", lines)


def read_record(files: Reader, path: str) -> Record | None:
    if (text := files.read(path)) is None:
        return None
    try:
        record = msgspec.json.decode(text, type=Record)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InstallError(f"{path} is damaged, or from a later npukube: {error}") from error
    if record.version != RECORD_VERSION:
        raise InstallError(f"{path} has version {record.version}: use the npukube that wrote it")
    return record


def plan_install(editor: Editor, files: Reader, config: str, record: Record | None) -> Plan:
    edit = editor.install(files, config)
    before = files.read(edit.path)
    if record and record.path != edit.path and RUNTIME in (files.read(record.path) or ""):
        raise InstallError(
            f"the hook was installed in {record.path}, and {edit.path} decides now. Purge it first"
        )
    if record and record.path != edit.path:
        record = None
    previous = edit.previous_default
    if previous == RUNTIME:
        previous = record.previous_default if record else None
    original = record.original if record and _is_untouched(editor, record, before) else before
    noted = Record(RECORD_VERSION, edit.path, previous, original, edit.text)
    return Plan(edit.path, before, edit.text, noted, edit.notes)


def plan_uninstall(editor: Editor, files: Reader, config: str, record: Record | None, purge: bool) -> Plan:
    """The runtime stays defined unless purged: containers that were made with it name it."""
    path = record.path if record else editor.install(files, config).path
    before = after = files.read(path)
    if purge and record and _is_untouched(editor, record, before):
        after = record.original
    if after is not None:
        after = editor.restore_default(after, record.previous_default if record else None)
        after = editor.remove_runtime(after) if purge else after
    return Plan(path, before, after, None if purge else record)


def _is_untouched(editor: Editor, record: Record, text: str | None) -> bool:
    return text in (record.installed, editor.restore_default(record.installed, record.previous_default))

"""A rank table's verdict, for people and for programs."""

from collections.abc import Iterator

from npukube.admin.causes import counted
from npukube.admin.tablecheck import Verdict
from npukube.admin.tablecheck_syntax import Finding
from npukube.admin.terminal import plain


def as_data(name: str, verdict: Verdict) -> dict[str, object]:
    return {
        "file": name,
        "valid": not verdict.findings,
        "version": verdict.version,
        "servers": verdict.servers,
        "ranks": verdict.ranks,
        "violations": [finding._asdict() for finding in verdict.findings],
        "truncated": verdict.is_cut_short,
        "notes": [note._asdict() for note in verdict.notes],
    }


def as_text(name: str, verdict: Verdict) -> str:
    return "\n".join(map(plain, _lines(name, verdict)))


def _lines(name: str, verdict: Verdict) -> Iterator[str]:
    yield from (_line(name, finding) for finding in verdict.findings)
    yield from (_line(f"{name}: note", note) for note in verdict.notes)
    if verdict.findings:
        yield counted(len(verdict.findings), "violation") + (", and more" if verdict.is_cut_short else "")
    else:
        size = f"{counted(verdict.ranks, 'rank')} on {counted(verdict.servers, 'server')}"
        yield f"{name}: valid, version {verdict.version}, {size}"


def _line(name: str, finding: Finding) -> str:
    """FILE:LINE:COLUMN, which editors can open."""
    where = ":".join(str(part) for part in (name, finding.line, finding.column) if part)
    return ": ".join(filter(None, [where, finding.place, finding.message]))

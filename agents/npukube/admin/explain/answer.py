"""An explanation, as `-o json` prints it and as text."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from npukube.admin.causes import Cause
from npukube.admin.terminal import Colour, Style, plain

TableState = Literal["completed", "waiting", "unwanted"]
_TABLE_LINES = {
    "completed": "Its hccl.json is complete.",
    "unwanted": "It gets no hccl.json: a job asks for one with the label ring-controller.atlas.",
}


class Answer(Struct):
    subject: str  # Such as pod/train-0.
    namespace: str
    summary: str
    causes: list[Cause]
    rank_table: TableState | None = None
    format: int = 1


def with_flags(answer: Answer, flags: str) -> Answer:
    """So that a next step goes to the cluster that was asked."""
    causes = [replace(each, next=each.next and f"{each.next} {flags}".rstrip()) for each in answer.causes]
    return replace(answer, causes=causes)


def render(answer: Answer, style: Style) -> str:
    lines = [f"{style.paint(plain(answer.subject), Colour.BOLD)} {plain(answer.summary)}."]
    for cause in answer.causes:
        subject = style.paint(plain(cause.subject), Colour.BOLD) + ": " if cause.subject else ""
        lines.append(f"  - {subject}{plain(cause.message)}")
        if cause.next:
            lines.append(f"    next: {style.paint(plain(cause.next), Colour.CYAN)}")
    if answer.rank_table in _TABLE_LINES:
        lines.append(_TABLE_LINES[answer.rank_table])
    return "\n".join(lines)

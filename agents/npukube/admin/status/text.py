"""The report as a map for a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from npukube.admin.causes import age, counted, spans
from npukube.admin.status.agents import UNSERVED
from npukube.admin.status.model import Chip, ChipFault, NodeMap, Reasoned, Report, State, Total
from npukube.admin.terminal import Colour, Style, plain

# Above so many nodes, pods are left out and each half of the map is cut off after MOST_ROWS.
MOST_IN_FULL, MOST_ROWS = 32, 12
_MARKS = {
    State.FREE: (".", Colour.GREEN),
    State.USED: ("#", Colour.BLUE),
    State.SPLIT: ("/", Colour.CYAN),
    State.NETWORK: ("N", Colour.YELLOW),
    State.FAULT: ("X", Colour.RED),
    State.ISOLATED: ("I", Colour.RED),
    State.CORDONED: ("C", Colour.MAGENTA),
    State.MAINTENANCE: ("M", Colour.MAGENTA),
    State.HELD: ("H", Colour.YELLOW),
    State.BLOCKED: ("-", Colour.YELLOW),
    State.UNKNOWN: ("?", Colour.RED),
}
_ORDINARY = (State.FREE, State.USED, State.SPLIT)

Cell = Sequence[tuple[str, Colour | None]]


class _Note(NamedTuple):
    chips: str
    text: str
    colour: Colour | None = None  # Only trouble has one.


class _Row(NamedTuple):
    """Nodes that agree in all of this are shown as one."""

    model: str
    marks: tuple[tuple[str, Colour | None], ...]
    free: str
    notes: tuple[_Note, ...]
    name: str  # Only to keep it apart.

    @property
    def gravity(self) -> int:
        return max((1 + (note.colour is Colour.RED) for note in self.notes if note.colour), default=0)


def render(report: Report, style: Style, now: float, is_unfolded: bool = False) -> str:
    parts = (
        [_map(report.nodes, style, now, is_unfolded), _totals(report.totals, style)] if report.nodes else []
    )
    footer = [
        style.paint(plain(each.message), Colour.RED) + (f"\n  next: {plain(each.next)}" if each.next else "")
        for each in report.problems
    ]
    if unserved := [node.name for node in report.nodes if any(p.reason in UNSERVED for p in node.problems)]:
        footer.append(f"{counted(len(unserved), 'NPU node')} without an agent: {_names(unserved, 3)}")
    return "\n\n".join("\n".join(part) for part in (*parts, footer) if part)


def fault_text(fault: ChipFault, now: float) -> str:
    what = " ".join(filter(None, ("network fault" if fault.network else "fault", fault.code, fault.level)))
    return what + _since(fault.since, now)


def reason_text(what: str, reasoned: Reasoned, now: float) -> str:
    return f"{what}{_since(reasoned.since, now)}: {reasoned.reason or 'no reason was given'}"


def _map(nodes: Sequence[NodeMap], style: Style, now: float, is_unfolded: bool) -> list[str]:
    in_full = is_unfolded or len(nodes) <= MOST_IN_FULL
    alike: dict[_Row, list[str]] = {}
    for node in nodes:
        notes = tuple(note for note in _notes(node, now) if in_full or note.colour)
        free = f"{node.free}/{len(node.chips)}" if node.chips else "-"
        row = _Row(plain(node.model) or "-", _marks(node), free, notes, node.name if is_unfolded else "")
        alike.setdefault(row, []).append(node.name)
    rows = sorted(alike, key=lambda row: (-row.gravity, 0 if in_full else -len(alike[row])))
    halves = [row for row in rows if row.gravity], [row for row in rows if not row.gravity]
    shown = [row for half in halves for row in (half if in_full else half[:MOST_ROWS])]
    cells = [[_cell(_names(alike[row], 1)), _cell(row.model), _cell(row.free), row.marks] for row in shown]
    heading, *lines = _table(("NODE", "MODEL", "FREE", "CHIPS"), cells, style)
    out, width = [heading], max((len(note.chips) for row in shown for note in row.notes), default=0)
    for row, line in zip(shown, lines, strict=True):
        out.append(line)
        out += [
            f"  {note.chips:>{width}}  {_paint(_cell(note.text, note.colour), style)}" for note in row.notes
        ]
    if not in_full:
        troubled, sound = (sum(len(alike[row]) for row in half[MOST_ROWS:]) for half in halves)
        left_out = f", {troubled} more nodes with trouble and {sound} without" if troubled or sound else ""
        out.append(f"Not shown: pods{left_out}. Name nodes, or use -l or --all.")
    seen = {chip.state for node in nodes for chip in node.chips}
    legend = "  ".join(f"{style.paint(*_MARKS[state])} {state}" for state in State if state in seen)
    return [*out, "", f"{legend}  [ ] ring, module or card"] if seen else out


def _marks(node: NodeMap) -> tuple[tuple[str, Colour | None], ...]:
    marks: list[tuple[str, Colour | None]] = []
    for _, chips in groupby(node.chips, lambda chip: chip.group):
        marks += [("[", Colour.DIM), *(_MARKS[chip.state] for chip in chips), ("]", Colour.DIM)]
    return tuple(marks)


def _notes(node: NodeMap, now: float) -> Iterator[_Note]:
    if node.maintenance:
        yield _Note("", reason_text("maintenance", node.maintenance, now), Colour.MAGENTA)
    for problem in node.problems:
        yield _Note("", problem.message, Colour.RED)
    chips: dict[tuple[str, Colour | None], list[int]] = {}
    for chip in node.chips:
        for remark in _remarks(chip, now):
            chips.setdefault(remark, []).append(chip.id)
    yield from (_Note(spans(ids), *remark) for remark, ids in chips.items())


def _remarks(chip: Chip, now: float) -> Iterator[tuple[str, Colour | None]]:
    yield from ((pod, None) for pod in chip.pods)
    for each in chip.slices:
        yield f"vNPU {each.id} {each.resource.rpartition('/')[2]}: {', '.join(each.pods) or 'no pod'}", None
    for fault in chip.faults:
        yield fault_text(fault, now), Colour.RED if chip.unhealthy and not fault.network else Colour.YELLOW
    if chip.unhealthy and not chip.faults:
        yield "unhealthy, with no code", Colour.RED
    if chip.network_fault and not any(fault.network for fault in chip.faults):
        yield "network fault", Colour.YELLOW
    if chip.cordon:
        yield reason_text("cordoned", chip.cordon, now), Colour.MAGENTA
    if chip.state is State.HELD:
        yield "held by the node, for no pod that names it", Colour.YELLOW


def _totals(totals: Sequence[Total], style: Style) -> list[str]:
    rows = []
    for total in totals:
        free, out = total.states[State.FREE], total.chips - sum(total.states[each] for each in _ORDINARY)
        share = f" ({total.fragmented / free:.0%})" if total.fragmented else ""
        slices = f"{total.free_slices}/{total.slices}" if total.slices else "-"
        counts = total.nodes, total.chips, free, total.states[State.USED], total.states[State.SPLIT], out
        row = (total.model, *counts, total.free_nodes, f"{total.fragmented}{share}", slices)
        rows.append([_cell(str(each)) for each in row])
    headings = "MODEL NODES CHIPS FREE USED SPLIT OUT FREE-NODES FRAGMENTED FREE-VNPUS"
    return _table(headings.split(), rows, style) if rows else []


def _table(headings: Sequence[str], rows: Sequence[Sequence[Cell]], style: Style) -> list[str]:
    table = [[_cell(each, Colour.BOLD) for each in headings], *rows]
    widths = [max(map(_length, column)) for column in zip(*table, strict=True)]
    padded = (
        (_paint(cell, style) + " " * (width - _length(cell)) for cell, width in zip(row, widths, strict=True))
        for row in table
    )
    return ["  ".join(row).rstrip() for row in padded]


def _cell(text: str, colour: Colour | None = None) -> Cell:
    return [(plain(text), colour)]


def _length(cell: Cell) -> int:
    return sum(len(text) for text, _ in cell)


def _paint(cell: Cell, style: Style) -> str:
    return "".join(style.paint(text, colour) if colour else text for text, colour in cell)


def _names(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" +{len(names) - most}" if len(names) > most else "")


def _since(since: int | None, now: float) -> str:
    return f" for {age(now - since)}" if since else ""
